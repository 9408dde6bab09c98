"""Draw images, or groups of them, with replacement."""

from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Integral
from typing import Literal

import numpy as np

from detmap.base.errors import InputError, shown
from detmap.base.threads import run_all

MOST_RESAMPLES = 1_000_000
_DRAWS_PER_TASK = 20  # fixed, so that the draws do not depend on the thread count


@dataclass(frozen=True)
class Draws:
    """Equal ones draw the same images, which is what pairs two results."""

    unit: Literal["image", "group"]
    units: int
    resamples: int
    seed: int
    membership: bytes = field(repr=False)  # `unit_of`, in a form that can be compared and hashed

    @classmethod
    def of(cls, image_count: int, scored: np.ndarray, groups: np.ndarray | None, resamples: int, seed: int) -> "Draws":
        """`scored` holds positions of images, and `groups` a number for each position."""
        if not (isinstance(resamples, Integral) and 20 <= resamples <= MOST_RESAMPLES):
            raise InputError(f"resamples must be a whole number from 20 to {MOST_RESAMPLES:,}, not {shown(resamples)}.")
        if not (isinstance(seed, Integral) and seed >= 0):
            raise InputError(f"seed must be a whole number of 0 or more, not {shown(seed)}.")
        unit: Literal["image", "group"] = "image" if groups is None else "group"
        _, firsts, members = np.unique(
            scored if groups is None else groups[scored], return_index=True, return_inverse=True
        )
        if len(firsts) < 2:
            raise InputError(f"A confidence interval comes from drawing {unit}s, so it needs at least two.")
        # Units are numbered by their first image, so that neither their names nor other images change a draw.
        unit_of = np.full(image_count, len(firsts), np.int32)
        unit_of[scored] = firsts.argsort().argsort()[members]
        return cls(unit, len(firsts), resamples, seed, unit_of.tobytes())

    @property
    def unit_of(self) -> np.ndarray:
        """By image position. An image that is not scored is in a further unit, which is never drawn."""
        return np.frombuffer(self.membership, np.int32)

    def run(self, score: Callable[[np.ndarray], np.ndarray], threads: int) -> np.ndarray:
        """Join what `score` makes of weights by [draw, image position], along the first axis."""

        def task(first: int) -> np.ndarray:
            random = np.random.default_rng([self.seed, first])
            weights = np.empty((min(_DRAWS_PER_TASK, self.resamples - first), len(self.unit_of)), np.int32)
            for row in weights:
                drawn = random.integers(self.units, size=self.units)
                row[:] = np.bincount(drawn, minlength=self.units + 1)[self.unit_of]
            return score(weights)

        return np.concatenate(run_all(task, range(0, self.resamples, _DRAWS_PER_TASK), threads))
