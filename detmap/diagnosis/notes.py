"""What lowers a fair score, and what a protocol did that its figures do not show."""

import math

import numpy as np

from detmap.base.errors import counted, shown, some
from detmap.base.messages import Message, Note, Remedy
from detmap.data.detections import NO_SCORES, Detections
from detmap.data.ground_truth import GroundTruth
from detmap.diagnosis.conventions import FEWEST_BOXES
from detmap.matching.matches import Matches
from detmap.protocols.rules import Protocol

_WELL_FILLED = 20  # objects of a class
_USUAL_CUTOFF = 0.1  # published figures keep scores down to 0.001 or 0.05


def _score_note(scores: np.ndarray) -> Note | None:
    if len(scores) < 5:
        return None
    lowest, highest = scores.min(), scores.max()
    if lowest == highest:
        return Message(
            f"Every detection has the same score, {lowest:g}, so AP depends on the order of the rows.", (NO_SCORES,)
        )
    if len(scores) < FEWEST_BOXES or not _USUAL_CUTOFF <= lowest < highest <= 1:
        return None
    cutoff = math.floor(lowest * 20 + 1e-6) / 20
    if lowest < 2 * _USUAL_CUTOFF and lowest - cutoff > 0.01:  # few detections may just happen to start there
        return None
    return (
        f"The lowest score is {lowest:.4g}. If detections under {cutoff:g} were left out, mAP is lower for it: keep "
        "those down to 0.001 (conf=0.001) to compare with published figures."
    )


def _image_note(matches: Matches) -> str | None:
    scored = matches.scene.scored_images
    with_objects = scored[np.diff(matches.object_starts)[scored] > 0]
    bare = with_objects[np.diff(matches.starts)[with_objects] == 0]
    if len(bare) < max(3, len(with_objects) / 5):
        return None
    names = some(map(matches.scene.truth.images.name, bare[:4].tolist()), 3)
    return (
        f"No detection is in {len(bare):,} of the {counted(len(with_objects), 'image')} that have objects ({names}), "
        "so all those objects count as missed. Check that inference covered every image and gave each its own id."
    )


def _class_note(matches: Matches) -> Note | None:
    objects = np.bincount(matches.object_label[matches.object_counts], minlength=matches.class_count)
    is_predicted, classes = np.diff(matches.ranked.starts) > 0, matches.scene.classes
    bare = np.flatnonzero((objects > 0) & ~is_predicted)
    if np.count_nonzero(is_predicted) == 1 and objects[bare].sum() >= max(5, objects.sum() / 4):
        only = shown(classes.name(int(is_predicted.argmax())))
        cause = f"Only the class {only} is predicted, so AP is 0 for {counted(len(bare), 'other class')}."
        return Message(cause, (Remedy("class_agnostic", True, "if the model was trained on a single class"),))
    if len(filled := bare[objects[bare] >= _WELL_FILLED]) and is_predicted.any():
        return (
            f"Never predicted, though each has {_WELL_FILLED} objects or more, and so at AP 0: "
            f"{some(map(classes.name, filled.tolist()))}. Check the model's list of classes."
        )
    return None


def _repeats(matches: Matches, order: np.ndarray) -> int:
    """Only rows that tie with a neighbour in their image's ranking can be repeats."""
    ties = np.diff(matches.scores.take(order), prepend=np.nan, append=np.nan) == 0
    rows = order[(ties[1:] | ties[:-1]) & (matches.rank.take(order) >= 0)]
    columns = matches.image[rows], matches.label[rows], matches.scores[rows], matches.scene.found.boxes[rows]
    digests = np.sort((np.column_stack(columns) * np.sqrt([2, 3, 5, 7, 11, 13, 17])).sum(axis=1))
    return int(np.count_nonzero(np.diff(digests) == 0))


def _repeat_note(matches: Matches) -> str | None:
    order = matches.order
    if len(order) > 20_000:  # a few stretches clear ordinary input
        sample = order[: len(order) // 64 * 64].reshape(64, -1)[:, :128].ravel()
        if _repeats(matches, sample) < len(sample) / 500:
            return None
    if (repeats := _repeats(matches, order)) < max(3, len(matches.ranked.rows) / 100):
        return None
    return (
        f"{counted(repeats, 'detection')} repeat another exactly, and count as false positives. Results that are "
        "appended, as save_txt's are, hold a second run twice: write each run to a new place."
    )


def detector_notes(matches: Matches) -> list[Note]:
    if not matches.protocol.ranked:  # the others are about AP
        return list(filter(None, (_image_note(matches), _repeat_note(matches))))
    notes = _image_note(matches), _class_note(matches), _repeat_note(matches), _score_note(matches.scores)
    return [note for note in notes if note is not None]


def unverified(protocol: Protocol) -> str:
    return (
        f"The {protocol.name} protocol scores a class only in the images that verify it, and this ground truth has no "
        "verified labels beside its boxes. So a detection of a class that is not in its image costs nothing."
    )


def protocol_notes(matches: Matches) -> list[Note]:
    protocol, scene, notes = matches.protocol, matches.scene, list[Note]()
    if matches.crowded_images:
        cause = (
            f"The cap on detections, {protocol.cap_in_words()}, is below the number of objects in "
            f"{counted(matches.crowded_images, 'image')}, so some cannot be found."
        )
        notes.append(Message(cause, (Remedy("max_dets", None, "to raise it"),)))
    difficult_in = scene.objects.image[scene.objects.flags & protocol.difficult_flags != 0]
    if difficult := len(difficult_in) and np.count_nonzero(np.isin(difficult_in, scene.scored_images)):
        notes.append(f"Marked difficult, and so not counted as missed: {counted(difficult, 'object')}.")
    if scene.truth.normalised and len(protocol.sizes) > 1:
        notes.append("The image sizes are unknown, so the figures by object size are undefined.")
    if protocol.federated and not scene.truth.has_verified_labels:
        notes.append(unverified(protocol))
    if not matches.object_counts.any():
        notes.append(f"There are no objects to find, so {'mAP' if protocol.ranked else 'recall'} is undefined.")
    return notes


def shard_notes(matches: Matches) -> list[Note]:
    """Those that hold whatever the other shards have."""
    notes = _image_note(matches), _repeat_note(matches), _score_note(matches.scores)
    return [*(protocol_notes(matches) if matches.object_counts.any() else ()), *filter(None, notes)]


def unscored_shape_notes(truth: GroundTruth, found: Detections) -> list[Note]:
    kinds = sorted(truth.unscored_shapes & found.facts.unscored_shapes) if found.shapes is None else []
    remedies = tuple(Remedy("geometry", kind) for kind in kinds)
    return [Message("Boxes were scored, but both sides hold other shapes too.", remedies)] if kinds else []
