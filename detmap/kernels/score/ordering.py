"""Order detections by falling score, keeping the order of ties."""

from detmap.kernels.compiling.machine import bits_of_double
from detmap.kernels.compiling.runtime import Doubles, Indexes, Integers, helper, inlined, kernel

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


@helper
def sort_by_score(rows: Indexes, scores: Doubles, spare: Indexes) -> None:
    """A stable merge sort that costs one pass if the rows are in order already."""
    rises = 0
    for place in range(1, len(rows)):
        rises += scores[rows[place]] > scores[rows[place - 1]]
    width = 1
    while rises and width < len(rows):
        for start in range(0, len(rows) - width, 2 * width):
            if scores[rows[start + width]] > scores[rows[start + width - 1]]:
                _merge(rows[start : start + 2 * width], width, scores, spare)
        width *= 2


@kernel
def count_classes(order: Indexes, label: Indexes, rank: Indexes, counts: Integers) -> None:
    for row in order:
        counts[label[row]] += rank[row] >= 0


@kernel
def deal_keys(
    order: Indexes, label: Indexes, rank: Indexes, scores: Doubles, places: Integers, keys: Integers, rows: Indexes
) -> None:
    """Deal the kept rows out to their classes, each with a key: its score's leading bits above its place."""
    place_mask = _place_mask(keys)
    for row in order:
        if rank[row] >= 0:
            place = places[label[row]]
            places[label[row]] = place + 1
            bits = bits_of_double(scores[row] + 0.0)  # adding zero makes -0.0 tie with 0.0
            rising = bits ^ ((bits >> 63) & _MAGNITUDE)
            keys[place] = (~rising & ~place_mask) | place
            rows[place] = row


@inlined
def _place_mask(keys: Integers) -> int:
    mask = 0
    while mask < len(keys):
        mask = 2 * mask + 1
    return mask


@kernel
def read_keys(keys: Integers, starts: Integers, scores: Doubles, rows: Indexes, ranked: Indexes) -> None:
    """Turn each class's sorted keys into rows. Scores that differ only past a key's bits are put right."""
    place_mask = _place_mask(keys)
    for group in range(len(starts) - 1):
        start, stop = starts[group], starts[group + 1]
        for place in range(start, stop):
            ranked[place] = rows[keys[place] & place_mask]
        sort_by_score(ranked[start:stop], scores, rows[start:stop])
