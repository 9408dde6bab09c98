"""The headline figures of each protocol."""

import math
from collections.abc import Sequence

import numpy as np

from detmap.base.errors import InputError, shown, some
from detmap.metrics.accumulate import Accumulated
from detmap.protocols.figures import Figure, percent
from detmap.protocols.rules import Protocol


def metric_threshold(protocol: Protocol, metric: str) -> float | None:
    """The threshold that `map50` or `AP75` stands for; None for `map` or `AP`, which are over all of them."""
    thresholds = {"AP": None} | {f"AP{percent(iou)}": iou for iou in protocol.thresholds}
    if (key := str(metric).upper().removeprefix("M")) not in thresholds:
        raise InputError(f"The metric {shown(metric)} is not one of {some(thresholds, 11)}.")
    return thresholds[key]


def figure_value(
    figure: Figure, protocol: Protocol, table: Accumulated, frequencies: Sequence[str | None] | None = None
) -> float:
    """An AP or AR figure: one mean over all values, in pycocotools' order of summation."""
    present = table.objects[figure.size] > 0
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
    return float(values.ravel().sum()) / values.size if values.size else math.nan


def mean_ap(protocol: Protocol, table: Accumulated, iou: float | None = None) -> float:
    """mAP at one threshold, or over all of them."""
    return figure_value(Figure("AP", "AP", iou), protocol, table)
