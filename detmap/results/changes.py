"""How far a figure moved between two detectors, and which of many moves are more than chance."""

from typing import NamedTuple

import numpy as np

from detmap.base.hints import Id
from detmap.metrics.intervals import Sampled


class Change(NamedTuple):
    """NaN throughout where the figure is undefined."""

    title: str
    old: float
    new: float
    difference: float
    low: float
    high: float
    p_value: float

    @classmethod
    def of(cls, title: str, old: Sampled, new: Sampled, level: float) -> "Change":
        gap = new - old
        return cls(title, old.estimate, new.estimate, *gap.interval(level), gap.p_value)


class ClassChange(NamedTuple):
    """A class's AP over all thresholds, or its F1 if there are no scores."""

    name: str
    old: float
    new: float
    difference: float
    low: float
    high: float
    p_value: float
    class_id: Id
    objects: int
    q_value: float  # the p-value, corrected for testing many classes
    moved: bool


def q_values(p_values: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's: of those at or under q, a share q is expected to be there by chance."""
    order = np.argsort(p_values)[::-1]
    corrected = np.empty(len(order))
    corrected[order] = np.minimum.accumulate(p_values[order] * len(order) / np.arange(len(order), 0, -1))
    return corrected
