"""Interpolated precision, recall and AP for every class, threshold and size range."""

from typing import NamedTuple

import numpy as np

from detmap.base import memory
from detmap.base.threads import balanced_slices, run_all
from detmap.kernels.score import precision as kernels
from detmap.matching.arguments import largest_group
from detmap.matching.outcomes import Block, Outcomes
from detmap.protocols.rules import Protocol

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
    recall: np.ndarray  # [size, cap, threshold, class]; at the smaller caps only over all sizes
    precision: list[np.ndarray]  # for each size, [threshold, recall, class with objects]
    present: np.ndarray  # where `objects` has any


def objects_by_class(outcomes: Outcomes) -> np.ndarray:
    """[size, class]: how many objects have to be found."""
    objects = np.zeros((len(outcomes.protocol.sizes), outcomes.class_count), np.int64)
    for block in outcomes.blocks:
        if block.thresholds.start == 0:
            rows = objects[block.sizes.start : block.sizes.stop]
            kernels.count_objects(outcomes.object_label, block.fates.counted, rows)
    return objects


def events_for(room: int, sampling: kernels.Sampling) -> kernels.Events:
    row, seen, depths = memory.empty((3, room), np.int32)
    hit, dropped, added = memory.empty((3, room), np.int64)
    needed = np.empty(len(sampling.recalls), np.int64)
    return kernels.Events(row, seen, hit, dropped, added, depths, memory.empty(room + 1), needed)


def ranking_of(outcomes: Outcomes, block: Block) -> kernels.RankedLanes:
    place = block.sizes.start, block.thresholds.start, len(block.thresholds)
    return kernels.RankedLanes(*outcomes.ranked, *block.fates[:3], outcomes.scores, *place)


def _tasks(outcomes: Outcomes, points: int) -> list[tuple[Block, slice, range]]:
    """Share classes out among threads, and size ranges too if there are too few classes."""
    starts, threads = outcomes.ranked.starts, outcomes.threads
    # A class costs its rows, and its grid of precisions whether it has rows or not.
    parts = balanced_slices(starts + np.arange(len(starts)) * len(outcomes.protocol.thresholds) * points // 2, threads)
    return [
        (block, part, sizes)
        for block in outcomes.blocks
        for part in parts
        for sizes in ((block.sizes,) if len(parts) >= threads else (block.sizes[:1], block.sizes[1:]))
        if sizes
    ]


def _fill(
    outcomes: Outcomes, objects: np.ndarray, cap: int | None, *grids: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Write precisions into the grids of `Curves`, and return AP and recall. Without a cap, recall is at every cap."""
    protocol, starts, sampling = outcomes.protocol, outcomes.ranked.starts, sampling_of(outcomes.protocol)
    smaller_caps = np.array(protocol.caps[:-1] if cap is None else (), np.int64)
    (sizes, classes), thresholds = objects.shape, len(protocol.thresholds)
    ap, hits = (
        np.full((sizes, thresholds, classes), np.nan),
        np.zeros((sizes, len(smaller_caps) + 1, thresholds, classes)),
    )
    curves = kernels.Curves(objects, ap, hits, *grids)

    def run(task: tuple[Block, slice, range]) -> None:
        block, part, part_sizes = task
        room = largest_group(starts, part)
        seen, places = memory.empty((2, room), np.int32)
        matched = kernels.Matched(memory.empty(room, np.uint8), seen, places, memory.empty((room, 2), np.int64))
        work = kernels.Share(part.start, part.stop, part_sizes.start, part_sizes.stop, cap or -1, smaller_caps)
        kernels.accumulate_classes(
            ranking_of(outcomes, block), work, sampling, curves, matched, events_for(room, sampling)
        )

    run_all(run, _tasks(outcomes, len(sampling.recalls)), outcomes.threads)
    hits[1:, :-1] = np.nan
    return ap, hits / np.where(objects, objects, np.nan)[:, None, None]


def accumulate(outcomes: Outcomes) -> Accumulated:
    """Precision at the largest cap, and recall at every cap."""
    objects, grid = (
        objects_by_class(outcomes),
        (len(outcomes.protocol.thresholds), len(sampling_of(outcomes.protocol).recalls)),
    )
    present = objects > 0
    counts = present.sum(axis=1)
    ends = counts.cumsum() * grid[0] * grid[1]
    firsts, precision = ends - counts * grid[0] * grid[1], memory.empty(ends[-1])
    ap, recall = _fill(
        outcomes, objects, None, precision, np.empty(0), firsts[:, None] + present.cumsum(axis=1) - 1, counts
    )
    by_size = zip(firsts.tolist(), ends.tolist(), counts.tolist(), strict=True)
    return Accumulated(
        objects, ap, recall, [precision[first:end].reshape(*grid, count) for first, end, count in by_size], present
    )


def full_arrays(
    outcomes: Outcomes, scored: np.ndarray, with_scores: bool = False, undefined: float = np.nan
) -> tuple[np.ndarray, ...]:
    """pycocotools' `precision`, `recall` and `scores` for the scored classes. They are views, not in C order."""
    protocol, objects = outcomes.protocol, objects_by_class(outcomes)
    caps, points = protocol.caps or (None,), len(sampling_of(protocol).recalls)
    shape = len(caps), len(objects), len(protocol.thresholds)
    precision = memory.empty((*shape, points, len(scored)))
    scores = memory.empty((*shape, points if with_scores else 0, len(scored)))
    precision[:] = scores[:] = undefined
    column = np.zeros(objects.shape, np.int64)
    column[:, scored] = np.arange(len(objects))[:, None] * precision[0, 0].size + np.arange(len(scored))
    stride, recall = np.full(len(objects), len(scored)), np.empty((*shape, len(scored)))
    for place, cap in enumerate(caps):
        by_size = _fill(outcomes, objects, cap, precision[place].ravel(), scores[place].ravel(), column, stride)[1]
        recall[place] = by_size[:, 0][..., scored]
    recall[np.isnan(recall)] = undefined
    return precision.transpose(2, 3, 4, 1, 0), recall.transpose(2, 3, 1, 0), scores.transpose(2, 3, 4, 1, 0)
