"""Precision and recall as the confidence threshold falls."""

import math
from dataclasses import dataclass

import numpy as np

from detmap.metrics.counts import f1_score, ratio


@dataclass(frozen=True, eq=False)
class Curve:
    """One point for each distinct score, best first: the counts when all scores from it upward are kept."""

    confidence: np.ndarray
    tp: np.ndarray
    fp: np.ndarray
    positives: int

    @classmethod
    def of(cls, scores: np.ndarray, hit: np.ndarray, positives: int) -> "Curve":
        """From scores in any order, and whether each is a true positive."""
        order = np.argsort(-scores)
        ranked = scores[order]
        ends = np.flatnonzero(np.diff(ranked, append=-np.inf))
        tp = hit[order].cumsum()[ends]
        return cls(ranked[ends], tp, ends + 1 - tp, positives)

    @property
    def precision(self) -> np.ndarray:
        return ratio(self.tp, self.tp + self.fp)

    @property
    def recall(self) -> np.ndarray:
        return ratio(self.tp, self.positives)

    @property
    def f1(self) -> np.ndarray:
        return f1_score(self.tp, self.fp, self.positives - self.tp)

    @property
    def interpolated(self) -> np.ndarray:
        """The best precision at each point's recall or beyond."""
        envelope = np.maximum.accumulate(self.precision[::-1])[::-1]
        return envelope[np.searchsorted(self.tp, self.tp)]

    def _confidence_at(self, merit: np.ndarray) -> float:
        """The highest confidence of greatest merit among the points that find something; else keep nothing."""
        useful = np.flatnonzero(self.tp > 0)
        return float(self.confidence[useful[merit[useful].argmax()]]) if len(useful) else math.inf

    def best_f1_confidence(self) -> float:
        return self._confidence_at(self.f1)

    def break_even_confidence(self) -> float:
        return self._confidence_at(-np.abs(self.precision - self.recall))

    def confidence_for_recall(self, recall: float) -> float:
        """The threshold of highest precision that reaches this recall; infinity if none does."""
        reached = self.recall >= recall
        return self._confidence_at(self.precision * reached) if reached.any() else math.inf

    def confidence_for_precision(self, precision: float) -> float:
        """The threshold of highest recall that reaches this precision; infinity if none does."""
        reached = self.precision >= precision
        return self._confidence_at(self.tp * reached) if (reached & (self.tp > 0)).any() else math.inf
