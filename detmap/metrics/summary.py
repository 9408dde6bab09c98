"""The headline figures of each protocol."""

import math

import numpy as np

from detmap.base.errors import InputError, shown, some
from detmap.matching.matches import Matches
from detmap.metrics.accumulate import Accumulated
from detmap.protocols.rules import Protocol


def threshold_index(protocol: Protocol, iou: float) -> int | None:
    """Thresholds made by `arange` or in float32 are near their decimals, not on them."""
    distance, index = min((abs(threshold - iou), index) for index, threshold in enumerate(protocol.thresholds))
    return index if distance < 1e-7 else None


def ap_key(iou: float) -> str:
    return f"AP{round(iou * 100, 4):g}"


def metric_threshold(protocol: Protocol, metric: str) -> float | None:
    """The threshold that `map50` or `AP75` stands for; None for `map` or `AP`, which are over all of them."""
    thresholds = {"AP": None} | {ap_key(iou): iou for iou in protocol.thresholds}
    if (key := str(metric).upper().removeprefix("M")) not in thresholds:
        raise InputError(f"The metric {shown(metric)} is not one of {some(thresholds, 11)}.")
    return thresholds[key]


def _mean(values: np.ndarray) -> float:
    """One mean over all values, in pycocotools' order of summation."""
    return float(values.ravel().sum()) / values.size if values.size else math.nan


def mean_over(values: np.ndarray, classes: np.ndarray) -> float:
    return _mean(values.compress(classes, axis=-1))


def mean_ap(
    protocol: Protocol, table: Accumulated, iou: float | None = None, size: int = 0, among: np.ndarray | None = None
) -> float:
    """mAP at one threshold or over all of them, and among some classes or all."""
    present = table.objects[size] > 0
    values = (
        table.precision[size] if protocol.interpolation == "101-point" else table.ap[size].compress(present, axis=-1)
    )
    if iou is not None:
        if (index := threshold_index(protocol, iou)) is None:
            return math.nan
        values = values[index]
    return _mean(values) if among is None else mean_over(values, among[present])


def summarize(matches: Matches, table: Accumulated) -> dict[str, float]:
    protocol = matches.protocol
    sizes = [(size, name) for size, (name, _, _) in enumerate(protocol.sizes) if size]
    single = protocol.figures == "per threshold"
    stats = {} if single and len(protocol.thresholds) == 1 else {"AP": mean_ap(protocol, table)}
    stats |= {ap_key(iou): mean_ap(protocol, table, iou) for iou in (protocol.thresholds if single else (0.5, 0.75))}
    stats |= {f"AP{name}": mean_ap(protocol, table, size=size) for size, name in sizes}
    if protocol.figures == "lvis":
        known, count = matches.scene.truth.frequencies or [], len(matches.scene.classes)
        frequencies = np.array(known if len(known) == count else [""] * count, str)
        stats |= {f"AP{frequency}": mean_ap(protocol, table, among=frequencies == frequency) for frequency in "rcf"}
    if protocol.figures in ("coco", "lvis"):
        for index, cap in enumerate(protocol.caps):
            stats[f"AR{cap}"] = mean_over(table.recall[0, index], table.objects[0] > 0)
        stats |= {f"AR{name}": mean_over(table.recall[size, -1], table.objects[size] > 0) for size, name in sizes}
    return stats
