"""List the seated objects that some detections overlap enough.

Whether a pair is near, and whether it overlaps enough, cannot be predicted. So each step runs over many detections
without a branch: it writes every item, and moves on only past those that it keeps.
"""

from detmap.kernels.compiling.machine import trailing_zeros, wrapping_add
from detmap.kernels.compiling.runtime import Indexes, inlined
from detmap.kernels.overlap.box_overlap import (
    SLAB,
    Stripes,
    box_at,
    index_rows,
    nearby,
    overlap,
    past_distant_slabs,
    stored_box,
)
from detmap.kernels.score.match import FIRST, MOST_AT_ONCE, REGION, ROLE, STOP, Inputs, Rules, Scratch

_FOUND, _WORD, _BITS = range(3)  # columns of `Scratch.near`
OWN_CLASS = -1  # in place of the count of an image's objects


@inlined
def at_once(objects: int, scratch: Scratch) -> int:
    """How many detections' candidates are sure to fit."""
    return min((len(scratch.places) - 1) // max(objects, 1), MOST_AT_ONCE)


@inlined
def _list_near(
    rows: Indexes, among: int, stripes: Stripes, least: float, inputs: Inputs, rules: Rules, scratch: Scratch
) -> int:
    count = 0
    for row in rows:
        label = inputs.found.label[row]
        first, stop = (
            (int(scratch.classes[label, FIRST]), int(scratch.classes[label, STOP]))
            if among == OWN_CLASS
            else (0, among)
        )
        box = box_at(inputs.boxes, row, rules.pixels)
        places = index_rows(stripes, box, least)
        word, wanted = first >> 6, -1 << (first & 63)
        while True:
            is_last = word == stop >> 6
            if is_last:
                wanted &= ~(-1 << (stop & 63))
            bits = nearby(scratch.stripes, word, places) & wanted
            scratch.near[count, _FOUND], scratch.near[count, _WORD], scratch.near[count, _BITS] = row, word, bits
            count += bits != 0
            if is_last:
                break
            word, wanted = word + 1, -1
            if word % (SLAB // 64) == 0 and least > 0:
                word = past_distant_slabs(box, word, stop, scratch.slabs)
    return count


@inlined
def _spell_out(near: int, scratch: Scratch) -> int:
    """Make a pair of each bit."""
    count, entry, unvisited = 0, 0, -1
    while entry < near:
        bits = scratch.near[entry, _BITS] & unvisited
        scratch.found[count] = scratch.near[entry, _FOUND]
        scratch.places[count] = 64 * scratch.near[entry, _WORD] + trailing_zeros(bits)
        rest = bits & wrapping_add(bits, -1)
        count, entry, unvisited = count + 1, entry + (rest == 0), rest | -int(rest == 0)
    return count


@inlined
def box_candidates(
    rows: Indexes, among: int, stripes: Stripes, least: float, inputs: Inputs, rules: Rules, scratch: Scratch
) -> int:
    """List the pairs whose boxes overlap by `least`, in the order of `rows`. Returns their count.

    `among` is OWN_CLASS, or the count of all seated objects.
    """
    pairs = _spell_out(_list_near(rows, among, stripes, least, inputs, rules, scratch), scratch)
    for pair in range(pairs):
        box, place = box_at(inputs.boxes, scratch.found[pair], rules.pixels), scratch.places[pair]
        is_region = scratch.objects[place, ROLE] & REGION != 0
        scratch.overlaps[pair] = overlap(box, stored_box(scratch.boxes, place), rules.pixels, is_region)
    count = 0
    for pair in range(pairs):
        value = scratch.overlaps[pair]
        scratch.found[count], scratch.places[count], scratch.overlaps[count] = (
            scratch.found[pair],
            scratch.places[pair],
            value,
        )
        count += value >= least
    return count


@inlined
def candidates_of(
    rows: Indexes, among: int, stripes: Stripes, least: float, inputs: Inputs, rules: Rules, scratch: Scratch
) -> int:
    """As `box_candidates`, or from the listed pairs if there are any."""
    pairs, count = inputs.pairs, 0
    if len(pairs.starts) == 0:
        return box_candidates(rows, among, stripes, least, inputs, rules, scratch)
    for row in rows:
        for pair in range(pairs.starts[row], pairs.starts[row + 1]):
            scratch.found[count], scratch.places[count] = row, pairs.seats[pairs.objects[pair]]
            scratch.overlaps[count] = pairs.overlaps[pair]
            count += pairs.overlaps[pair] >= least
    return count
