"""Whether a score of 0.8 is right 80% of the time."""

from numbers import Integral
from typing import NamedTuple

import numpy as np

from detmap.base.errors import InputError, shown
from detmap.metrics.counts import ratio


class Calibration(NamedTuple):
    """A reliability curve over equal bins of score. An empty bin holds NaN."""

    edges: np.ndarray
    count: np.ndarray  # type: ignore[assignment]
    confidence: np.ndarray  # the mean score
    precision: np.ndarray
    ece: float  # the mean gap between the two, weighted by count


def calibrate(right_scores: np.ndarray, wrong_scores: np.ndarray, bins: int) -> Calibration:
    scores = np.concatenate([right_scores, wrong_scores])
    hit = np.arange(len(scores)) < len(right_scores)
    if not (isinstance(bins, Integral) and 1 <= bins <= 10_000):
        raise InputError(f"bins must be a whole number from 1 to 10,000, not {shown(bins)}.")
    if len(scores) and not 0 <= scores.min() <= scores.max() <= 1:
        raise InputError(
            f"Calibration needs scores from 0 to 1, but these run from {scores.min():g} to {scores.max():g}."
        )
    edges = np.arange(bins + 1) / bins
    place = edges[1:-1].searchsorted(scores, "right")
    count, claimed, right = (np.bincount(place, weights, bins) for weights in (None, scores, hit))
    return Calibration(
        edges,
        count,
        ratio(claimed, count),
        ratio(right, count),
        float(ratio(np.abs(claimed - right).sum(), len(scores))),
    )
