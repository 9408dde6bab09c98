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
_LEAST_EVIDENCE = 0.01
_PLAUSIBLE_SHARE = 0.1  # of a class's labels that can have one and the same mistake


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


def _ramp(values: np.ndarray, zero: float, one: float | np.ndarray) -> np.ndarray:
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


class Grounds:
    """How strongly each overlapping pair, or each detection, speaks for each kind of mistake, from 0 to 1."""

    def __init__(self, partnered: Matches) -> None:
        scene, protocol, fates = partnered.scene, partnered.protocol, partnered.blocks[0].fates
        self.threshold = threshold = protocol.thresholds[0]
        self.pairs = overlapping_pairs(scene, protocol, min(_NEAR, threshold / 2), partnered.threads)
        found, objects, overlaps = self.pairs
        (self.hit, self.counts), self.trust = partnered.verdicts(0), _trust(partnered.scores)
        self.is_single = partnered.object_counts & (roles_of(scene.objects, protocol) & REGION == 0)
        self.same = partnered.label[found] == partnered.object_label[objects]
        self.is_partner = self.hit[found] & (fates.partner[found, 0] == objects)
        # A detection is at home on the object of its class that it fits best.
        self.home_overlap = _most(found, overlaps * self.same, len(self.trust))[found]
        self.at_home = self.same & (overlaps == self.home_overlap)
        backs = self.is_partner | self.at_home & (overlaps >= threshold)
        self.support = _most(objects, self.trust[found] * backs, len(self.is_single))[objects]
        self.lead = np.maximum(self.trust[found] - self.support, 0)  # over the best detection that backs the label
        weights = self.trust[self.hit] + 1e-9
        self.usual = float(np.average(fates.partner_overlap[self.hit, 0], weights=weights)) if len(weights) else 1.0
        self.fit = _ramp(overlaps, threshold * 0.6, max(self.usual, threshold))

    def wrong_class(self) -> np.ndarray:
        is_free = ~self.same & (self.home_overlap < self.threshold)
        return (is_free & (self.pairs.overlaps >= self.threshold)) * self.fit * self.lead

    def loose(self) -> np.ndarray:
        """Measured against how well this detector usually fits. A shape that barely touches may be another object."""
        found, _, overlaps = self.pairs
        trust = self.trust[found]
        strength = np.where(
            self.is_partner, trust * (trust >= self.support), (self.at_home & ~self.hit[found]) * self.lead
        )
        return strength * _ramp(overlaps, self.usual, self.usual * 0.45) ** 3 * _ramp(overlaps, 0, self.threshold / 2)

    def duplicate(self) -> np.ndarray:
        """The detection of one label fits another too, which has none of its own."""
        found, _, overlaps = self.pairs
        return (self.hit[found] & ~self.is_partner & (overlaps >= self.threshold)) * self.fit**2 * self.lead

    def missing(self) -> np.ndarray:
        """By detection. A label of its class explains it from further away than another does."""
        found, _, overlaps = self.pairs
        own = _ramp(overlaps, 0, self.threshold * np.where(self.support > 0, 1, 0.5))
        explained = np.where(self.same, own, _ramp(overlaps, self.threshold * 0.6, self.threshold))
        return (self.counts & ~self.hit) * self.trust * (1 - _most(found, explained, len(self.trust)))


def _doubts(evidence: Grounds) -> Doubts:
    """One for each label at most."""
    found, objects, overlaps = evidence.pairs
    merits = np.stack([evidence.wrong_class(), evidence.loose(), evidence.duplicate()])  # in the order of KINDS
    merit = merits.max(axis=0) * (evidence.is_single[objects] & evidence.counts[found])
    doubted = np.flatnonzero(merit >= _LEAST_EVIDENCE)
    doubted = doubted[_best_of_each(objects[doubted], merit[doubted])]
    missing = evidence.missing()
    strays = np.flatnonzero(missing >= _LEAST_EVIDENCE)
    return Doubts(
        np.append(merits[:, doubted].argmax(axis=0) + 1, np.zeros(len(strays), int)),
        np.append(merit[doubted], missing[strays]),
        np.append(objects[doubted], np.full(len(strays), -1)),
        np.append(found[doubted], strays),
        np.append(overlaps[doubted], np.zeros(len(strays))),
    )


def _discounted(doubts: Doubts, partnered: Matches) -> Doubts:
    """A complaint that the detector makes all the time, about the same classes, is more likely its own fault."""
    predicted = partnered.label[doubts.found].astype(np.int64)
    labelled = np.append(partnered.object_label, partnered.class_count)[doubts.objects]
    complaint = (predicted * (partnered.class_count + 1) + labelled) * len(KINDS) + doubts.kind
    in_class = np.bincount(partnered.object_label, minlength=partnered.class_count)[predicted]
    places, weights = np.unique(complaint, return_inverse=True)[1], doubts.score**2
    others = np.maximum(np.bincount(places, weights)[places] - weights, 0)
    return doubts._replace(score=doubts.score / (1 + others / (0.5 + _PLAUSIBLE_SHARE * in_class)))


def ranked_suspects(partnered: Matches, count: int | None) -> list[Suspect]:
    if count is not None and (not isinstance(count, int | np.integer) or count < 0):
        raise InputError(f"count must be a whole number from 0 up, not {shown(count)}.")
    scene, doubts = partnered.scene, _discounted(_doubts(Grounds(partnered)), partnered)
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
