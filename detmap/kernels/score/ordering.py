"""Order detections by falling score, keeping the order of ties."""

import numpy as np

from detmap.kernels.compiling.machine import bits_of_double
from detmap.kernels.compiling.runtime import Doubles, Indexes, Integers, Singles, helper, inlined, kernel

MOST_COUNTED = 512
_MAGNITUDE = (1 << 63) - 1


@inlined
def _merge(rows: Indexes, middle: int, scores: Doubles, spare: Indexes) -> None:
    for place in range(middle):
        spare[place] = rows[place]
    left, right = 0, middle
    while left < middle and right < len(rows):
        first, second = spare[left], rows[right]
        overtakes = scores[second] > scores[first]
        rows[left + right - middle] = second if overtakes else first
        left, right = left + 1 - overtakes, right + overtakes
    for place in range(left, middle):
        rows[place + right - middle] = spare[place]


@inlined
def _is_sorted(rows: Indexes, scores: Doubles) -> bool:
    last = np.inf
    for row in rows:
        if scores[row] > last:
            return False
        last = scores[row]
    return True


@helper
def sort_by_score(rows: Indexes, scores: Doubles, spare: Indexes) -> None:
    """A stable merge sort that costs one pass if the rows are in order already."""
    width = len(rows) if _is_sorted(rows, scores) else 1
    while width < len(rows):
        for start in range(0, len(rows) - width, 2 * width):
            if scores[rows[start + width]] > scores[rows[start + width - 1]]:
                _merge(rows[start : start + 2 * width], width, scores, spare)
        width *= 2


@helper
def sort_image(rows: Indexes, scores: Doubles, rough: Singles, ties: Indexes, spare: Indexes) -> None:
    """As `sort_by_score`. A few rows are placed by counting the higher scores, which takes no branch."""
    if _is_sorted(rows, scores):
        return
    if len(rows) <= MOST_COUNTED:
        for place in range(len(rows)):
            rough[place], spare[place], ties[place] = scores[rows[place]], rows[place], 0
        for place in range(len(rows)):
            own, higher = rough[place], np.int32(0)  # a count as narrow as the scores is summed four at a time
            for other in range(len(rows)):
                higher = np.int32(higher + (rough[other] > own))
            rows[higher + ties[higher]] = spare[place]
            ties[higher] += 1
    sort_by_score(rows, scores, spare)


@kernel
def count_classes(order: Indexes, label: Indexes, rank: Indexes, counts: Integers) -> None:
    for row in order:
        counts[label[row]] += rank[row] >= 0


@kernel
def deal_keys(
    order: Indexes, label: Indexes, rank: Indexes, scores: Doubles, places: Integers, keys: Integers, tails: Integers
) -> None:
    """Deal the kept rows out to their classes.

    A key is a score's leading bits above its place, and a tail is the other bits above its row.
    """
    place_mask = _place_mask(keys)
    for row in order:
        if rank[row] >= 0:
            place = places[label[row]]
            places[label[row]] = place + 1
            bits = bits_of_double(scores[row] + 0.0)  # adding zero makes -0.0 tie with 0.0
            falling = ~(bits ^ ((bits >> 63) & _MAGNITUDE))
            keys[place], tails[place] = (falling & ~place_mask) | place, (falling & place_mask) << 32 | row


@inlined
def _place_mask(keys: Integers) -> int:
    mask = 0
    while mask < len(keys):
        mask = 2 * mask + 1
    return mask


@kernel
def read_keys(
    keys: Integers, starts: Integers, scores: Doubles, tails: Integers, ranked: Indexes, spare: Indexes
) -> None:
    """Turn each class's sorted keys into rows. Scores that differ only in their tails are put right."""
    place_mask = _place_mask(keys)
    for group in range(len(starts) - 1):
        start, stop, last, is_sorted = starts[group], starts[group + 1], ~_MAGNITUDE, True
        for place in range(start, stop):
            tail = tails[keys[place] & place_mask]
            falling = (keys[place] & ~place_mask) | tail >> 32
            ranked[place], is_sorted, last = tail & 0xFFFFFFFF, is_sorted & (falling >= last), falling
        if not is_sorted:
            sort_by_score(ranked[start:stop], scores, spare[start:stop])
