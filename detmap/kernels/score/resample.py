"""Counts and AP with each image counted a given number of times, from the matches already made."""

from typing import NamedTuple

from detmap.kernels.compiling.runtime import (
    DoubleCube,
    Doubles,
    Indexes,
    IndexTable,
    Integers,
    IntegerTable,
    inlined,
    kernel,
)
from detmap.kernels.score.precision import Events, Sampling, average_precision, fill_needed, set_event, trace

# Columns of `Weighable.events`.
RUN_START, RUN_COUNTED, SEEN_IN_RUN, COUNTS, HIT, ABSORBED, ENDS_RUN = range(7)


class Weighable(NamedTuple):
    """The ranking in one size range. Each `*_starts` gives the classes' shares of the array beside it.

    A run is a stretch of rows with one image and one score. The copies of an image follow each other
    whole, so a run is repeated as a block.
    """

    row_starts: Integers
    row_image: Indexes  # of the rows that count if unmatched
    event_starts: Integers
    event_image: Indexes
    events: IntegerTable


@inlined
def _repeat_events(weighable: Weighable, label: int, weights: Indexes, before: Indexes, events: Events) -> int:
    table, count, first = weighable.events, 0, weighable.event_starts[label]
    for last in range(weighable.event_starts[label], weighable.event_starts[label + 1]):
        if table[last, ENDS_RUN]:
            seen = before[table[last, RUN_START] - weighable.row_starts[label]]
            for _ in range(weights[weighable.event_image[last]]):
                for event in range(first, last + 1):
                    counts, hit, absorbed = table[event, COUNTS], table[event, HIT], table[event, ABSORBED]
                    set_event(events, count, seen + table[event, SEEN_IN_RUN], counts, hit, absorbed)
                    count += 1
                seen += table[last, RUN_COUNTED]
            first = last + 1
    return count


@kernel
def add_weights(starts: Integers, image: Indexes, amounts: Integers, weights: IndexTable, totals: IntegerTable) -> None:
    """For each row of image weights, the weighted sum of each class's amounts."""
    for draw in range(len(weights)):
        for label in range(len(starts) - 1):
            total = 0
            for row in range(starts[label], starts[label + 1]):
                total += amounts[row] * weights[draw, image[row]]
            totals[draw, label] = total


@kernel
def resample_ap(
    weighable: Weighable,
    weights: IndexTable,
    class_objects: IntegerTable,
    sampling: Sampling,
    ap: DoubleCube,
    before: Indexes,
    events: Events,
    sampled: Doubles,
) -> None:
    """For each row of image weights, AP by threshold and class, wherever a class has objects."""
    for label in range(len(weighable.row_starts) - 1):
        for draw in range(len(weights)):
            weight, objects = weights[draw], class_objects[draw, label]
            if objects == 0:
                continue
            images = weighable.row_image[weighable.row_starts[label] : weighable.row_starts[label + 1]]
            seen = 0
            for place in range(len(images)):
                before[place] = seen
                seen += weight[images[place]]
            before[len(images)] = seen
            count = _repeat_events(weighable, label, weight, before, events)
            fill_needed(objects, sampling, events.needed)
            for threshold in range(ap.shape[1]):
                hits, moved = trace(count, threshold, sampling.epsilon, events)
                ap[draw, threshold, label] = average_precision(hits, seen + moved, objects, sampling, events, sampled)
