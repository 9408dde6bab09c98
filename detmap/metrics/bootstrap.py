"""Draw images with replacement, and score each draw from the matches already made."""

from numbers import Integral

import numpy as np

from detmap.base.errors import InputError, shown
from detmap.base.threads import run_all, thread_count
from detmap.kernels.score import resample
from detmap.kernels.score.match import MATCHED
from detmap.matching.arguments import grouped
from detmap.matching.matches import Matches
from detmap.matching.outcomes import Block, Outcomes
from detmap.metrics.accumulate import events_for, sampling_of

MOST_RESAMPLES = 1_000_000
_DRAWS_PER_TASK = 20  # fixed, so that the draws do not depend on the thread count


def check_draws(resamples: int, seed: int, images: int) -> None:
    if not (isinstance(resamples, Integral) and 20 <= resamples <= MOST_RESAMPLES):
        raise InputError(f"resamples must be a whole number from 20 to {MOST_RESAMPLES:,}, not {shown(resamples)}.")
    if not (isinstance(seed, Integral) and seed >= 0):
        raise InputError(f"seed must be a whole number of 0 or more, not {shown(seed)}.")
    if images < 2:
        raise InputError("A confidence interval comes from drawing images, so it needs at least two.")


def _weighable(outcomes: Outcomes, block: Block) -> resample.Weighable:
    fates, (rows, starts) = block.fates, outcomes.ranked
    state, image, scores = fates.state[rows], outcomes.image[rows], outcomes.scores[rows]
    counts = state & 1
    counted_before = np.concatenate([[0], counts.cumsum(dtype=np.int64)])
    starts_run = np.ones(len(rows) + 1, bool)
    starts_run[1:-1] = (image[1:] != image[:-1]) | (scores[1:] != scores[:-1])
    starts_run[starts] = True
    run_starts = np.flatnonzero(starts_run)

    places = np.flatnonzero(state >= MATCHED)
    lanes = fates.lanes[rows[places]] & ((1 << len(block.thresholds)) - 1)
    run = run_starts.searchsorted(places, "right") - 1
    before_run = counted_before[run_starts[run]]
    events = np.column_stack(
        [
            before_run,
            counted_before[run_starts[run + 1]] - before_run,
            counted_before[places + 1] - before_run,
            counts[places],
            lanes,
            np.diff(run, append=-1) != 0,
        ]
    )
    objects = np.flatnonzero(outcomes.object_counts)
    order, object_starts = grouped(outcomes.object_label[objects], outcomes.class_count)
    return resample.Weighable(
        row_starts=counted_before[starts],
        row_image=image[counts == 1],
        event_starts=places.searchsorted(starts),
        event_image=image[places],
        events=events,
        object_starts=object_starts,
        object_image=outcomes.object_image[objects[order]],
    )


class Resampler:
    """mAP with each image counted any number of times."""

    def __init__(self, matches: Matches) -> None:
        self.matches, self.sampling = matches, sampling_of(matches.protocol)
        self.parts = [(block, _weighable(matches, block)) for block in matches.blocks if block.sizes.start == 0]

    def weighted(self, weights: np.ndarray) -> np.ndarray:
        """[draw, threshold], from whole-number weights by [draw, image position]."""
        columns = []
        for block, weighable in self.parts:
            means = np.zeros((len(weights), len(block.thresholds)))
            rows, events = (
                int(np.diff(starts).max(initial=0)) for starts in (weighable.row_starts, weighable.event_starts)
            )
            scratch = np.empty(rows + 1, np.int32), events_for(events * int(weights.max(initial=0)), self.sampling)
            resample.resample_ap(
                weighable, weights, self.sampling, means, *scratch, np.empty(len(self.sampling.recalls))
            )
            columns.append(means)
        return np.hstack(columns)

    def drawn(self, resamples: int, seed: int) -> np.ndarray:
        """[draw, threshold]. The same seed draws the same images for every result on one ground truth."""
        scene = self.matches.scene
        images = scene.scored_images
        check_draws(resamples, seed, len(images))

        def run(first: int) -> np.ndarray:
            random = np.random.default_rng([seed, first])
            weights = np.zeros((min(_DRAWS_PER_TASK, resamples - first), len(scene.truth.images)), np.int32)
            for row in weights:
                row[images] = np.bincount(random.integers(len(images), size=len(images)), minlength=len(images))
            return self.weighted(weights)

        threads = thread_count(self.matches.most_threads, resamples * len(scene.found.scores) // 50)
        return np.vstack(run_all(run, range(0, resamples, _DRAWS_PER_TASK), threads))
