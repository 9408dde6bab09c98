"""Labels that the detector gives reason to doubt."""

from typing import Literal, NamedTuple, get_args

import numpy as np

from detmap.base.errors import InputError, shown
from detmap.base.hints import Id
from detmap.kernels.score.match import REGION
from detmap.matching.arguments import roles_of
from detmap.matching.matches import Matches
from detmap.matching.pairs import overlapping_pairs

SuspectKind = Literal["missing", "wrong class", "loose", "duplicate"]
KINDS: tuple[SuspectKind, ...] = get_args(SuspectKind)
_NEAR = 0.1  # shapes that overlap less have nothing to do with each other
_LEAST_SCORE = 0.01


class Suspect(NamedTuple):
    """A doubtful label, and the detection that speaks against it. A missing label has no class and no object."""

    kind: SuspectKind
    score: float  # from 0 to 1: an order in which to look, and no probability
    image_id: Id
    class_id: Id | None
    suggested_class_id: Id | None  # for a missing label or a wrong class
    object_row: int | None  # rows of `result.matches.scene`
    detection_row: int | None
    file_name: str | None
    box: tuple[float, ...]  # x, y, width and height of the label, or of the detection if the label is missing
    iou: float | None


class Doubts(NamedTuple):
    """Columns of suspects. An object of -1 is a missing one."""

    kind: np.ndarray
    score: np.ndarray
    objects: np.ndarray
    found: np.ndarray
    overlaps: np.ndarray


def _ramp(values: np.ndarray, zero: float, one: float) -> np.ndarray:
    return np.clip((values - zero) / (one - zero), 0, 1)


def _most(rows: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    most = np.zeros(count)
    np.maximum.at(most, rows, values)
    return most


def _best_of_each(rows: np.ndarray, merit: np.ndarray) -> np.ndarray:
    """For each distinct row, the place of its greatest merit."""
    order = np.argsort(-merit, kind="stable")
    return order[np.unique(rows[order], return_index=True)[1]]


def _trust(scores: np.ndarray) -> np.ndarray:
    """The scores, or their ranks if they do not lie between 0 and 1."""
    if scores.min(initial=0) >= 0 and scores.max(initial=1) <= 1:
        return scores
    return np.sort(scores).searchsorted(scores, "right") / len(scores)


def _doubts(partnered: Matches) -> Doubts:
    scene, protocol, threshold = partnered.scene, partnered.protocol, partnered.protocol.thresholds[0]
    (hit, counts), fates, trust = partnered.verdicts(0), partnered.blocks[0].fates, _trust(partnered.scores)
    found, objects, overlaps = overlapping_pairs(scene, protocol, min(_NEAR, threshold / 2), partnered.threads)
    is_single = partnered.object_counts & (roles_of(scene.objects, protocol) & REGION == 0)
    same, object_count = partnered.label[found] == partnered.object_label[objects], len(is_single)
    agrees = same & (overlaps >= threshold)

    # A detection is at home on the object of its class that it fits best, and then accuses no other.
    home_overlap = _most(found, overlaps * same, len(trust))
    at_home = same & (overlaps == home_overlap[found])
    is_partner = hit[found] & (fates.partner[found, 0] == objects)
    support = _most(objects, trust[found] * (is_partner | at_home & agrees), object_count)
    usual = float(np.average(fates.partner_overlap[hit, 0], weights=trust[hit] + 1e-9)) if hit.any() else 1.0
    fit = _ramp(overlaps, threshold * 0.6, max(usual, threshold))

    free = ~same & (home_overlap[found] < threshold) & (overlaps >= threshold)
    wrong = free * fit * np.maximum(trust[found] - support[objects], 0)

    tight_support = _most(objects, trust[found] * (is_partner | at_home) * fit**2, object_count)
    claims = (is_partner | at_home & ~hit[found]) & (overlaps < usual)
    rival = np.where(
        is_partner & (trust[found] >= support[objects]),
        0,
        np.maximum(tight_support, support)[objects] * (support[objects] > 0),
    )
    loose = claims * np.maximum(trust[found] - rival, 0) * _ramp(overlaps, usual, usual * 0.55) ** 2

    shared = hit[found] & ~is_partner & (overlaps >= threshold)
    twice = shared * fit**2 * np.maximum(trust[found] - support[objects], 0)

    merits = np.stack([wrong, loose, twice]) * (is_single[objects] & counts[found])
    merit = merits.max(axis=0)
    doubted = np.flatnonzero(merit >= _LEAST_SCORE)
    doubted = doubted[_best_of_each(objects[doubted], merit[doubted])]

    explained = np.where(
        same & (support[objects] == 0), _ramp(overlaps, 0, threshold / 2), _ramp(overlaps, threshold * 0.6, threshold)
    )
    absent = (counts & ~hit) * trust * (1 - _most(found, explained, len(trust)))
    strays = np.flatnonzero(absent >= _LEAST_SCORE)
    return Doubts(
        np.append(merits[:, doubted].argmax(axis=0) + 1, np.zeros(len(strays), int)),
        np.append(merit[doubted], absent[strays]),
        np.append(objects[doubted], np.full(len(strays), -1)),
        np.append(found[doubted], strays),
        np.append(overlaps[doubted], np.zeros(len(strays))),
    )


def ranked_suspects(partnered: Matches, count: int | None) -> list[Suspect]:
    if count is not None and (not isinstance(count, int | np.integer) or count < 0):
        raise InputError(f"count must be a whole number from 0 up, not {shown(count)}.")
    scene, doubts = partnered.scene, _doubts(partnered)
    images, class_ids = scene.truth.images, scene.classes.ids

    def suspect(kind: int, score: float, target: int, row: int, overlap: float) -> Suspect:
        image, is_missing = scene.found.image[row], target < 0
        return Suspect(
            KINDS[kind],
            score,
            images.ids[image],
            None if is_missing else class_ids[scene.objects.label[target]],
            class_ids[scene.found.label[row]] if KINDS[kind] in ("missing", "wrong class") else None,
            None if is_missing else target,
            row,
            images.names[image],
            tuple((scene.found.boxes[row] if is_missing else scene.objects.boxes[target]).tolist()),
            None if is_missing else overlap,
        )

    order = np.lexsort((doubts.found, -doubts.score))[:count]
    return list(map(suspect, *(column[order].tolist() for column in doubts)))
