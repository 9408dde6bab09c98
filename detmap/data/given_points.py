"""Keypoints and rotated boxes as callers hold them in memory."""

import math
from typing import Any

import numpy as np

from detmap.base.errors import InputError
from detmap.base.messages import Remedy
from detmap.data.arrays import as_column, as_numbers
from detmap.data.shapes import WrittenColumn, empty_column
from detmap.kernels.flags import NUMBERS

TORCHVISION_ROTATED = ("XYWHR", "CXCYWHR", "XYXYXYXY")


def stated_format(boxes: Any) -> str | None:
    """That of torchvision's BoundingBoxes."""
    return getattr(getattr(boxes, "format", None), "name", None)


def column_of_rows(rows: np.ndarray) -> WrittenColumn:
    count, length = len(rows), math.prod(rows.shape[1:])
    spans = length * (np.arange(count)[:, None] + [0, 1])
    return empty_column(count)._replace(forms=np.full(count, NUMBERS, np.uint8), spans=spans, numbers=rows.ravel())


def _finite_copy(given: Any, key: str, where: str) -> np.ndarray:
    values = as_numbers(given, f"{where}: {key}").astype(np.float64, order="C")
    if not np.isfinite(values).all():
        raise InputError(f"its {key} hold {values[~np.isfinite(values)][0]}. Give finite numbers.", where=where)
    return values


def _refuse_fractions(points: np.ndarray, key: str, where: str) -> None:
    if 0 < points.max() <= 1:
        raise InputError(f"its {key} are all 1 or less, like fractions of the image. Give them in pixels.", where=where)


def pose_columns(given: Any, where: str, is_truth: bool, counts: Any = None) -> dict[str, WrittenColumn]:
    """`counts` are COCO's `num_keypoints`. No memory is shared."""
    poses = _finite_copy(given.data if hasattr(given, "orig_shape") else given, "keypoints", where)  # Ultralytics'
    if not poses.size:
        return {"keypoints": empty_column(0), "num_keypoints": empty_column(0)}
    if poses.ndim == 2 and poses.shape[1] % 3 == 0:
        poses = poses.reshape(len(poses), -1, 3)
    if poses.ndim != 3 or poses.shape[2] not in (2, 3):
        raise InputError(
            f"its keypoints have shape {poses.shape}, but it must be (n, points, 3) or (n, points, 2).", where=where
        )
    _refuse_fractions(poses[..., :2], "keypoints", where)
    if poses.shape[2] == 2:
        if is_truth and (poses <= 0).all(axis=2).any():
            raise InputError(
                "it has a keypoint at (0, 0) or beyond, and nothing says whether that one is labelled. Give each "
                "point a third value: 0 if it is not labelled, and else 1.",
                where=where,
            )
        poses = np.dstack([poses, np.ones(poses.shape[:2])])
    stated = empty_column(len(poses))
    if counts is not None:
        stated = column_of_rows(
            as_column(_finite_copy(counts, "num_keypoints", where), f"{where}: num_keypoints", len(poses))
        )
    return {"keypoints": column_of_rows(poses), "num_keypoints": stated}


def _turned(boxes: np.ndarray, unit: float, where: str) -> np.ndarray:
    from detmap.kernels.overlap.quadrilaterals import turn_rectangles

    if (boxes[:, 2:4] < 0).any():
        raise InputError("a rotated box has a negative width or height.", where=where)
    rows, corners = np.arange(len(boxes)), np.empty((len(boxes), 8))
    turn_rectangles(boxes.ravel(), 5 * rows, unit, rows, corners)
    return corners


def corner_columns(
    given: Any, where: str, unit: float | None = None, option: str | None = None
) -> dict[str, WrittenColumn]:
    """`unit` makes radians clockwise of five numbers' angles, and `option` would state it. No memory is shared."""
    boxes, own_format = _finite_copy(given, "rotated boxes", where), stated_format(given)
    if not boxes.size:
        return {"poly": empty_column(0)}
    if boxes.shape[1:] == (5,):
        if own_format:  # torchvision turns by degrees, counter-clockwise
            unit = -math.pi / 180
        if unit is None:
            raise InputError(
                "its rotated boxes are five numbers, which do not show their angle's unit and direction."
                + ("" if option else " Give four corners for each."),
                *(
                    Remedy(option, *choice)
                    for choice in (("radians-cw", "for Ultralytics and mmrotate"), ("degrees-ccw", "for detectron2"))
                    if option
                ),
                where=where,
            )
        if own_format == "XYWHR":  # about its first corner
            centres = (boxes[:, 2] + 1j * boxes[:, 3]) / 2 * np.exp(1j * unit * boxes[:, 4])
            boxes[:, :2] += np.column_stack([centres.real, centres.imag])
        boxes = _turned(boxes, unit, where)
    if boxes.shape[1:] not in ((8,), (4, 2)):
        raise InputError(
            f"its rotated boxes have shape {boxes.shape}, but four corners each are (n, 4, 2) or (n, 8).", where=where
        )
    _refuse_fractions(boxes, "corners", where)
    return {"poly": column_of_rows(boxes)}
