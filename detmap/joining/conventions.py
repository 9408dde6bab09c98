"""Name a wrong box convention in place of scoring it.

A merely bad detector must always get its score, so the evidence has to be overwhelming: many
boxes, most of them impossible as read, and nearly all of them sound when read the other way.
"""

from collections.abc import Callable

import numpy as np

from detmap.data.detections import Detections
from detmap.data.ground_truth import GroundTruth
from detmap.errors import InputError

FEWEST_BOXES = 20
_MOST, _NEARLY_ALL = 0.5, 0.95
_SLACK = 0.05  # of the image's size, for detectors that do not clip
_SAMPLE = 256
_PREDICT_CUTOFF = 0.25


def _holds(test: Callable[[slice], bool], count: int) -> bool:
    """A sample clears ordinary input at no cost; only the whole input can convict."""
    return count > 0 and test(slice(None, None, count // _SAMPLE | 1)) and test(slice(None))


def _outside(corners: np.ndarray, frame: np.ndarray | float) -> np.ndarray:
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
    return _holds(lambda rows: (np.abs(boxes[rows]) <= 1.5).all(axis=1).mean() >= _NEARLY_ALL, len(boxes)) and _varied(
        boxes
    )


def _mostly_pixels(boxes: np.ndarray) -> bool:
    return _holds(lambda rows: (np.abs(boxes[rows]) > 3).any(axis=1).mean() > _MOST, len(boxes))


def _scale_fault(truth: GroundTruth, found: Detections) -> str | None:
    name, layout, objects = found.origin.name, found.box_format.removesuffix("n"), truth.objects.boxes
    if found.normalised:
        if _mostly_pixels(found.boxes):
            return (
                f"{name}: the boxes were read as normalised (fractions of the image), but most are far larger than 1. "
                f"If they are pixels, pass --box-format with their layout: {layout}, or another."
            )
    elif _all_fractions(found.boxes) and not truth.normalised and _mostly_pixels(objects):
        return (
            f"{name}: every box lies within a pixel of the origin, while the objects do not. They look normalised "
            f"(fractions of the image). Scale them to pixels, or pass --box-format {layout}n."
        )
    if not truth.normalised and not found.normalised and _all_fractions(objects) and _mostly_pixels(found.boxes):
        return (
            f"{truth.name}: every object lies within a pixel of the origin, while the predictions do not. The objects "
            "look normalised (fractions of the image). Scale them to pixels, or give a box format that ends in n, "
            "such as cxcywhn, and the image sizes."
        )
    return None


def _corners_as_size(truth: GroundTruth, found: Detections, image: np.ndarray) -> bool:
    def test(rows: slice) -> bool:
        boxes, frame = found.boxes[rows], truth.image_sizes[image[rows]]
        if (boxes[:, 2:] >= boxes[:, :2]).all(axis=1).mean() < _NEARLY_ALL:
            return False
        if np.isnan(frame).any():  # the objects' extent is the best measure left
            extent = _corners(truth.objects.boxes)[:, 2:].max(axis=0) if len(truth) >= FEWEST_BOXES else np.inf
            frame = np.where(np.isnan(frame), extent, frame)
        return _outside(_corners(boxes), frame).mean() > _MOST and _sound(boxes, frame) and _varied(boxes)

    return len(truth.images) > 0 and _holds(test, len(found))


def _score_first(found: Detections) -> bool:
    """Rows of `score cx cy w h` that were read as `cx cy w h score`."""

    def test(rows: slice) -> bool:
        boxes = found.boxes[rows]
        centres = np.column_stack([boxes[:, 1] + boxes[:, 3] / 2, boxes[:, 2]])
        halves = np.column_stack([boxes[:, 3], found.scores[rows]]) / 2
        return _outside(_corners(boxes), 1.0).mean() > _MOST and _sound(
            np.hstack([centres - halves, centres + halves]), 1.0
        )

    return _holds(test, len(found)) and _varied(found.boxes)


def check_conventions(truth: GroundTruth, found: Detections, image: np.ndarray) -> list[str]:
    """Refuse a wrong convention. Returns notes on what looks wrong with too few boxes to be sure."""
    fault = _scale_fault(truth, found)
    if fault is None and not found.format_stated:
        if found.box_format == "xywh" and _corners_as_size(
            truth, found, np.maximum(image, 0) if image.min(initial=0) < 0 else image
        ):
            fault = (
                f"{found.origin.name}: read as x, y, width, height, most boxes run outside their image, but as two "
                "corners they fit. Pass --box-format xyxy, or --box-format xywh to score them as they are."
            )
        elif found.box_format == "cxcywhn" and _score_first(found):
            fault = (
                f"{found.origin.name}: with the confidence in the last column most boxes run outside their image, but "
                "with it second they fit. Pass --score-column first, or --score-column last to score them as they are."
            )
    if fault is not None and len(found) >= FEWEST_BOXES:
        raise InputError(fault)
    return [] if fault is None else [f"Too few boxes to be sure, but: {fault}"]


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
