"""Walk down the ranking at one IoU threshold."""

from typing import NamedTuple

from detmap.kernels.compiling.machine import prefetch
from detmap.kernels.compiling.runtime import (
    Bytes,
    DoubleCube,
    Doubles,
    Indexes,
    Integers,
    IntegerTable,
    inlined,
    kernel,
)
from detmap.kernels.score.match import ABSORBED, HIT, MATCHED
from detmap.kernels.score.precision import RankedLanes

_AHEAD = 32  # rows that are fetched before their turn


class Positives(NamedTuple):
    """True and false positives. Class c has starts[c]..starts[c + 1], best first."""

    starts: Integers
    rows: Indexes
    negated_scores: Doubles  # so that they rise
    hit: Bytes


@inlined
def _verdict(state: Bytes, lanes: IntegerTable, row: int, lane: int) -> tuple[int, int]:
    """Whether a detection counts in a lane over all sizes, and whether as a true positive."""
    counts, hit = state[row] & 1, 0
    if state[row] & MATCHED:
        hit = lanes[row, HIT] >> lane & 1
        counts = (counts | hit) & ~(lanes[row, ABSORBED] >> lane)
    return counts, hit


@kernel
def read_verdicts(state: Bytes, lanes: IntegerTable, lane: int, counts: Bytes, hit: Bytes) -> None:
    for row in range(len(state)):
        counts[row], hit[row] = _verdict(state, lanes, row, lane)


@kernel
def list_positives(ranking: RankedLanes, lane: int, positives: Positives) -> None:
    count = 0
    for label in range(len(ranking.starts) - 1):
        positives.starts[label] = count
        for place in range(ranking.starts[label], ranking.starts[label + 1]):
            row, later = ranking.ranked[place], ranking.ranked[min(place + _AHEAD, len(ranking.ranked) - 1)]
            prefetch(ranking.lanes, later if ranking.state[later] & MATCHED else 0)
            prefetch(ranking.scores, later)
            counts, hit = _verdict(ranking.state, ranking.lanes, row, lane)
            if counts:
                positives.rows[count], positives.hit[count] = row, hit
                positives.negated_scores[count] = -ranking.scores[row]
                count += 1
    positives.starts[len(ranking.starts) - 1] = count


@kernel
def trace_confidences(
    positives: Positives,
    image: Indexes,
    weights: Indexes,
    labels: Integers,
    objects: Integers,
    grid: Doubles,
    curves: DoubleCube,
) -> None:
    """Precision and recall of some classes at falling negated confidences, in straight lines between detections.

    Each positive counts as often as the weight of its image says.
    """
    for line in range(len(labels)):
        label = labels[line]
        place, stop, hits, kept, last = positives.starts[label], positives.starts[label + 1], 0, 0, 0.0
        for point in range(len(grid) - 1, -1, -1):
            while place < stop and (positives.negated_scores[place] <= grid[point] or weights[image[place]] == 0):
                weight = weights[image[place]]
                hits, kept = hits + weight * positives.hit[place], kept + weight
                last = positives.negated_scores[place] if weight else last
                place += 1
            precision, found = hits / kept if kept else 1.0 * (place < stop), 1.0 * hits
            if kept and place < stop:
                width, step = positives.negated_scores[place] - last, grid[point] - last
                precision += ((hits + positives.hit[place]) / (kept + 1) - precision) / width * step
                found += positives.hit[place] / width * step
            curves[0, line, point], curves[1, line, point] = precision, found / max(objects[label], 1)


@inlined
def _first_at_least(values: Doubles, low: int, wanted: float) -> int:
    """The first place after `low` whose value is at least `wanted`. It is usually close."""
    step = 1
    while low + step < len(values) and values[low + step] < wanted:
        low, step = low + step, 2 * step
    while step > 1:
        step >>= 1
        low += step * ((low + step < len(values)) & (values[min(low + step, len(values) - 1)] < wanted))
    return low + 1


@kernel
def add_f1_gains(positives: Positives, objects: Integers, candidates: Doubles, gains: Doubles) -> None:
    """Add to each candidate negated score how much half the sum of the classes' F1 has changed since the one before."""
    for label in range(len(objects)):
        if objects[label] == 0:
            continue
        first, stop = positives.starts[label], positives.starts[label + 1]
        candidate, hits, before = 0, 0, 0.0
        for place in range(first, stop + 1):
            if place == stop or positives.negated_scores[place] > candidates[candidate]:
                now = hits / (objects[label] + place - first)
                gains[candidate] += now - before
                if place == stop:
                    break
                before, candidate = now, _first_at_least(candidates, candidate, positives.negated_scores[place])
                if candidate == len(candidates):
                    break
            hits += positives.hit[place]
