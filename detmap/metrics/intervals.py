"""Confidence intervals and significance, from bootstrap draws."""

import math
from itertools import combinations
from typing import NamedTuple

import numpy as np

from detmap.base.errors import InputError, shown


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
        """The normal interval from the draws' spread, lengthened by their bias on the side where the truth lies.

        Interpolated AP runs high on a finite sample, and higher again in the draws, whose own percentiles
        would double that bias.
        """
        from statistics import NormalDist

        check_level(level)
        draws = self.draws[~np.isnan(self.draws)]
        if not len(draws):
            return Interval(self.estimate, math.nan, math.nan)
        margin, bias = NormalDist().inv_cdf((1 + level) / 2) * float(draws.std()), float(draws.mean()) - self.estimate
        low, high = self.estimate - margin - max(bias, 0), self.estimate + margin - min(bias, 0)
        return Interval(self.estimate, max(low, least), min(high, 1.0))


def p_values(figures: list[Sampled]) -> np.ndarray:
    """[i, j]: how likely a gap this large is between equals, corrected for testing every pair.

    Each gap, in standard errors, is set against the largest of all gaps in each draw (Westfall and Young's max-T).
    """
    values = np.ones((len(figures), len(figures)))
    draws = np.array([figure.draws for figure in figures], ndmin=2)
    draws = draws[:, ~np.isnan(draws).any(axis=0)]
    if not draws.size:
        return values
    largest, gaps = np.zeros(draws.shape[1]), {}
    for first, second in combinations(range(len(figures)), 2):
        drawn, gap = draws[first] - draws[second], figures[first].estimate - figures[second].estimate
        # As in an interval, the part of a gap that may be bias is no evidence.
        sure_gap = abs(gap) - max(math.copysign(1, gap) * (drawn.mean() - gap), 0)
        if (error := drawn.std()) > 1e-12:
            np.maximum(largest, np.abs(drawn - drawn.mean()) / error, out=largest)
            gaps[first, second] = sure_gap / error
        elif sure_gap > 1e-12:
            gaps[first, second] = math.inf
    for pair, gap in gaps.items():
        values[pair] = values[pair[::-1]] = (1 + np.count_nonzero(largest >= gap)) / (1 + len(largest))
    return values
