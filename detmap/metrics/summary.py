"""The headline figures of each protocol."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from detmap.base.errors import InputError, needs_scores, shown, some
from detmap.base.messages import Remedy
from detmap.metrics.accumulate import Accumulated
from detmap.metrics.operating import Sweep
from detmap.protocols.figures import Figure, iou_label, percent
from detmap.protocols.rules import Protocol

MAP = Figure("AP", "AP")
POINT_SCORES = {"precision": "p", "recall": "r", "f1": "f1"}  # and their short names


class PointFigure(NamedTuple):
    """P, R or F1 at a fixed confidence."""

    average: str  # macro or micro
    score: str
    confidence: float

    @property
    def name(self) -> str:
        return f"{self.average}_{self.score}"


Metric: TypeAlias = Figure | PointFigure


def point_threshold(protocol: Protocol) -> float:
    """The IoU of an operating point, unless another is asked for."""
    return 0.5 if protocol.threshold_index(0.5) is not None else protocol.thresholds[0]


def unranked_metric(name: str, conf: float | None = None) -> PointFigure:
    """Classes are pooled unless the name says `macro_`, so that invented ones count."""
    if conf is not None:
        raise needs_scores("A confidence")
    key = name.casefold()
    average = "macro" if key.startswith("macro_") else "micro"
    for score, short in POINT_SCORES.items():
        if key in (score, short, f"{average}_{score}"):
            return PointFigure(average, score, -math.inf)
    if key.startswith(("map", "ap", "ar")):
        raise needs_scores(f"The metric {shown(name)}")
    raise InputError(f"The metric {shown(name)} is not one of {some(POINT_SCORES)}.")


def leading_metric(protocol: Protocol, name: str | None) -> str:
    """The one that is named, or else the protocol's own."""
    if name is not None:
        return name
    return "map" if protocol.ranked else "f1"


def metric_named(protocol: Protocol, name: str, conf: float | None = None, usual_conf: float | None = None) -> Metric:
    """A key of `stats`, mAP as `map` or `map50`, or an average at a confidence, as `f1` or `micro_recall`."""
    if not protocol.ranked:
        return unranked_metric(str(name), conf)
    listed, key = protocol.listed_figures, str(name).casefold()
    overall = [MAP, *(Figure(f"AP{percent(iou)}", "AP", iou) for iou in protocol.thresholds)]
    figures = {figure.name.casefold(): figure for figure in (*overall, *listed.values())}
    figure = listed.get(str(name)) or figures.get(key) or figures.get(key.removeprefix("m"))
    if figure is not None and conf is None:
        return figure
    average = "micro" if key.startswith("micro_") else "macro"
    score = next((score for score, short in POINT_SCORES.items() if key in (score, short, f"{average}_{score}")), None)
    if score is not None:
        if (confidence := usual_conf if conf is None else conf) is None:
            raise InputError(f"The metric {shown(name)} needs a fixed confidence.", Remedy("conf", None, "to set one"))
        return PointFigure(average, score, confidence)
    if figure is not None:
        raise InputError(f"conf is for precision, recall and f1. It does not apply to {shown(name)}.")
    raise InputError(f"The metric {shown(name)} is not one of {some(['map', *listed, *POINT_SCORES], 30)}.")


def metric_heading(metric: Metric, rules: Protocol) -> tuple[str, tuple[float, ...]]:
    """A metric's title, and its IoU thresholds."""
    if isinstance(metric, PointFigure):
        at = f" at {metric.confidence:g}" if rules.ranked else ""
        return f"{metric.average} {metric.score}{at}", (point_threshold(rules),)
    thresholds = rules.thresholds if metric.iou is None else (metric.iou,)
    is_map = metric == MAP._replace(name=metric.name, iou=metric.iou)
    return f"mAP@{iou_label(thresholds)}" if is_map else metric.name, thresholds


def metric_value(
    metric: Metric,
    protocol: Protocol,
    table: Accumulated,
    frequencies: Sequence[str | None] | None,
    sweep: Callable[[float | None], Sweep],
) -> float:
    if isinstance(metric, PointFigure):
        return float(getattr(sweep(None).at(metric.confidence), metric.name))
    if metric.measure in ("P", "R"):
        return sweep(metric.iou).ultralytics_figures[metric.measure]
    return figure_value(metric, protocol, table, frequencies)


def figure_value(
    figure: Figure, protocol: Protocol, table: Accumulated, frequencies: Sequence[str | None] | None = None
) -> float:
    """An AP or AR figure: one mean over all values, in pycocotools' order of summation."""
    present = table.present[figure.size]
    if figure.measure == "AR":
        values = table.recall[figure.size, figure.cap].compress(present, axis=-1)
    elif protocol.interpolation == "101-point":
        values = table.precision[figure.size]
    else:
        values = table.ap[figure.size].compress(present, axis=-1)
    if figure.iou is not None:
        if (index := protocol.threshold_index(figure.iou)) is None:
            return math.nan
        values = values[index]
    if figure.frequency is not None:
        if frequencies is None or len(frequencies) != len(present):
            return math.nan
        values = values.compress((np.array(frequencies, object) == figure.frequency)[present], axis=-1)
    return float(np.add.reduce(values.ravel())) / values.size if values.size else math.nan


def mean_ap(protocol: Protocol, table: Accumulated, iou: float | None = None) -> float:
    """mAP at one threshold, or over all of them."""
    return figure_value(Figure("AP", "AP", iou), protocol, table)
