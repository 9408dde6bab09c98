"""Counts and AP with each image counted any number of times. Weights are whole numbers by [draw, image position]."""

import numpy as np

from detmap.kernels.score import resample
from detmap.kernels.score.match import HIT, MATCHED
from detmap.matching.outcomes import Block, Outcomes
from detmap.metrics.accumulate import events_for, sampling_of


class ClassTally:
    """Rows that each add to their class's count. A row is there once for each time that it is listed."""

    def __init__(self, image: np.ndarray, label: np.ndarray, classes: int) -> None:
        pairs, amounts = np.unique(label.astype(np.int64) << 32 | image, return_counts=True)
        self.label, self.image, self.amounts = (pairs >> 32).astype(np.int32), pairs.astype(np.int32), amounts
        self.starts = self.label.searchsorted(np.arange(classes + 1))

    def weighted(self, weights: np.ndarray) -> np.ndarray:
        """[draw, class]."""
        totals = np.empty((len(weights), len(self.starts) - 1), np.int64)
        resample.add_weights(self.starts, self.image, self.amounts, weights, totals)
        return totals


def counted_objects(outcomes: Outcomes, size: int) -> np.ndarray:
    """The rows of the objects that have to be found in a size range."""
    block = outcomes.block(0, size)
    return np.flatnonzero(block.fates.counted >> block.sizes.index(size) & 1)


def hit_rows(outcomes: Outcomes, thresholds: range, size: int, cap: int) -> np.ndarray:
    """The true positives under a cap, listed once for each threshold at which they are."""
    rows, caps, found = outcomes.ranked.rows, outcomes.protocol.caps, []
    if caps[:-1] and caps[cap] < caps[-1]:
        rows = rows[outcomes.rank[rows] < caps[cap]]
    for block in outcomes.blocks:
        if size in block.sizes:
            matched = rows[block.fates.state[rows] >= MATCHED]
            lanes = block.fates.lanes[matched, HIT]
            found += [matched[lanes >> block.lane(at, size) & 1 == 1] for at in block.thresholds if at in thresholds]
    return np.concatenate(found)


def _weighable(outcomes: Outcomes, block: Block, size: int) -> resample.Weighable:
    fates, (rows, starts) = block.fates, outcomes.ranked
    state, image, scores = fates.state[rows], outcomes.image[rows], outcomes.scores[rows]
    counts = state >> block.sizes.index(size) & 1
    counted_before = np.concatenate([[0], counts.cumsum(dtype=np.int64)])
    starts_run = np.ones(len(rows) + 1, bool)
    starts_run[1:-1] = (image[1:] != image[:-1]) | (scores[1:] != scores[:-1])
    starts_run[starts] = True
    run_starts = np.flatnonzero(starts_run)

    places = np.flatnonzero(state >= MATCHED)
    lanes = fates.lanes[rows[places]] >> block.lane(block.thresholds[0], size) & ((1 << len(block.thresholds)) - 1)
    matters = (lanes[:, HIT] != 0) | (counts[places] == 1)
    places, lanes = places[matters], lanes[matters]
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
    return resample.Weighable(
        row_starts=counted_before[starts],
        row_image=image[counts == 1],
        event_starts=places.searchsorted(starts),
        event_image=image[places],
        events=events,
    )


class WeightedAP:
    """AP in one size range, from the matches already made."""

    def __init__(self, outcomes: Outcomes, size: int) -> None:
        self.sampling = sampling_of(outcomes.protocol)
        self.parts = [(block, _weighable(outcomes, block, size)) for block in outcomes.blocks if size in block.sizes]

    def weighted(self, weights: np.ndarray, objects: np.ndarray) -> np.ndarray:
        """[draw, threshold, class]. It is 0 where `objects`, by [draw, class], is."""
        parts = []
        for block, weighable in self.parts:
            ap = np.zeros((len(weights), len(block.thresholds), objects.shape[1]))
            rows, events = (
                int(np.diff(starts).max(initial=0)) for starts in (weighable.row_starts, weighable.event_starts)
            )
            scratch = np.empty(rows + 1, np.int32), events_for(events * int(weights.max(initial=0)), self.sampling)
            sampled = np.empty(len(self.sampling.recalls))
            resample.resample_ap(weighable, weights, objects, self.sampling, ap, *scratch, sampled)
            parts.append(ap)
        return np.concatenate(parts, axis=1)
