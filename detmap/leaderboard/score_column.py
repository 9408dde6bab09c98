"""What a submission's own numbers show of a score column that holds something else."""

import numpy as np

from detmap.base.messages import Message
from detmap.data.box_formats import as_written, corners_of, read_if_sound
from detmap.data.detections import Detections
from detmap.diagnosis.conventions import Suspicion
from detmap.formats.yolo.predictions import are_track_ids

_SAMPLE = 4096


def score_in_box(found: Detections) -> Suspicion | None:
    """In a row of bare numbers, the score may stand in the place of one of the box's."""
    if found.normalised or np.median(found.scores[:: len(found) // 256 | 1]) <= 1:
        return None
    values = as_written(found.boxes, found.box_format)
    like_scores = (values.min(axis=0) >= -1e-6) & (values.max(axis=0) <= 1 + 1e-6) & (np.ptp(values, axis=0) > 1e-6)
    if like_scores.sum() != 1:
        return None
    cause = "one value of every box is between 0 and 1, and the scores are not. Put the score in its place."
    return Suspicion(Message(cause, where=found.origin.name), True)


def _share_outside(boxes: np.ndarray, slack: float) -> float:
    return float((np.abs(corners_of(boxes) - 0.5) > 0.5 + slack).any(axis=1).mean())


def _fall_in_each_image(values: np.ndarray, images: np.ndarray) -> bool:
    steps = np.diff(values)[images[1:] == images[:-1]]
    return bool(np.count_nonzero(steps < 0) >= 20 and (steps < 1e-9).all())


def score_at_other_end(found: Detections, score_first: bool) -> Suspicion | None:
    """Of text rows in fractions.

    A detector that does not clip has boxes outside the image too. So the other reading must also rank each image's
    rows, or else give boxes of usual proportions that all lie inside.
    """
    rows = slice(None, None, len(found) // _SAMPLE | 1)
    if not found.normalised or (outside := _share_outside(found.boxes[rows], 0.05)) <= 0.15:
        return None
    numbers, scores = as_written(found.boxes[rows], found.box_format), found.scores[rows, None]
    if score_first:
        other_scores, numbers = numbers[:, 3], np.hstack([scores, numbers[:, :3]])
    else:
        other_scores, numbers = numbers[:, 0], np.hstack([numbers[:, 1:], scores])
    if (boxes := read_if_sound(numbers, found.box_format)) is None or _share_outside(boxes, 0.05) > outside / 4:
        return None
    images = found.images.values[rows]
    is_ranked = _fall_in_each_image(other_scores, images) and not _fall_in_each_image(scores[:, 0], images)
    are_usual = (boxes[:, 2:].max(axis=1) < 8 * boxes[:, 2:].min(axis=1)).mean() >= 0.9
    if not is_ranked and not (are_usual and _share_outside(boxes, 0.01) < 0.01):
        return None
    asked, other = ("second", "last") if score_first else ("last", "second")
    cause = (
        f"with the score {asked}, {outside:.0%} of the boxes run outside their image, but with it {other} they fit. "
        f"Put the score {asked} in each row."
    )
    return Suspicion(Message(cause, where=found.origin.name), True)


def ids_as_scores(found: Detections) -> Suspicion | None:
    """Ids count up from 1. Whole numbers are scores if they end near 100, rank the rows, or tie within an image."""
    scores, images = found.scores, found.images.values
    if not are_track_ids(scores) or scores.min() > 3 or 90 <= scores.max() <= 100:
        return None
    if len(np.unique(scores)) < scores.max() / 3 or _fall_in_each_image(scores, images):
        return None
    order = np.lexsort((scores, images))
    steps = np.diff(scores[order])[np.diff(images[order]) == 0]
    if steps.any() and not steps.all():  # one number for a whole image ranks nothing in it
        return None
    cause = (
        "the scores are whole numbers like a tracker's ids. Write each detection's confidence, from 0 to 1 "
        "(save_conf=True)."
    )
    return Suspicion(Message(cause, where=found.origin.name), True)
