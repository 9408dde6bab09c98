"""Each kind of figure as a mean over classes that can be scored again under weights for the images."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np

from detmap.matching.outcomes import Outcomes
from detmap.metrics.bootstrap import Draws
from detmap.metrics.counts import Counts, ratio
from detmap.metrics.intervals import Evidence
from detmap.metrics.operating import OperatingPoint, Sweep, peak_of_f1
from detmap.metrics.weighted import ClassTally, WeightedAP, counted_objects, hit_rows


class DrawBatch:
    """Some draws, and the work on them that several figures share."""

    def __init__(self, weights: np.ndarray) -> None:
        self.weights, self._known = weights, dict[Hashable, Any]()

    def shared(self, key: Hashable, work: Callable[[], Any]) -> Any:
        if key not in self._known:
            self._known[key] = work()
        return self._known[key]

    def totals(self, tally: ClassTally) -> np.ndarray:
        return self.shared(tally, lambda: tally.weighted(self.weights))


class Census:
    """The objects of one size range, by class and unit.

    A class with all its objects in one unit is lone. Drawing that unit again tells nothing new of the class, so it
    keeps its score, and counts in the mean as often as the unit is drawn.
    """

    def __init__(self, outcomes: Outcomes, size: int, draws: Draws, pooled: bool = False) -> None:
        self.outcomes, self.size, self.units, self.pooled = outcomes, size, draws.units, pooled
        self.classes, rows = 1 if pooled else outcomes.class_count, counted_objects(outcomes, size)
        self.tally = self._tally(outcomes.object_image[rows], outcomes.object_label[rows])
        self.by_unit = self._tally(draws.unit_of[outcomes.object_image[rows]], outcomes.object_label[rows])
        self.unweighted = np.ones((1, len(draws.unit_of)), np.int32)
        self.objects, self.class_units = self.tally.weighted(self.unweighted)[0], np.diff(self.by_unit.starts)
        self.lone = self.class_units == 1

    def _tally(self, image: np.ndarray, label: np.ndarray) -> ClassTally:
        return ClassTally(image, np.zeros_like(label) if self.pooled else label, self.classes)

    def detections(self, rows: np.ndarray) -> ClassTally:
        return self._tally(self.outcomes.image[rows], self.outcomes.label[rows])

    def shares(self, batch: DrawBatch) -> np.ndarray:
        """[draw, class]: how often each class counts in the mean."""
        objects = batch.totals(self.tally)
        return batch.shared(self, lambda: np.where(self.lone, objects // np.maximum(self.objects, 1), objects > 0))


class Measure(NamedTuple):
    census: Census
    values: np.ndarray  # of each class, on the test set itself
    drawn: Callable[[DrawBatch], np.ndarray]  # [draw, class]; any number where the class has no objects
    thresholds: int = 1
    trials: np.ndarray | None = None  # for precision, each class's detections

    def mean(self, batch: DrawBatch, labels: np.ndarray) -> np.ndarray:
        """The mean over these classes in each draw."""
        shares = self.census.shares(batch)[:, labels]
        values = batch.shared(self.drawn, lambda: self.drawn(batch))[:, labels]
        return ratio(np.where(shares, values * shares, 0).sum(axis=1), shares.sum(axis=1))

    def evidence(self, labels: np.ndarray) -> Evidence:
        """For the mean over these classes, which all have objects."""
        census, objects = self.census, self.census.objects[labels]
        if self.trials is not None:
            objects = np.clip(self.trials[labels], 1, objects)
        occupied = len(np.unique(census.by_unit.image[np.isin(census.by_unit.label, labels)]))
        return Evidence.of(census.units, occupied, census.class_units[labels], objects, self.thresholds)


def precision_measure(census: Census, scorer: WeightedAP, thresholds: range, values: np.ndarray) -> Measure:
    def drawn(batch: DrawBatch) -> np.ndarray:
        ap = batch.shared(scorer, lambda: scorer.weighted(batch.weights, batch.totals(census.tally) * ~census.lone))
        return np.where(census.lone, values, ap[:, thresholds.start : thresholds.stop].mean(axis=1))

    return Measure(census, values, drawn, len(thresholds))


def recall_measure(census: Census, thresholds: range, cap: int, values: np.ndarray) -> Measure:
    hits = census.detections(hit_rows(census.outcomes, thresholds, census.size, cap))

    def drawn(batch: DrawBatch) -> np.ndarray:
        return ratio(batch.totals(hits), batch.totals(census.tally) * len(thresholds))

    return Measure(census, values, drawn, len(thresholds))


def point_measure(census: Census, point: OperatingPoint, score: str) -> Measure:
    """`score` is precision, recall or f1. As in a macro average, a class's undefined precision counts as 0."""
    hits, strays = map(census.detections, point.rows)

    def scores(batch: DrawBatch) -> np.ndarray:
        tp = batch.totals(hits)
        found = getattr(Counts(tp, batch.totals(strays), batch.totals(census.tally) - tp, census.objects > 0), score)
        return found if census.pooled else np.nan_to_num(found)

    whole = DrawBatch(census.unweighted)
    values, kept = scores(whole)[0], (whole.totals(hits) + whole.totals(strays))[0]
    return Measure(
        census,
        values,
        lambda batch: np.where(census.lone, values, scores(batch)),
        trials=kept if score == "precision" else None,
    )


def peak_measure(census: Census, sweep: Sweep, score: str) -> Measure:
    """Ultralytics' P or R. Its confidence is tuned on the data, so it is tuned again in each draw."""
    present, lone, side = np.flatnonzero(census.objects), np.flatnonzero(census.lone), "PR".index(score)
    original = sweep.over_confidence(census.unweighted[0], present, census.objects)
    is_lone = census.lone[present]

    def peaks(batch: DrawBatch) -> np.ndarray:
        found = np.zeros((2, len(batch.weights), census.classes))
        for draw, (weights, objects) in enumerate(zip(batch.weights, batch.totals(census.tally), strict=True)):
            curves = sweep.over_confidence(weights, present, objects)
            if len(lone):
                curves[:, is_lone] = original[:, is_lone]
            found[:, draw, present] = curves[..., peak_of_f1(curves, census.shares(batch)[draw, present])]
        return found

    values = peaks(DrawBatch(census.unweighted))[side, 0]
    return Measure(census, values, lambda batch: batch.shared(sweep, lambda: peaks(batch))[side])
