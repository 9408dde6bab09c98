"""Name a wrong box convention in place of scoring it.

A merely bad detector must always get its score, so the evidence has to be overwhelming: many
boxes, most of them impossible as read, and nearly all of them sound when read the other way.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from detmap.base.errors import InputError
from detmap.data.box_formats import is_normalised
from detmap.data.ground_truth import GroundTruth
from detmap.data.origin import Origin

FEWEST_BOXES = 20
DOUBT = "Scored as read, though in doubt:"
_MANY, MOST, _NEARLY_ALL = 0.15, 0.5, 0.95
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
    return _holds(lambda rows: (np.abs(boxes[rows]) > 3).any(axis=1).mean() > MOST, len(boxes))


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


def _misfit(boxes: np.ndarray, other_corners: Callable[[slice], np.ndarray], frames: Callable[[slice], Any]) -> float:
    """The share of boxes outside their image, if that is notable and they nearly all fit when read the other way."""

    def share(rows: slice) -> float:
        other = other_corners(rows)
        if (other[:, 2:] >= other[:, :2]).all(axis=1).mean() < _NEARLY_ALL or not _sound(other, frame := frames(rows)):
            return 0.0
        return float(_outside(_corners(boxes[rows]), frame).mean())

    return share(slice(None)) if _holds(lambda rows: share(rows) > _MANY, len(boxes)) and _varied(boxes) else 0.0


def layout_misfit(boxes: np.ndarray, scores: np.ndarray, box_format: str, frames: Callable[[slice], Any]) -> float:
    """The evidence that xywh holds corners, or that cxcywhn rows have their score first. Over `MOST` convicts."""

    def score_first(rows: slice) -> np.ndarray:
        sample = boxes[rows]
        centres = np.column_stack([sample[:, 1] + sample[:, 3] / 2, sample[:, 2]])
        halves = np.column_stack([sample[:, 3], scores[rows]]) / 2
        return np.hstack([centres - halves, centres + halves])

    if box_format == "cxcywhn":
        return _misfit(boxes, score_first, lambda rows: 1.0)
    return _misfit(boxes, boxes.__getitem__, frames) if box_format == "xywh" else 0.0


def _frames(truth: GroundTruth, image: np.ndarray) -> np.ndarray:
    """Where an image's size is unknown, the objects' extent is the best measure left."""
    frames = truth.image_sizes[np.maximum(image, 0)]
    if np.isnan(frames).any() and len(truth) >= FEWEST_BOXES:
        return np.where(np.isnan(frames), _corners(truth.objects.boxes)[:, 2:].max(axis=0), frames)
    return frames


_LAYOUT_FAULTS = {
    "xywh": "read as x, y, width, height, {:.0%} of the boxes run outside their image, but as two corners they fit. "
    "Pass --box-format xyxy, or --box-format xywh to score them as they are.",
    "cxcywhn": "with the confidence in the last column {:.0%} of the boxes run outside their image, but with it second "
    "they fit. Pass --score-column first, or --score-column last to score them as they are.",
}


def check_conventions(
    truth: GroundTruth,
    origin: Origin,
    boxes: np.ndarray,
    scores: np.ndarray,
    image: np.ndarray,
    box_format: str,
    stated: bool,
) -> list[str]:
    """Refuse a wrong convention. Returns notes on what looks wrong without being sure."""
    fault, evidence = _truth_fault(truth, boxes, box_format), len(boxes) + len(truth)
    if fault is None:
        fault, evidence = _scale_fault(truth, origin.name, boxes, box_format), len(boxes)
    share = (
        0.0 if fault or stated else layout_misfit(boxes, scores, box_format, lambda rows: _frames(truth, image[rows]))
    )
    if share:
        fault, evidence = f"{origin.name}: {_LAYOUT_FAULTS[box_format].format(share)}", len(boxes) * (share > MOST)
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
