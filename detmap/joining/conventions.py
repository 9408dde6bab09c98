"""Name a wrong box convention in place of scoring it.

A merely bad detector must always get its score, so the evidence has to be overwhelming: many
boxes, most of them impossible as read, and nearly all of them sound when read the other way.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from detmap.data.boxes import is_normalised
from detmap.data.ground_truth import GroundTruth
from detmap.data.origin import Origin
from detmap.errors import InputError

FEWEST_BOXES = 20
DOUBT = "Too few boxes to be sure, but:"
_MOST, _NEARLY_ALL = 0.5, 0.95
_SLACK = 0.05  # of the image's size, for detectors that do not clip
_SAMPLE = 256
_PREDICT_CUTOFF = 0.25


def _holds(test: Callable[[slice], bool], count: int) -> bool:
    """A sample clears ordinary input at no cost; only the whole input can convict."""
    return count > 0 and test(slice(None, None, count // _SAMPLE | 1)) and test(slice(None))


def _outside(corners: np.ndarray, frame: np.ndarray | float) -> Any:
    return ((corners[:, :2] < -_SLACK * frame) | (corners[:, 2:] > (1 + _SLACK) * frame)).any(axis=1)


def _corners(boxes: np.ndarray) -> np.ndarray:
    return np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])


def _sound(corners: np.ndarray, frame: np.ndarray | float) -> bool:
    return bool((~_outside(corners, frame) & (corners[:, 2:] >= corners[:, :2]).all(axis=1)).mean() >= _NEARLY_ALL)


def _varied(boxes: np.ndarray) -> bool:
    """One placeholder box, repeated, is no evidence."""
    sized = boxes[(boxes[:, 2:] > 0).all(axis=1)][: 100 * _SAMPLE]
    return len(sized) > 0 and (len(boxes) < 2 or bool((sized != sized[0]).any()))


def _all_fractions(boxes: np.ndarray) -> bool:
    """Whether the boxes are within about a pixel of the origin, under any layout."""
    return _holds(lambda rows: (np.abs(boxes[rows]) <= 1.5).all(axis=1).mean() >= _NEARLY_ALL, len(boxes))


def look_normalised(boxes: np.ndarray) -> bool:
    return _all_fractions(boxes) and _varied(boxes)


def look_like_pixels(boxes: np.ndarray) -> bool:
    return _holds(lambda rows: (np.abs(boxes[rows]) > 3).any(axis=1).mean() > _MOST, len(boxes))


def _scale_fault(truth: GroundTruth, name: str, boxes: np.ndarray, box_format: str) -> str | None:
    layout = box_format.removesuffix("n")
    if is_normalised(box_format):
        if look_like_pixels(boxes):
            return (
                f"{name}: the boxes were read as normalised (fractions of the image), but most are far larger than 1. "
                f"If they are pixels, pass --box-format with their layout: {layout}, or another."
            )
    elif look_normalised(boxes) and not truth.normalised and look_like_pixels(truth.objects.boxes):
        return (
            f"{name}: every box lies within a pixel of the origin, while the objects do not. They look normalised "
            f"(fractions of the image). Scale them to pixels, or pass --box-format {layout}n."
        )
    return None


def _truth_fault(truth: GroundTruth, boxes: np.ndarray, box_format: str) -> str | None:
    objects = truth.objects
    if (
        not truth.normalised
        and not is_normalised(box_format)
        and _all_fractions(objects.boxes)
        and look_like_pixels(boxes)
    ):
        return (
            f"{truth.name}: every object lies within a pixel of the origin, while the predictions do not. The objects "
            "look normalised (fractions of the image). Scale them to pixels, or give their format with a final n, such "
            "as target_box_format='cxcywhn', and the image sizes."
        )
    if truth.from_fractions and look_like_pixels(
        objects.boxes if truth.normalised else objects.boxes[:, 2:] / truth.image_sizes[objects.image]
    ):
        return (
            f"{truth.name}: the objects were read as normalised, but most are far larger than their image. If they are "
            "pixels, drop the format's final n."
        )
    return None


def _corners_as_size(truth: GroundTruth, boxes: np.ndarray, image: np.ndarray) -> bool:
    def test(rows: slice) -> bool:
        sample = boxes[rows]
        if (sample[:, 2:] >= sample[:, :2]).all(axis=1).mean() < _NEARLY_ALL:
            return False
        frame = truth.image_sizes[np.maximum(image[rows], 0)]
        if np.isnan(frame).any():  # the objects' extent is the best measure left
            extent = _corners(truth.objects.boxes)[:, 2:].max(axis=0) if len(truth) >= FEWEST_BOXES else np.inf
            frame = np.where(np.isnan(frame), extent, frame)
        return _outside(_corners(sample), frame).mean() > _MOST and _sound(sample, frame) and _varied(sample)

    return len(truth.images) > 0 and _holds(test, len(boxes))


def _score_first(boxes: np.ndarray, scores: np.ndarray) -> bool:
    """Rows of `score cx cy w h` that were read as `cx cy w h score`."""

    def test(rows: slice) -> bool:
        sample = boxes[rows]
        centres = np.column_stack([sample[:, 1] + sample[:, 3] / 2, sample[:, 2]])
        halves = np.column_stack([sample[:, 3], scores[rows]]) / 2
        fit = _sound(np.hstack([centres - halves, centres + halves]), 1.0)
        return fit and _outside(_corners(sample), 1.0).mean() > _MOST

    return _holds(test, len(boxes)) and _varied(boxes)


def _layout_fault(
    truth: GroundTruth, name: str, boxes: np.ndarray, scores: np.ndarray, image: np.ndarray, box_format: str
) -> str | None:
    if box_format == "xywh" and _corners_as_size(truth, boxes, image):
        return (
            f"{name}: read as x, y, width, height, most boxes run outside their image, but as two corners they fit. "
            "Pass --box-format xyxy, or --box-format xywh to score them as they are."
        )
    if box_format == "cxcywhn" and _score_first(boxes, scores):
        return (
            f"{name}: with the confidence in the last column most boxes run outside their image, but with it second "
            "they fit. Pass --score-column first, or --score-column last to score them as they are."
        )
    return None


def check_conventions(
    truth: GroundTruth,
    origin: Origin,
    boxes: np.ndarray,
    scores: np.ndarray,
    image: np.ndarray,
    box_format: str,
    stated: bool,
) -> list[str]:
    """Refuse a wrong convention. Returns notes on what looks wrong with too few boxes to be sure."""
    fault, evidence = _truth_fault(truth, boxes, box_format), len(boxes) + len(truth)
    if fault is None:
        fault, evidence = _scale_fault(truth, origin.name, boxes, box_format), len(boxes)
    if fault is None and not stated:
        fault = _layout_fault(truth, origin.name, boxes, scores, image, box_format)
    if fault is not None and evidence >= FEWEST_BOXES:
        raise InputError(fault)
    return [] if fault is None else [f"{DOUBT} {fault}"]


def cutoff_notes(scores: np.ndarray) -> list[str]:
    """Scores that crowd down to 0.25 and stop there come from `predict`, not from `val`."""
    if len(scores) < FEWEST_BOXES or not _PREDICT_CUTOFF <= (lowest := scores.min()) < _PREDICT_CUTOFF + max(
        0.002, 2 / len(scores)
    ):
        return []
    return [
        f"The lowest score is {lowest:.4g}, as predict's default cut-off of 0.25 leaves it. mAP is lower for the "
        "missing detections: predict with conf=0.001 to compare with published figures."
    ]
