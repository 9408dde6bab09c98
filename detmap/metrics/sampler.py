"""Score any figures, of all classes or of one, on one set of draws."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from detmap.base.threads import thread_count
from detmap.matching.outcomes import Outcomes
from detmap.metrics import measures
from detmap.metrics.accumulate import Accumulated
from detmap.metrics.bootstrap import Draws
from detmap.metrics.counts import ratio
from detmap.metrics.intervals import Evidence, Sampled
from detmap.metrics.measures import Census, DrawBatch, Measure
from detmap.metrics.operating import Sweep
from detmap.metrics.summary import Metric, PointFigure, metric_value
from detmap.metrics.weighted import WeightedAP
from detmap.protocols.figures import Crowding, Figure


class Target(NamedTuple):
    metric: Metric
    label: int | None = None  # a class's position; None for the mean over classes


class Resampler(NamedTuple):
    outcomes: Outcomes
    table: Accumulated
    frequencies: Sequence[str | None] | None
    sweep: Callable[[float | None], Sweep]
    within: Callable[[Crowding], tuple[Outcomes, Accumulated]]

    def value(self, metric: Metric) -> float:
        return metric_value(metric, self.outcomes.protocol, self.table, self.frequencies, self.sweep)

    def _labels(self, target: Target, census: Census) -> np.ndarray:
        chosen = census.objects > 0
        if isinstance(target.metric, Figure) and target.metric.frequency is not None:
            chosen &= np.array(self.frequencies, object) == target.metric.frequency
        labels = np.flatnonzero(chosen)
        return labels if target.label is None else labels[labels == target.label]

    def sample(self, targets: Sequence[Target], draws: Draws) -> list[Sampled]:
        """A figure for some of the images is scored on their part of the same draws."""
        groups: dict[Crowding | None, list[Target]] = {}
        for target in targets:
            groups.setdefault(target.metric.crowding if isinstance(target.metric, Figure) else None, []).append(target)
        sampled: dict[Target, Sampled] = {}
        for crowding, group in groups.items():
            outcomes, table = self.within(crowding) if crowding else (self.outcomes, self.table)
            sampled |= zip(group, self._replace(outcomes=outcomes, table=table)._sample(group, draws), strict=True)
        return [sampled[target] for target in targets]

    def _sample(self, targets: Sequence[Target], draws: Draws) -> list[Sampled]:
        """Each size range is ranked again once in a draw, however many figures and classes are read from it."""
        outcomes, protocol = self.outcomes, self.outcomes.protocol
        census = cache(lambda size, pooled: Census(outcomes, size, draws, pooled))
        scorer = cache(lambda size: WeightedAP(outcomes, size))

        def measure_of(metric: Metric) -> Measure:
            if isinstance(metric, PointFigure):
                point = self.sweep(None).at(metric.confidence)
                return measures.point_measure(census(0, metric.average == "micro"), point, metric.score)
            if metric.measure in ("P", "R"):
                return measures.peak_measure(census(0, False), self.sweep(metric.iou), metric.measure)
            index = None if metric.iou is None else protocol.threshold_index(metric.iou)
            thresholds = range(len(protocol.thresholds)) if index is None else range(index, index + 1)
            if metric.measure == "AR":
                values = self.table.recall[metric.size, metric.cap][thresholds].mean(axis=0)
                return measures.recall_measure(census(metric.size, False), thresholds, metric.cap, values)
            values = self.table.ap[metric.size][thresholds].mean(axis=0)
            return measures.precision_measure(census(metric.size, False), scorer(metric.size), thresholds, values)

        estimates = {metric: self.value(metric) for metric in {target.metric for target in targets}}
        measured = {metric: measure_of(metric) for metric, value in estimates.items() if not math.isnan(value)}
        labels = {
            target: self._labels(target, measured[target.metric].census)
            for target in targets
            if target.metric in measured
        }

        def score(weights: np.ndarray) -> np.ndarray:
            batch = DrawBatch(weights)
            means = [measured[target.metric].mean(batch, chosen) for target, chosen in labels.items()]
            return np.array(means).reshape(len(labels), len(weights)).T

        threads = thread_count(outcomes.most_threads, draws.resamples * len(outcomes.scores) // 50)
        drawn = dict(zip(labels, draws.run(score, threads).T, strict=True))

        def sampled(target: Target) -> Sampled:
            if target not in drawn:
                return Sampled(math.nan, np.full(draws.resamples, math.nan), Evidence.none(draws.units))
            measure, chosen = measured[target.metric], labels[target]
            own = float(ratio(measure.values[chosen].sum(), len(chosen)))
            estimate = estimates[target.metric] if target.label is None else own
            return Sampled(estimate, drawn[target].copy(), measure.evidence(chosen))

        return list(map(sampled, targets))
