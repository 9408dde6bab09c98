"""Interpolated precision, recall and AP for every class, threshold and size range."""

from typing import NamedTuple

import numpy as np

from detmap import memory
from detmap.kernels import accumulate as kernels
from detmap.matching import Block, Matches, largest_group
from detmap.protocols import Protocol
from detmap.threads import balanced_slices, run_all

_HUNDREDTHS = np.linspace(0, 1, 101)
_TRAPEZOID = np.concatenate([[0.005], np.full(99, 0.01), [0.005]])


def sampled_at(recalls: np.ndarray, epsilon: float = 2.0**-52) -> kernels.Sampling:
    """The mean of the envelope at these recalls. The epsilon is pycocotools'."""
    return kernels.Sampling(recalls, np.full(len(recalls), 1 / max(len(recalls), 1)), False, False, epsilon)


SAMPLINGS = {
    "101-point": sampled_at(_HUNDREDTHS),
    "11-point": sampled_at(np.arange(11) * 0.1, 0.0),
    "all-point": sampled_at(np.empty(0), 0.0),
    "trapezoid": kernels.Sampling(_HUNDREDTHS, _TRAPEZOID, True, False, 0.0),
    "sloped trapezoid": kernels.Sampling(_HUNDREDTHS, _TRAPEZOID, True, True, 0.0),
}


def sampling_of(protocol: Protocol) -> kernels.Sampling:
    return SAMPLINGS[protocol.interpolation] if protocol.recalls is None else sampled_at(np.array(protocol.recalls))


class Accumulated(NamedTuple):
    """The first axis is the size range and the last the class. A class without objects holds NaN."""

    objects: np.ndarray
    ap: np.ndarray  # [size, threshold, class]
    recall: np.ndarray  # [size, cap, threshold, class]
    precision: np.ndarray  # [size, threshold, recall, class]
    scores: np.ndarray  # like precision, or empty


def objects_by_class(matches: Matches) -> np.ndarray:
    """[size, class]: how many objects have to be found."""
    objects = np.zeros((len(matches.protocol.sizes), len(matches.scene.classes)), np.int64)
    for block in matches.blocks:
        if block.thresholds.start == 0:
            rows = objects[block.sizes.start : block.sizes.stop]
            kernels.count_objects(matches.scene.objects.label, block.outcome.counted, rows)
    return objects


def events_for(room: int, sampling: kernels.Sampling) -> kernels.Events:
    row, seen = memory.empty((2, room), np.int32)
    hit, dropped, added = memory.empty((3, room), np.int64)
    depths, needed = np.empty(kernels.BATCH, np.int32), np.empty(len(sampling.recalls), np.int64)
    return kernels.Events(row, seen, hit, dropped, added, depths, memory.empty(room + 1), needed)


def ranking_of(matches: Matches, block: Block) -> kernels.Ranking:
    place = block.sizes.start, block.thresholds.start, len(block.thresholds)
    return kernels.Ranking(*matches.ranked, *block.outcome[:3], matches.scene.found.scores, *place)


def _tasks(matches: Matches, points: int) -> list[tuple[Block, slice, range]]:
    """Share classes out among threads, and size ranges too if there are too few classes."""
    starts, threads = matches.ranked.starts, matches.threads
    # A class costs its rows, and its grid of precisions whether it has rows or not.
    parts = balanced_slices(starts + np.arange(len(starts)) * len(matches.protocol.thresholds) * points // 2, threads)
    return [
        (block, part, sizes)
        for block in matches.blocks
        for part in parts
        for sizes in ((block.sizes,) if len(parts) == threads else (block.sizes[:1], block.sizes[1:]))
        if sizes
    ]


def accumulate(matches: Matches, *, cap: int | None = None, with_scores: bool = False) -> Accumulated:
    """Precision at the largest cap and recall at every cap; or, given `cap`, both at that one.

    Recall at smaller caps is filled in over all sizes only, where the summary needs it.
    """
    protocol, ranked = matches.protocol, matches.ranked
    sampling = sampling_of(protocol)
    smaller_caps = np.array(protocol.caps[:-1] if cap is None else (), np.int64)
    objects = objects_by_class(matches)
    (sizes, classes), thresholds, points = objects.shape, len(protocol.thresholds), len(sampling.recalls)
    ap, precision = np.empty((sizes, thresholds, classes)), memory.empty((sizes, thresholds, points, classes))
    scores = memory.empty((sizes, thresholds, points * with_scores, classes))
    hits = np.zeros((sizes, len(smaller_caps) + 1, thresholds, classes))

    curves = kernels.Curves(objects, ap, hits, precision, scores)

    def run(task: tuple[Block, slice, range]) -> None:
        block, part, part_sizes = task
        room = largest_group(ranked.starts, part)
        seen, places = memory.empty((2, room), np.int32)
        matched = kernels.Matched(memory.empty(room, np.uint8), seen, places, memory.empty((room, 2), np.int64))
        work = kernels.Part(part.start, part.stop, part_sizes.start, part_sizes.stop, cap or -1, smaller_caps)
        kernels.accumulate_classes(
            ranking_of(matches, block), work, sampling, curves, matched, events_for(room, sampling)
        )

    run_all(run, _tasks(matches, points), matches.threads)
    for size, counts in enumerate(objects):
        if len(empty := np.flatnonzero(counts == 0)):
            for table in (ap, precision, scores, hits):
                table[size][..., empty] = np.nan
    hits[1:, :-1] = np.nan
    return Accumulated(objects, ap, hits / np.maximum(objects, 1)[:, None, None], precision, scores)


def full_arrays(matches: Matches, with_scores: bool = False) -> tuple[np.ndarray, ...]:
    """pycocotools' `precision`, `recall` and `scores` for the scored classes, with NaN for its -1."""
    caps = matches.protocol.caps or (None,)
    tables = [accumulate(matches, cap=cap, with_scores=with_scores) for cap in caps]
    scored = matches.scene.scored_classes

    def stacked(parts: tuple[np.ndarray, ...]) -> np.ndarray:
        whole = memory.empty((*parts[0].shape[1:-1], len(scored), len(parts[0]), len(parts)))
        for cap, part in enumerate(parts):
            whole[..., cap] = np.moveaxis(part if len(scored) == part.shape[-1] else part[..., scored], 0, -1)
        return whole

    by_cap = [(table.precision, table.recall[:, 0], table.scores) for table in tables]
    return tuple(map(stacked, zip(*by_cap, strict=True)))
