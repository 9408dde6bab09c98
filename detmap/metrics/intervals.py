"""Confidence intervals and significance, from bootstrap draws."""

import math
from itertools import combinations
from typing import NamedTuple

import numpy as np

from detmap.errors import InputError, shown


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise InputError(f"level must lie between 0 and 1, as 0.95 does, not {shown(level)}.")


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float


class Sampled(NamedTuple):
    """A figure, and its value in each draw. A draw without objects is NaN."""

    estimate: float
    draws: np.ndarray

    def __sub__(self, other: "Sampled") -> "Sampled":
        return Sampled(self.estimate - other.estimate, self.draws - other.draws)

    def interval(self, level: float, least: float = 0.0) -> Interval:
        """The basic bootstrap interval: the draws' percentiles, mirrored in the estimate and stretched to hold it.

        Interpolated AP runs high on a finite sample, and higher again in the draws. Mirroring takes that
        bias off, where the percentiles themselves would double it.
        """
        check_level(level)
        draws = self.draws[~np.isnan(self.draws)]
        if not len(draws):
            return Interval(self.estimate, math.nan, math.nan)
        low, high = np.clip(2 * self.estimate - np.quantile(draws, [(1 + level) / 2, (1 - level) / 2]), least, 1)
        return Interval(self.estimate, min(float(low), self.estimate), max(float(high), self.estimate))


def p_values(figures: list[Sampled]) -> np.ndarray:
    """[i, j]: how likely a gap this large is between equals, corrected for testing every pair.

    Each gap, in standard errors, is set against the largest of all gaps in each draw (Westfall and Young's max-T).
    """
    values = np.ones((len(figures), len(figures)))
    draws = np.array([figure.draws for figure in figures], ndmin=2)
    draws = draws[:, ~np.isnan(draws).any(axis=0)]
    if not draws.size:
        return values
    draws = draws - draws.mean(axis=1, keepdims=True)
    largest, gaps = np.zeros(draws.shape[1]), {}
    for first, second in combinations(range(len(figures)), 2):
        noise = draws[first] - draws[second]
        if (error := noise.std()) > 1e-12:
            np.maximum(largest, np.abs(noise) / error, out=largest)
            gaps[first, second] = abs(figures[first].estimate - figures[second].estimate) / error
        elif abs(figures[first].estimate - figures[second].estimate) > 1e-12:
            gaps[first, second] = math.inf
    for pair, gap in gaps.items():
        values[pair] = values[pair[::-1]] = (1 + np.count_nonzero(largest >= gap)) / (1 + len(largest))
    return values
