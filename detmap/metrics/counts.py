"""From counts of true and false positives and misses to precision, recall and F1."""

from dataclasses import dataclass
from typing import Any

import numpy as np


def ratio(part: Any, whole: Any) -> Any:
    """NaN where the whole is zero."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.divide(part, whole)


def f1_score(tp: Any, fp: Any, fn: Any) -> Any:
    return ratio(2 * tp, 2 * tp + fp + fn)


@dataclass(frozen=True, eq=False)
class Counts:
    """The last axis of each array is the class. A per-class score is NaN where its denominator is zero.

    A micro average pools the counts of all classes. A macro average is the mean over the classes in
    `averaged`, where an undefined score counts as 0.
    """

    tp: np.ndarray
    fp: np.ndarray
    fn: np.ndarray
    averaged: np.ndarray

    @property
    def precision(self) -> np.ndarray:
        return ratio(self.tp, self.tp + self.fp)

    @property
    def recall(self) -> np.ndarray:
        return ratio(self.tp, self.tp + self.fn)

    @property
    def f1(self) -> np.ndarray:
        return f1_score(self.tp, self.fp, self.fn)

    @property
    def classes_without_detections(self) -> Any:
        """How many classes add an undefined precision to the macro average, as 0."""
        return (self.averaged & (self.tp + self.fp == 0)).sum(axis=-1).tolist()

    @property
    def _pooled(self) -> "Counts":
        return Counts(self.tp.sum(axis=-1), self.fp.sum(axis=-1), self.fn.sum(axis=-1), self.averaged)

    def _macro(self, scores: np.ndarray) -> Any:
        return ratio(np.nan_to_num(scores[..., self.averaged]).sum(axis=-1), np.count_nonzero(self.averaged))

    @property
    def micro_precision(self) -> Any:
        return self._pooled.precision

    @property
    def micro_recall(self) -> Any:
        return self._pooled.recall

    @property
    def micro_f1(self) -> Any:
        return self._pooled.f1

    @property
    def macro_precision(self) -> Any:
        return self._macro(self.precision)

    @property
    def macro_recall(self) -> Any:
        return self._macro(self.recall)

    @property
    def macro_f1(self) -> Any:
        return self._macro(self.f1)

    def averages(self) -> dict[str, Any]:
        names = (f"{average}_{score}" for average in ("macro", "micro") for score in ("precision", "recall", "f1"))
        return {name: getattr(self, name).tolist() for name in names}
