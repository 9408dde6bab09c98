"""Other readings of the angles of five-number boxes, on either side.

A wrong direction leaves squat boxes a fair score, so this is tried however well the detections do.
"""

from typing import NamedTuple

import numpy as np

from detmap.base.messages import Message, Remedy
from detmap.data.detections import Detections
from detmap.data.ground_truth import GroundTruth
from detmap.data.shapes import Shapes
from detmap.diagnosis.conventions import AS_GIVEN
from detmap.diagnosis.sample import FEWEST_OBJECTS, is_beyond_chance, overlaps_of
from detmap.diagnosis.trial_set import TrialSet
from detmap.geometry.angles import UNITS
from detmap.geometry.five_numbers import Turnable, corners_at, row_overlaps
from detmap.joining.placement import Choices, Placement
from detmap.kernels.overlap.trial import LOOSE

_SAMPLED_DETECTIONS, _FEWEST_IMAGES, _MOST_IMAGES = 8000, 12, 256
_LEAST_FIT, _LEAST_GAIN = 0.55, 0.02  # of mean IoU
_CLEAR = 0.01  # a difference in one pair's IoU


class AngleReading(NamedTuple):
    is_unstated: bool
    fit: float
    remedy: Remedy
    where: str


def _squares(shapes: Shapes, rows: np.ndarray) -> np.ndarray:
    """With each shape's centre and area, which no angle changes."""
    boxes, sides = shapes.boxes[rows], np.sqrt(shapes.areas[rows, None])
    return np.hstack([boxes[:, :2] + (boxes[:, 2:] - sides) / 2, sides, sides])


def _pairs(trial: TrialSet, found: Shapes, objects: Shapes) -> tuple[np.ndarray, np.ndarray]:
    """The rows of detections and of the objects that they lie on, whatever their classes."""
    own, targets = trial.picked.rows, trial.object_rows.rows
    any_class = trial.object_rows.with_columns(np.full(len(targets), -1), _squares(objects, targets))
    overlaps, partners = overlaps_of(trial.found._replace(boxes=_squares(found, own)), any_class, trial.placing)
    return own[partners[overlaps >= LOOSE]], targets[overlaps >= LOOSE]


def _is_clearly_better(overlaps: np.ndarray, baseline: np.ndarray) -> bool:
    wins, losses = int((overlaps > baseline + _CLEAR).sum()), int((overlaps < baseline - _CLEAR).sum())
    return overlaps.mean() >= baseline.mean() + _LEAST_GAIN and wins >= 2 * losses and is_beyond_chance(wins, losses)


def _best_angles(side: Turnable, shapes: Shapes, rows: np.ndarray, partners: np.ndarray) -> tuple[str, float] | None:
    fits = {name: row_overlaps(side.corners(shapes, rows, unit), partners) for name, unit in UNITS.items()}
    best = max(fits, key=lambda name: fits[name].mean())
    # Radians that are read as degrees are all level, which suits level objects whatever a detector said.
    baselines = fits[side.angles], row_overlaps(side.corners(shapes, rows, 0.0), partners)
    is_due = fits[best].mean() >= _LEAST_FIT and all(_is_clearly_better(fits[best], other) for other in baselines)
    return (best, float(fits[best].mean())) if is_due else None


def _undecided(as_read: str, predicted: AngleReading, labelled: AngleReading) -> Message:
    cause = (
        f"As read, {as_read} It is {predicted.fit:.2f} with {predicted.where} read as {predicted.remedy.value}, or "
        f"with {labelled.where} read as {labelled.remedy.value}. The numbers cannot show which side is stated wrongly, "
        "and the score depends on it: look up each tool's convention, or draw a box of each side on its image."
    )
    remedies = (
        Remedy(side.remedy.option, None, f"with the true convention of {side.where}") for side in (predicted, labelled)
    )
    return Message(cause, (*remedies, AS_GIVEN))


def angle_opinion(
    truth: GroundTruth, found: Detections, placement: Placement, choices: Choices, images: np.ndarray
) -> Message | None:
    """The refusal, if one is due. `images` are those that are scored."""
    sides = Turnable.of(found.written), Turnable.of(truth.shaped_from)
    if sides == (None, None) or found.shapes is None or truth.objects.shapes is None or not len(found):
        return None
    most = min(max(_SAMPLED_DETECTIONS * len(truth.images) // len(found), _FEWEST_IMAGES), _MOST_IMAGES)
    shapes = found.shapes, truth.objects.shapes
    rows = _pairs(TrialSet(truth, found, placement, choices, images, most), *shapes)
    if len(rows[0]) < FEWEST_OBJECTS:
        return None
    corners, readings = list(map(corners_at, shapes, rows)), []
    for place, (option, where) in enumerate((("angles", found.origin.name), ("truth_angles", truth.name))):
        if (side := sides[place]) and (best := _best_angles(side, shapes[place], rows[place], corners[1 - place])):
            purpose = f"if {where} has those, and not {side.angles}"
            readings.append(AngleReading(not side.written.angles, best[1], Remedy(option, best[0], purpose), where))
    if not readings:
        return None
    as_read = (
        f"{len(rows[0]):,} sampled detections fit their objects with a mean IoU of {row_overlaps(*corners).mean():.2f}."
    )
    # Turning either side the other way makes the two agree, and only one of those gives the right score.
    is_tie = len(readings) == 2 and abs(readings[0].fit - readings[1].fit) < _LEAST_GAIN
    if is_tie and not any(reading.is_unstated for reading in readings):
        return _undecided(as_read, *readings)
    readings.sort(key=lambda reading: (reading.is_unstated, 0 if is_tie else reading.fit), reverse=True)
    cause = (
        f"as read, {as_read} With this side's angles read as {readings[0].remedy.value}, it is {readings[0].fit:.2f}."
    )
    return Message(cause, (*(reading.remedy for reading in readings), AS_GIVEN), readings[0].where)
