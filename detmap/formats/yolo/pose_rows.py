"""YOLO rows that hold keypoints after their box."""

import numpy as np

from detmap.base.errors import InputError, counted
from detmap.base.messages import Remedy
from detmap.data.box_formats import is_normalised
from detmap.data.origin import Origin
from detmap.data.shapes import Skeleton, WrittenColumn, empty_column
from detmap.formats.yolo.outlines import number_column
from detmap.formats.yolo.rows import Rows, could_be_poses
from detmap.kernels.flags import NUMBERS

BOX_WIDTH = 5  # the class and four values


def refuse_bare_boxes(rows: Rows, origin: Origin) -> None:
    if len(rows.width) and rows.width.max() <= BOX_WIDTH + 1:
        raise InputError(
            "it holds no keypoints: its rows are only boxes.",
            Remedy("geometry", "box", "to score those"),
            where=origin.name,
        )


def label_skeleton(rows: Rows, origin: Origin, stated: Skeleton, is_described: bool) -> Skeleton:
    """As kpt_shape has it, or else as most rows show it. Every row must fit."""
    refuse_bare_boxes(rows, origin)
    skeleton = stated
    if len(rows.width) and not stated.points:
        usual = int(np.bincount(rows.width).argmax())
        count, is_usual = usual - BOX_WIDTH, rows.width == usual
        if rows.flagged[is_usual].all():
            skeleton = stated._replace(points=count // 3, values=3)
        elif not is_described and count % 2 == 0 and count % 3 and could_be_poses(rows):
            skeleton = stated._replace(points=count // 2, values=2)
        else:
            raise InputError(
                f"nothing shows that its rows of {usual} values hold keypoints, or how many. Pass a data.yaml with "
                "kpt_shape: [points, 2 or 3 values each].",
                where=origin.name,
            )
    width = BOX_WIDTH + skeleton.points * skeleton.values
    origin.refuse(
        rows.width != width,
        lambda row: (
            f"a label is a class, a box and {counted(skeleton.points, 'point')} of {skeleton.values} values, as "
            f"{'kpt_shape says' if stated.points else 'in most rows'}: {width} values. This row has {rows.width[row]}."
            + " If the last is a confidence, swap the arguments: the ground truth comes first."
            * int(rows.width[row] == width + 1)
        ),
    )
    return skeleton


def _refuse_other_units(coordinates: np.ndarray, origin: Origin, box_format: str) -> None:
    """By row, point and axis. Points are in the unit of their box."""
    reach = coordinates.max(axis=(1, 2), initial=0)
    if is_normalised(box_format):
        origin.refuse(
            reach > 3,
            lambda row: (
                f"YOLO keypoints are fractions from 0 to 1, but one here reaches {reach[row]:g}. "
                "Divide pixels by the image's width and height."
            ),
        )
    elif 0 < reach.max(initial=0) <= 3:
        raise InputError(
            f"its keypoints are fractions of the image, but the box format {box_format} is in pixels. Write boxes "
            "and keypoints in one unit.",
            where=origin.name,
        )


def _columns(keypoints: WrittenColumn) -> dict[str, WrittenColumn]:
    return {"keypoints": keypoints, "num_keypoints": empty_column(len(keypoints.forms))}


def label_columns(
    rows: Rows, origin: Origin, skeleton: Skeleton, box_format: str, kept: np.ndarray
) -> dict[str, WrittenColumn]:
    """As x, y, v. Where rows have no v, only a negative coordinate marks a point as unlabelled."""
    table = rows.values.reshape(len(kept), BOX_WIDTH + skeleton.points * skeleton.values)
    origin.refuse(~np.isfinite(table).all(axis=1), "its keypoints must be finite numbers.")
    points = table[:, BOX_WIDTH:].reshape(len(kept), skeleton.points, skeleton.values)
    if skeleton.values == 2:
        points = np.dstack([points, (points >= 0).all(axis=2)])
    _refuse_other_units(points[..., :2] * (points[..., 2:] > 0), origin, box_format)
    column = empty_column(count := int(kept.sum()))
    spans = 3 * skeleton.points * (np.flatnonzero(kept)[:, None] + [0, 1])
    return _columns(column._replace(forms=np.full(count, NUMBERS, np.uint8), spans=spans, numbers=points.ravel()))


def predicted_columns(rows: Rows, origin: Origin, values: int, box_format: str) -> dict[str, WrittenColumn]:
    """Of rows of one width, with `values` numbers for each point and then the score."""
    if count := len(rows.width):
        table = rows.values.reshape(count, -1)
        origin.refuse(~np.isfinite(table).all(axis=1), "its values must be finite numbers.")
        _refuse_other_units(table[:, BOX_WIDTH:-1].reshape(count, -1, values)[..., :2], origin, box_format)
    return _columns(number_column(rows, BOX_WIDTH, 1))
