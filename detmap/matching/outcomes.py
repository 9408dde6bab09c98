"""What became of each detection and object. From here on, shapes play no part."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from detmap.base import memory
from detmap.base.threads import balanced_slices, even_slices, run_all, thread_count
from detmap.kernels.score import match
from detmap.kernels.score.ordering import count_classes, deal_keys, read_keys
from detmap.kernels.score.sweep import read_verdicts
from detmap.protocols.rules import Protocol


class Block(NamedTuple):
    """The thresholds and size ranges that share one word of lanes."""

    thresholds: range
    sizes: range
    fates: match.Fates

    def lane(self, threshold: int, size: int = 0) -> int:
        return self.sizes.index(size) * len(self.thresholds) + self.thresholds.index(threshold)


class Ranked(NamedTuple):
    """Class c has the detections rows[starts[c]:starts[c + 1]], best first. Dropped ones are left out."""

    rows: np.ndarray
    starts: np.ndarray


class Verdicts(NamedTuple):
    """Each detection's fate at one threshold, over all sizes."""

    hit: np.ndarray
    counts: np.ndarray  # as a true or a false positive


def lane_blocks(protocol: Protocol) -> list[tuple[range, range]]:
    """Cut the grid of thresholds and size ranges into parts that fit a word."""
    sizes, thresholds = range(len(protocol.sizes)), range(len(protocol.thresholds))
    width = match.MOST_LANES // min(len(sizes), match.MOST_RANGES)
    return [
        (thresholds[first : first + width], sizes[size : size + match.MOST_RANGES])
        for size in sizes[:: match.MOST_RANGES]
        for first in thresholds[::width]
    ]


@dataclass(frozen=True, kw_only=True)
class Outcomes:
    """All that accumulating needs. Images and classes are positions."""

    protocol: Protocol
    class_count: int
    image: np.ndarray  # of each detection
    label: np.ndarray
    scores: np.ndarray
    object_image: np.ndarray
    object_label: np.ndarray
    blocks: tuple[Block, ...]
    order: np.ndarray  # detections by image, then by falling score
    known_ranking: Ranked | None = None
    most_threads: int | None = None

    @property
    def threads(self) -> int:
        return thread_count(self.most_threads, len(self.order))

    @property
    def rank(self) -> np.ndarray:
        return self.blocks[0].fates.rank

    @property
    def object_counts(self) -> np.ndarray:
        """Whether each object has to be found."""
        return (self.blocks[0].fates.counted & 1).view(bool)

    @cached_property
    def ranked(self) -> Ranked:
        return self.known_ranking or _rank(self)

    def block(self, threshold: int, size: int = 0) -> Block:
        return next(block for block in self.blocks if threshold in block.thresholds and size in block.sizes)

    def verdicts(self, threshold: int) -> Verdicts:
        block = self.block(threshold)
        hit, counts = np.empty((2, len(self.rank)), bool)
        read_verdicts(block.fates.state, block.fates.lanes, block.lane(threshold), counts.view("u1"), hit.view("u1"))
        return Verdicts(hit, counts)


def _rank(outcomes: Outcomes) -> Ranked:
    """Deal detections out by class in image order, then sort each class's keys, for which numpy has vector code."""
    order, rank, threads = outcomes.order, outcomes.rank, outcomes.threads
    label, scores = outcomes.label, outcomes.scores
    parts = even_slices(len(order), threads)
    counts = np.zeros((len(parts), outcomes.class_count), np.int64)
    run_all(lambda part: count_classes(order[parts[part]], label, rank, counts[part]), range(len(parts)), threads)
    starts = np.concatenate([[0], counts.sum(axis=0).cumsum()])
    places = starts[:-1] + counts.cumsum(axis=0) - counts
    keys, tails, ranked = (memory.empty(starts[-1], dtype) for dtype in (np.int64, np.int64, np.int32))
    spare = np.empty(starts[-1], np.int32)  # hardly ever touched

    def deal(part: int) -> None:
        deal_keys(order[parts[part]], label, rank, scores, places[part].copy(), keys, tails)

    def sort(classes: slice) -> None:
        bounds = starts[classes.start : classes.stop + 1]
        for start, stop in pairwise(bounds.tolist()):
            if stop - start > 1:
                keys[start:stop].sort()
        read_keys(keys, bounds, scores, tails, ranked, spare)

    run_all(deal, range(len(parts)), threads)
    run_all(sort, balanced_slices(starts, threads), threads)
    return Ranked(ranked, starts)
