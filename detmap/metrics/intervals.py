"""Confidence intervals and significance, from bootstrap draws.

An interval is for the figure's mean over test sets of this size, drawn the same way.
"""

import math
from itertools import combinations
from typing import NamedTuple

import numpy as np

from detmap.base.errors import InputError, shown

FEW_UNITS = 10
# A figure this high, on no more units than this, rests on a handful of errors.
HIGH_FIGURE, SMALL_TEST_SET = 0.9, 128


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise InputError(f"level must lie between 0 and 1, as 0.95 does, not {shown(level)}.")


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float


class Evidence(NamedTuple):
    """How much data a figure rests on. A unit is an image, or a group of them."""

    units: int
    occupied: int  # the units that hold some of its objects
    freedom: float  # degrees of freedom of its spread
    resolution: float  # how far one object moves the figure, on average over the classes
    least_error: float  # of a difference, where the draws show next to none

    @classmethod
    def none(cls, units: int) -> "Evidence":
        return cls(units, 0, 1.0, 1.0, 1.0)

    @classmethod
    def of(cls, units: int, occupied: int, class_units: np.ndarray, objects: np.ndarray, thresholds: int) -> "Evidence":
        """For a mean over classes and thresholds. The arrays hold a count for each class that has objects."""
        if not len(objects):
            return cls.none(units)
        shares = 1 / class_units
        freedom = shares.sum() ** 2 / (shares**2 / np.maximum(class_units - 1, 1)).sum()  # Welch and Satterthwaite's
        return cls(
            units,
            occupied,
            min(units - 1, float(freedom)),
            float((1 / objects).sum()) / len(objects) ** 2,
            0.5 / (int(objects.sum()) * math.sqrt(thresholds)),
        )


class Spread(NamedTuple):
    """A standard error, with Student's t by Wallace's approximation."""

    error: float
    freedom: float

    @classmethod
    def of(cls, draws: np.ndarray, evidence: Evidence, least: float = 0.0) -> "Spread":
        """The error is infinite if one unit holds every object, since nothing then shows how units vary."""
        draws = draws[~np.isnan(draws)]
        if len(draws) < 2 or evidence.occupied < 2:
            return cls(math.inf, 1.0)
        error = float(draws.std(ddof=1)) * math.sqrt(evidence.units / (evidence.units - 1))
        return cls(max(error, least), 1 / (1 / evidence.freedom + 1 / (len(draws) - 1)))

    @property
    def _stretch(self) -> float:
        return (8 * self.freedom + 3) / (8 * self.freedom + 1)

    def margin(self, level: float) -> float:
        from statistics import NormalDist

        check_level(level)
        normal = NormalDist().inv_cdf((1 - level) / 2)
        return self.error * math.sqrt(self.freedom * math.expm1((normal * self._stretch) ** 2 / self.freedom))

    def normal_score(self, gap: float) -> float:
        """The inverse of `margin`."""
        return math.sqrt(self.freedom * math.log1p((gap / self.error) ** 2 / self.freedom)) / self._stretch


class Gap(NamedTuple):
    """The difference between two figures that were scored on the same draws."""

    estimate: float
    spread: Spread

    def interval(self, level: float) -> Interval:
        margin = self.spread.margin(level)
        return Interval(self.estimate, max(self.estimate - margin, -1.0), min(self.estimate + margin, 1.0))

    @property
    def normal_score(self) -> float:
        return self.spread.normal_score(self.estimate)

    @property
    def p_value(self) -> float:
        return math.erfc(self.normal_score / math.sqrt(2))


class Sampled(NamedTuple):
    """A figure, and its value in each draw. A draw without objects is NaN."""

    estimate: float
    draws: np.ndarray
    evidence: Evidence

    def __sub__(self, other: "Sampled") -> Gap:
        least = max(self.evidence.least_error, other.evidence.least_error)
        return Gap(self.estimate - other.estimate, Spread.of(self.draws - other.draws, self.evidence, least))

    @property
    def is_approximate(self) -> bool:
        """Whether the interval is of a kind that is known to stray from its level."""
        has_few_errors = self.estimate >= HIGH_FIGURE and self.evidence.units <= SMALL_TEST_SET
        return has_few_errors or 0 < self.evidence.occupied <= FEW_UNITS

    def interval(self, level: float) -> Interval:
        """Symmetric in log odds, and no narrower than a few errors that happened not to occur."""
        value, margin = self.estimate, Spread.of(self.draws, self.evidence).margin(level)
        if math.isnan(value):
            return Interval(value, value, value)
        least = margin if math.isinf(margin) else math.log(2 / (1 - level)) * self.evidence.resolution
        low, high = value - least, value + least
        if 0 < value < 1:
            log_odds, reach = math.log(value / (1 - value)), margin / (value * (1 - value))
            low, high = min(low, _from_log_odds(log_odds - reach)), max(high, _from_log_odds(log_odds + reach))
        return Interval(value, max(low, 0.0), min(high, 1.0))


def _from_log_odds(log_odds: float) -> float:
    return (1 + math.tanh(log_odds / 2)) / 2


def p_values(figures: list[Sampled]) -> np.ndarray:
    """[i, j]: how likely a gap this large is between equals, corrected for testing every pair.

    Each gap, as a normal score, is set against the largest of all gaps in each draw (Westfall and Young's max-T).
    """
    values = np.ones((len(figures), len(figures)))
    draws = np.array([figure.draws for figure in figures], ndmin=2)
    draws = draws[:, ~np.isnan(draws).any(axis=0)]
    if not draws.size:
        return values
    largest, pairs = np.zeros(draws.shape[1]), list(combinations(range(len(figures)), 2))
    for first, second in pairs:
        drawn = draws[first] - draws[second]
        if (error := drawn.std()) > 1e-12:
            np.maximum(largest, np.abs(drawn - drawn.mean()) / error, out=largest)
    for first, second in pairs:
        gap = figures[first] - figures[second]
        corrected = (1 + np.count_nonzero(largest >= gap.normal_score)) / (1 + len(largest))
        values[first, second] = values[second, first] = max(corrected, gap.p_value)
    return values
