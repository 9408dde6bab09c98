"""A result's figures in each bootstrap draw, and what is printed of them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from detmap.base.errors import counted
from detmap.base.hints import Id
from detmap.metrics.bootstrap import Draws
from detmap.metrics.intervals import Sampled
from detmap.metrics.sampler import Resampler, Target
from detmap.metrics.summary import MAP, POINT_SCORES, Metric, PointFigure
from detmap.protocols.figures import Crowding, Figure

APPROXIMATE = "An approximate one rests on few errors, or on ten {unit}s or fewer."


def purpose(level: float, resamples: int, unit: str, units: int) -> str:
    return (
        f"Each {level * 100:g}% interval is for the figure's mean over test sets of this size, "
        f"from {resamples:,} draws of {counted(units, unit)}."
    )


class Samples(NamedTuple):
    """Every figure on one set of draws. Subtracting another result's `Sampled` gives the paired gap."""

    figures: dict[str, Sampled]  # map, map50, all of `stats`, and the averages at a confidence if one was given
    per_class: dict[Id, Sampled]  # AP over all thresholds, or F1 without scores
    draws: Draws

    def to_extras(self) -> dict[str, Any]:
        def record(sampled: Sampled) -> dict[str, Any]:
            return {**sampled.interval(0.95)._asdict(), "approximate": sampled.is_approximate}

        return {
            "ci": {name: record(sampled) for name, sampled in self.figures.items()},
            "ci_per_class": [{"class_id": class_id, **record(sampled)} for class_id, sampled in self.per_class.items()],
            "ci_draws": {name: getattr(self.draws, name) for name in ("resamples", "unit", "units")},
        }


class ErrorBars:
    """Draws only what is not in `known`, and adds it there."""

    def __init__(self, sampler: Resampler, known: dict[tuple[Target, Draws], Sampled]) -> None:
        self.sampler, self.protocol = sampler, sampler.outcomes.protocol
        self._known = known

    def _sampled(self, targets: Sequence[Target], draws: Draws) -> list[Sampled]:
        if missing := [target for target in targets if (target, draws) not in self._known]:
            for target, sampled in zip(missing, self.sampler.sample(missing, draws), strict=True):
                self._known[target, draws] = sampled
        return [self._known[target, draws] for target in targets]

    def one(self, metric: Metric, label: int | None, draws: Draws) -> Sampled:
        """The figures that come from the same work are kept too."""
        targets = [Target(metric, label)]
        if isinstance(metric, Figure) and label is None:
            listed = self.protocol.listed_figures.values()
            targets += [Target(other) for other in listed if _work(other) == _work(metric)]
        return self._sampled(targets, draws)[0]

    def every(self, labels: dict[Id, int], conf: float | None, draws: Draws) -> Samples:
        metrics: dict[str, Metric] = {"map": MAP}
        if self.protocol.threshold_index(0.5) is not None:
            metrics["map50"] = Figure("AP50", "AP", 0.5)
        metrics |= self.protocol.listed_figures
        if conf is not None:
            points = [PointFigure(average, score, conf) for average in ("macro", "micro") for score in POINT_SCORES]
            metrics |= {point.name: point for point in points}
        return self.of(metrics, MAP, labels, draws)

    def of(self, metrics: dict[str, Metric], by_class: Metric, labels: dict[Id, int], draws: Draws) -> Samples:
        found = self._sampled(
            [*map(Target, metrics.values()), *(Target(by_class, at) for at in labels.values())], draws
        )
        figures, per_class = zip(metrics, found, strict=False), zip(labels, found[len(metrics) :], strict=True)
        return Samples(dict(figures), dict(per_class), draws)


def _work(figure: Figure) -> tuple[str, int, Crowding | None]:
    return "P" if figure.measure == "R" else figure.measure, figure.size, figure.crowding
