"""The columns from which a page counts, at any threshold, what `Result.at` counts."""

import base64
import math
from typing import Any, NamedTuple, Self

import numpy as np

from detmap.matching.arguments import matching_rules
from detmap.matching.pairs import overlapping_pairs
from detmap.metrics.breakdown import NO_ERROR, Breakdown
from detmap.metrics.confusion import across_classes, without_classes
from detmap.results.result import Result

MOST_SCORES = 520_000  # distinct ones within a class and outcome; each takes about 12 bytes of the page
HIT = NO_ERROR


class RowFates(NamedTuple):
    """What becomes of the scene's rows when every detection is kept."""

    hits: np.ndarray
    strays: np.ndarray
    slot: np.ndarray  # for each detection: HIT, or its kind of error
    objects: np.ndarray  # those that have to be found
    found_at: np.ndarray  # for each object: the score that finds it, or minus infinity
    place: np.ndarray  # for each class: its place among the scored

    @classmethod
    def of(cls, result: Result, errors: Breakdown | None) -> Self:
        point, scene = result.at(-math.inf), result.matches.scene
        (hits, strays), partnered = point.rows, point.sweep.partnered
        slot = np.full(len(scene.found.scores), HIT)
        slot[strays] = 0 if errors is None else errors.kind[strays]
        found_at = np.full(len(scene.objects.label), -math.inf)
        np.maximum.at(found_at, partnered.blocks[0].fates.partner[hits, 0], scene.found.scores[hits])
        place = np.zeros(len(scene.classes), np.int64)
        place[scene.scored_classes] = np.arange(len(scene.scored_classes))
        return cls(hits, strays, slot, np.flatnonzero(partnered.object_counts), found_at, place)


def packed(values: np.ndarray) -> dict[str, str]:
    """As the narrowest of JavaScript's typed arrays that loses nothing."""
    for kind in ("Uint8", "Uint16", "Uint32", "Float32", "Float64"):
        with np.errstate(invalid="ignore", over="ignore"):
            narrow = values.astype(np.dtype(kind.lower()).newbyteorder("<"))
        if np.array_equal(narrow, values):
            break
    return {"kind": kind, "bytes": base64.b64encode(narrow.tobytes()).decode()}


def class_thresholds(result: Result) -> list[float]:
    """The confidence of each class when the page opens."""
    confidence = result.point.confidence
    return list(confidence.values()) if isinstance(confidence, dict) else [confidence] * len(result.class_ids)


def _tallied(run: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    firsts = np.flatnonzero(np.r_[True, (run[1:] != run[:-1]) | (scores[1:] != scores[:-1])][: len(run)])
    return run[firsts], scores[firsts], np.diff(firsts, append=len(run))


def score_runs(result: Result, row_fates: RowFates) -> dict[str, Any]:
    """For each class and slot, the distinct scores, best first, and how many detections have each.

    Where they are too many, scores are rounded down to `stops`, and the counts are exact at those thresholds.
    """
    found, rows = result.matches.scene.found, np.r_[row_fates.hits, row_fates.strays]
    run, scores = row_fates.place[found.label[rows]] * (HIT + 1) + row_fates.slot[rows], found.scores[rows]
    order = np.argsort(run, kind="stable")  # each class is best first already
    run, scores, stops = run[order], scores[order], np.empty(0)
    tally = _tallied(run, scores)
    for steps in (4096, 1024, 256, 64, 16):
        if len(tally[0]) <= MOST_SCORES:
            break
        quantiles = np.quantile(scores, np.linspace(0, 1, steps + 1), method="lower")
        stops = np.unique(np.r_[quantiles, np.arange(101) / 100, class_thresholds(result)])
        tally = _tallied(run, stops[stops.searchsorted(scores, "right") - 1])
    starts = tally[0].searchsorted(np.arange(len(result.class_ids) * (HIT + 1) + 1))
    return {"starts": packed(starts), "scores": packed(tally[1]), "counts": packed(tally[2]), "stops": packed(stops)}


def crossing_pairs(result: Result, row_fates: RowFates) -> tuple[np.ndarray, np.ndarray]:
    """Each false detection with the objects that it may be confused with, in the order that the matcher tries them."""
    partnered = result.point.sweep.partnered
    if not partnered.protocol.ranked:
        return across_classes(partnered, row_fates.strays, result.point.missed)
    scene, rules = without_classes(partnered, row_fates.strays, row_fates.objects)
    assert scene.found_rows is not None and scene.object_rows is not None
    found_rows, object_rows = scene.found_rows, scene.object_rows
    if rules.pixels == "whole pixels":  # both ends of a side count
        grown = np.array([0, 0, 1, 1])
        scene = scene._replace(
            found=scene.found._replace(boxes=scene.found.boxes + grown),
            objects=scene.objects._replace(boxes=scene.objects.boxes + grown),
        )
    least = matching_rules(rules, range(1), range(1)).thresholds[0]
    found, objects, overlaps = overlapping_pairs(scene, rules, least, partnered.threads)
    scores = scene.found.scores[found]
    order = np.lexsort((-objects if rules.iou_ties == "later" else objects, -overlaps, found, -scores))
    # Under one threshold, an object that is found before the detection is kept can never be its partner.
    may_meet = scores > row_fates.found_at[object_rows[objects]]
    if isinstance(result.point.confidence, dict):
        is_missed = np.isin(object_rows[objects], result.point.missed)
        may_meet |= is_missed & np.isin(found_rows[found], result.point.rows.strays)
    order = order[((overlaps >= least) & may_meet)[order]]
    return found_rows[found[order]], object_rows[objects[order]]


def pair_columns(result: Result, row_fates: RowFates) -> dict[str, Any]:
    scene, (found, objects) = result.matches.scene, crossing_pairs(result, row_fates)
    columns = {
        "detection": found,
        "predicted": row_fates.place[scene.found.label[found]],
        "score": scene.found.scores[found],
        "object": objects,
        "actual": row_fates.place[scene.objects.label[objects]],
        "foundAt": row_fates.found_at[objects],
    }
    return {name: packed(column) for name, column in columns.items()}
