"""From ranked outcomes to interpolated precision and AP.

Precision peaks only at true positives. So a curve is known from its depths: for each k, how many
detections had counted when the k-th true positive came. Detections that matched nothing are the
same at every threshold and are counted once; the others are the events.
"""

from typing import NamedTuple

import numpy as np

from detmap.kernels.compiling.machine import prefetch, trailing_zeros
from detmap.kernels.compiling.runtime import (
    Bytes,
    DoubleCube,
    DoubleCubes,
    Doubles,
    Indexes,
    Integers,
    IntegerTable,
    inlined,
    kernel,
)
from detmap.kernels.score.match import ABSORBED, HIT, MOST_RANGES

# Loops first gather a word of yes-or-no bits and then visit the set ones. That has neither a branch
# to mispredict nor a store whose address waits for a load.
BATCH = 62


class RankedLanes(NamedTuple):
    """Class c has the rows ranked[starts[c]:starts[c + 1]], best first."""

    ranked: Indexes
    starts: Integers
    rank: Indexes
    state: Bytes
    lanes: IntegerTable
    scores: Doubles
    first_size: int  # where these lanes lie in the whole grid
    first_threshold: int
    thresholds: int


class Sampling(NamedTuple):
    recalls: Doubles  # where precision is read; empty for the whole area under the envelope
    weights: Doubles  # of each in AP
    beyond: bool  # read just past each recall, not at it
    sloped: bool  # past the last recall, fall in a line to zero at recall 1
    epsilon: float  # added to the denominator of precision


class Curves(NamedTuple):
    """In the tables, the first axis is the size range and the last the class."""

    objects: IntegerTable
    ap: DoubleCube  # by threshold
    hits: DoubleCubes  # by cap and threshold
    precision: Doubles  # a class's values, by threshold and then recall, lie `stride` apart from its `column`
    scores: Doubles  # likewise; empty if unwanted
    column: IntegerTable
    stride: Integers


class Matched(NamedTuple):
    """Working space for one class: its states in rank order, and the rows that matched in some lane."""

    state: Bytes
    seen: Indexes  # how many so far count if unmatched
    place: Indexes
    lanes: IntegerTable


class Events(NamedTuple):
    """Working space for one class in one size range."""

    row: Indexes
    seen: Indexes
    hit: Integers  # a bit for each threshold
    dropped: Integers  # thresholds at which a match stops a row from counting
    added: Integers  # and those at which it makes the row count
    depths: Indexes
    envelope: Doubles
    needed: Integers  # true positives needed for each recall


@inlined
def _gather(rows: Indexes, cap: int, ranking: RankedLanes, matched: Matched) -> int:
    count = 0
    for start in range(0, len(rows), BATCH):
        bits = 0
        for place in range(start, min(start + BATCH, len(rows))):
            state = ranking.state[rows[place]] if cap < 0 or ranking.rank[rows[place]] < cap else 0
            matched.state[place] = state
            bits |= state >> MOST_RANGES << (place - start)
        while bits:
            matched.place[count] = start + trailing_zeros(bits)
            count, bits = count + 1, bits & (bits - 1)
    for index in range(count):
        row = rows[matched.place[index]]
        prefetch(ranking.rank, row)  # for the counts under caps
        matched.lanes[index, HIT], matched.lanes[index, ABSORBED] = (
            ranking.lanes[row, HIT],
            ranking.lanes[row, ABSORBED],
        )
    return count


@inlined
def set_event(events: Events, event: int, seen: int, counts: int, hit: int, absorbed: int) -> None:
    """`counts` is 1 if the row would count unmatched, and is then part of `seen`."""
    events.seen[event], events.hit[event] = seen, hit
    events.dropped[event], events.added[event] = absorbed & -counts, hit & (counts - 1)


@inlined
def _list_events(
    rows: Indexes, count: int, size: int, thresholds: int, matched: Matched, events: Events
) -> tuple[int, int]:
    """List the rows whose match changes something in a size range. Returns how many, and the last `seen`."""
    seen = 0
    for place in range(len(rows)):
        seen += matched.state[place] >> size & 1
        matched.seen[place] = seen
    shift, mask, event = size * thresholds, (1 << thresholds) - 1, 0
    for start in range(0, count, BATCH):
        bits = 0
        for index in range(start, min(start + BATCH, count)):
            counts = matched.state[matched.place[index]] >> size & 1
            changed = matched.lanes[index, HIT] | (matched.lanes[index, ABSORBED] & -counts)
            bits |= int(changed >> shift & mask != 0) << (index - start)
        while bits:
            index = start + trailing_zeros(bits)
            place = matched.place[index]
            hit, absorbed = matched.lanes[index, HIT] >> shift & mask, matched.lanes[index, ABSORBED] >> shift & mask
            set_event(events, event, matched.seen[place], matched.state[place] >> size & 1, hit, absorbed)
            events.row[event] = rows[place]
            event, bits = event + 1, bits & (bits - 1)
    return event, seen


@inlined
def fill_needed(objects: int, sampling: Sampling, needed: Integers) -> None:
    for point in range(len(sampling.recalls)):
        recall = sampling.recalls[point]
        # The product is within rounding of the answer, which is the first of three neighbours to pass.
        hits = max(int(recall * objects) - 1, 0)
        for neighbour in (hits / objects, (hits + 1) / objects, (hits + 2) / objects):
            hits += (neighbour < recall) | (sampling.beyond & (neighbour == recall))
        needed[point] = hits


@inlined
def trace(count: int, threshold: int, epsilon: float, events: Events) -> tuple[int, int]:
    """Fill in one threshold's envelope. Returns its true positives and how far matches moved the count."""
    hits, moved = 0, 0
    for event in range(count):
        moved += (events.added[event] >> threshold & 1) - (events.dropped[event] >> threshold & 1)
        events.depths[hits] = events.seen[event] + moved
        hits += events.hit[event] >> threshold & 1
    for hit in range(hits):
        events.envelope[hit] = np.int32(hit + 1) / (events.depths[hit] + epsilon)
    highest = 0.0
    events.envelope[hits] = 0.0
    for hit in range(hits - 1, -1, -1):
        highest = max(highest, events.envelope[hit])
        events.envelope[hit] = highest
    return hits, moved


@inlined
def average_precision(
    hits: int, counted: int, objects: int, sampling: Sampling, events: Events, sampled: Doubles
) -> float:
    """AP from the envelope. The precision at each recall is left in `sampled`."""
    total = 0.0
    if len(sampling.recalls) == 0:
        for hit in range(hits):
            total += events.envelope[hit]
        return total / objects
    for point in range(len(sampling.recalls)):
        needed = events.needed[point]
        precision = events.envelope[min(max(needed - 1, 0), hits)]
        if sampling.sloped and needed > hits and 0 < hits < objects:
            precision = hits / counted * (1 - sampling.recalls[point]) / (1 - hits / objects)
        sampled[point] = precision
        total += sampling.weights[point] * precision
    return total


@inlined
def _fill_scores(
    rows: Indexes, count: int, threshold: int, ranking: RankedLanes, events: Events, column: Doubles
) -> None:
    """The score at which each recall is first reached. This overwrites the envelope."""
    hits = 0
    events.envelope[0] = ranking.scores[rows[0]] if len(rows) else 0.0
    for event in range(count):
        if events.hit[event] >> threshold & 1:
            hits += 1
            events.envelope[hits] = ranking.scores[events.row[event]]
    for point in range(len(column)):
        column[point] = events.envelope[events.needed[point]] if events.needed[point] <= hits else 0.0


@inlined
def _count_under_caps(
    count: int, caps: Integers, label: int, ranking: RankedLanes, events: Events, curves: Curves
) -> None:
    for event in range(count):
        rank, hit = ranking.rank[events.row[event]], events.hit[event]
        for cap in range(len(caps)):
            if rank < caps[cap]:
                for threshold in range(ranking.thresholds):
                    curves.hits[0, cap, ranking.first_threshold + threshold, label] += hit >> threshold & 1


class Share(NamedTuple):
    """The classes and size ranges that one call works on."""

    first: int
    stop: int
    first_size: int
    stop_size: int
    cap: int  # negative to take every ranked row
    smaller_caps: Integers  # for these, only hits over all sizes are counted


@kernel
def accumulate_classes(
    ranking: RankedLanes, part: Share, sampling: Sampling, curves: Curves, matched: Matched, events: Events
) -> None:
    """Fill in the curves wherever a class has objects. `curves.hits` starts as zeros, smaller caps first."""
    for label in range(part.first, part.stop):
        rows = ranking.ranked[ranking.starts[label] : ranking.starts[label + 1]]
        gathered = _gather(rows, part.cap, ranking, matched)
        for size in range(part.first_size, part.stop_size):
            objects = curves.objects[size, label]
            if objects == 0:
                continue
            count, seen = _list_events(rows, gathered, size - ranking.first_size, ranking.thresholds, matched, events)
            fill_needed(objects, sampling, events.needed)
            if size == 0:
                _count_under_caps(count, part.smaller_caps, label, ranking, events, curves)
            for threshold in range(ranking.thresholds):
                lane = ranking.first_threshold + threshold
                hits, moved = trace(count, threshold, sampling.epsilon, events)
                step = curves.stride[size]
                first = curves.column[size, label] + lane * len(sampling.recalls) * step
                places = slice(first, first + len(sampling.recalls) * step, step)
                ap = average_precision(hits, seen + moved, objects, sampling, events, curves.precision[places])
                curves.ap[size, lane, label], curves.hits[size, len(part.smaller_caps), lane, label] = ap, hits
                if len(curves.scores):
                    _fill_scores(rows, count, threshold, ranking, events, curves.scores[places])


@kernel
def count_objects(label: Indexes, counted: Bytes, objects: IntegerTable) -> None:
    """Add up the objects to be found, by size range and class."""
    for row in range(len(label)):
        for size in range(len(objects)):
            objects[size, label[row]] += counted[row] >> size & 1
