"""Where the mAP went: the error types of TIDE (Bolya et al., ECCV 2020), and what fixing each would gain."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from detmap.base.errors import InputError, shown
from detmap.base.hints import Id
from detmap.base.tables import Table, strict_json
from detmap.base.threads import balanced_slices, run_all
from detmap.kernels.score import blame as kernels
from detmap.kernels.score.match import HIT, MATCHED
from detmap.matching.arguments import empty_fates, matching_rules, scratch_for
from detmap.matching.matches import Matches
from detmap.matching.pairs import inputs_with_pairs
from detmap.metrics.accumulate import accumulate
from detmap.metrics.confusion import found_objects
from detmap.metrics.counts import ratio
from detmap.protocols.figures import iou_label

FALSE_KINDS = ("class", "location", "both", "duplicate", "background")  # in the kernel's order
NO_ERROR = len(FALSE_KINDS)


@dataclass(frozen=True, eq=False)
class Breakdown:
    """Each dict has the keys of `FALSE_KINDS`, and "missed". `gains` also has "false positives" and "false negatives".

    A gain is what mAP at this IoU would rise by if that kind of error alone were fixed. Gains do not add up.
    """

    iou: float
    map: float
    gains: dict[str, float]
    counts: dict[str, int]
    class_ids: list[Id]
    class_gains: dict[str, np.ndarray]  # in AP; NaN for a class that has, or is left with, no objects
    class_counts: dict[str, np.ndarray]  # by predicted class; for "missed", by true class
    kind: np.ndarray = field(repr=False)  # for each detection: a place in FALSE_KINDS, or NO_ERROR
    unseen: np.ndarray = field(repr=False)  # for each object: whether it counts under "missed"

    def to_dict(self) -> dict[str, Any]:
        per_class = [
            {
                "class_id": class_id,
                "gains": {kind: float(values[label]) for kind, values in self.class_gains.items()},
                "counts": {kind: int(values[label]) for kind, values in self.class_counts.items()},
            }
            for label, class_id in enumerate(self.class_ids)
        ]
        return strict_json(
            {"iou": self.iou, "map": self.map, "gains": self.gains, "counts": self.counts, "per_class": per_class}
        )

    def __str__(self) -> str:
        return error_table(self.to_dict()).text()


def error_table(errors: dict[str, Any]) -> Table:
    rows = [[kind, count, errors["gains"][kind]] for kind, count in errors["counts"].items()]
    return Table(["error", "count", f"gain in mAP@{iou_label([errors['iou']])}"], rows)


def _blame(partnered: Matches, is_false: np.ndarray, object_found: np.ndarray, background: float) -> kernels.Blame:
    scene, protocol = partnered.scene, partnered.protocol
    inputs = inputs_with_pairs(scene, protocol, background, True, partnered.threads)
    rules = matching_rules(protocol, range(1), range(1))
    inputs = inputs._replace(found=inputs.found._replace(order=partnered.order))
    kind, target = np.full(len(is_false), NO_ERROR, np.uint8), np.empty(len(is_false), np.int32)
    claimant = np.full(len(object_found), -1, np.int32)
    blame = kernels.Blame(is_false.view(np.uint8), background, object_found.view(np.uint8), kind, target, claimant)
    fates = empty_fates(0, len(object_found))

    def run(images: slice) -> None:
        scratch = scratch_for(inputs, len(scene.classes), images)
        kernels.blame_images(inputs, images.start, images.stop, rules, blame, fates, scratch)

    run_all(run, balanced_slices(inputs.found.starts, partnered.threads), partnered.threads)
    return blame


def _ap(
    partnered: Matches, hit: np.ndarray, counts: np.ndarray, objects: np.ndarray, label: np.ndarray | None = None
) -> np.ndarray:
    """Each class's AP with these verdicts in place of the real ones, and with these classes if given."""
    block = partnered.blocks[0]
    lanes = np.zeros((len(hit), 2), np.int64)
    lanes[hit, HIT] = 1
    state = counts.view(np.uint8) | hit.view(np.uint8) * np.uint8(MATCHED)
    fates = block.fates._replace(state=state, lanes=lanes, counted=objects.view(np.uint8))
    fixed = replace(partnered, blocks=(block._replace(fates=fates),), protocol=replace(partnered.protocol, caps=()))
    if label is not None:
        fixed = replace(fixed, label=label, known_ranking=None)
    return accumulate(fixed).ap[0, 0]


def break_down(partnered: Matches, background: float) -> Breakdown:
    scene, iou = partnered.scene, partnered.protocol.thresholds[0]
    if not 0 < background < iou:
        raise InputError(
            f"The background IoU must lie between 0 and the IoU threshold {iou:g}, not {shown(background)}."
        )
    (hit, counts), objects = partnered.verdicts(0), partnered.object_counts
    object_found = found_objects(partnered, np.flatnonzero(hit))
    blame = _blame(partnered, counts & ~hit, object_found, background)
    missed = objects & ~object_found & (blame.claimant < 0)
    claims = np.zeros(len(hit), bool)
    claims[blame.claimant[blame.claimant >= 0]] = True

    fixed, culprits = {}, {}
    for code, kind in enumerate(FALSE_KINDS):
        is_kind = blame.kind == code
        saved, label = is_kind & claims, None
        if code == kernels.CLASS:
            label = scene.found.label.copy()
            label[saved] = scene.objects.label[blame.target[saved]]
        fixed[kind] = _ap(partnered, hit | saved, counts & ~is_kind | saved, objects, label)
        culprits[kind] = scene.found.label.compress(is_kind)
    fixed["missed"], culprits["missed"] = _ap(partnered, hit, counts, objects & ~missed), scene.objects.label[missed]
    fixed["false positives"] = _ap(partnered, hit, hit, objects)
    fixed["false negatives"] = _ap(partnered, hit, counts, object_found)

    def mean(ap: np.ndarray) -> float:
        return float(ratio(np.nansum(ap), np.count_nonzero(~np.isnan(ap))))

    base, scored = _ap(partnered, hit, counts, objects), scene.scored_classes
    return Breakdown(
        iou=iou,
        map=mean(base),
        gains={kind: float(np.maximum(mean(ap) - mean(base), 0)) for kind, ap in fixed.items()},
        counts={kind: len(labels) for kind, labels in culprits.items()},
        class_ids=scene.class_ids,
        class_gains={kind: np.maximum(ap - base, 0)[scored] for kind, ap in fixed.items()},
        class_counts={kind: np.bincount(labels, minlength=len(base))[scored] for kind, labels in culprits.items()},
        kind=blame.kind,
        unseen=missed,
    )
