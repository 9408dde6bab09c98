"""Match detections to objects in every lane at once."""

from typing import NamedTuple

import numpy as np

from detmap.kernels.compiling.machine import trailing_zeros
from detmap.kernels.compiling.runtime import Bytes, DoubleTable, inlined, kernel
from detmap.kernels.overlap.box_overlap import index_boxes
from detmap.kernels.score.candidates import OWN_CLASS, at_once, candidates_of
from detmap.kernels.score.match import (
    ABSORBED,
    EXCUSED,
    HIT,
    MATCHED,
    REGION,
    REUSABLE,
    ROLE,
    ROW,
    TAKEN,
    Fates,
    Inputs,
    Rules,
    Scratch,
)
from detmap.kernels.score.seating import admit, forget_image, lanes_of, load_objects, reached, seat


class Grid(NamedTuple):
    least: float  # of the thresholds
    every_range: int  # the factor that copies one size range's lanes into all
    every_lane: int


@inlined
def _grid(rules: Rules) -> Grid:
    least, every_range = np.inf, 0
    for threshold in rules.thresholds[: rules.threshold_count]:
        least = min(least, threshold)
    for size in range(rules.range_count):
        every_range |= 1 << (size * rules.threshold_count)
    return Grid(least, every_range, lanes_of(-1, rules))


@inlined
def _free(place: int, scratch: Scratch) -> int:
    return -1 if scratch.objects[place, ROLE] & REUSABLE else ~scratch.objects[place, TAKEN]


@inlined
def _offered(place: int, last_resort: bool, rules: Rules, scratch: Scratch) -> int:
    """The lanes in which an object can be matched in this pass."""
    if rules.best_only:
        return _free(place, scratch)
    late = -1 if scratch.objects[place, ROLE] & REGION else scratch.objects[place, EXCUSED]
    return _free(place, scratch) & (late if last_resort else ~late)


@inlined
def _least_open(open_lanes: int, grid: Grid, rules: Rules) -> float:
    """The overlap under which no open lane is reached."""
    least = np.inf
    for threshold in range(rules.threshold_count):
        least = min(least, rules.thresholds[threshold] if open_lanes >> threshold & grid.every_range else np.inf)
    return least


@inlined
def _best_candidate(
    first: int, stop: int, open_lanes: int, last_resort: bool, grid: Grid, rules: Rules, scratch: Scratch
) -> int:
    """The candidate of highest overlap that this pass may use, or -1."""
    best, highest = -1, grid.least if rules.best_only else _least_open(open_lanes, grid, rules)
    for pair in range(first, stop):
        place, value = scratch.places[pair], scratch.overlaps[pair]
        if value < highest:
            continue
        if (
            best >= 0
            and value == highest
            and (scratch.objects[place, ROW] > scratch.objects[scratch.places[best], ROW]) != rules.later_wins
        ):
            continue
        if rules.best_only:
            usable = (scratch.objects[place, ROLE] & REGION != 0) == last_resort
        else:
            lanes = reached(rules.thresholds, value) * grid.every_range
            usable = _offered(place, last_resort, rules, scratch) & open_lanes & lanes != 0
        if usable:
            best, highest = pair, value
    return best


@inlined
def _award(
    pair: int, offered: int, score: float, grid: Grid, rules: Rules, fates: Fates, scratch: Scratch
) -> tuple[int, int]:
    """Give a detection the offered lanes that its overlap reaches. Returns those that are hits, and the others."""
    row, place, value = scratch.found[pair], scratch.places[pair], scratch.overlaps[pair]
    won = reached(rules.thresholds, value) * grid.every_range & offered
    # A group that counts is found once, by a positive score; it absorbs the rest.
    unrewarded = scratch.objects[place, EXCUSED] | scratch.objects[place, TAKEN]
    if scratch.objects[place, ROLE] & REGION and score <= 0:
        unrewarded = -1
    scratch.objects[place, TAKEN] |= won
    unlisted = won if len(fates.partner) else 0
    while unlisted:
        lane = trailing_zeros(unlisted)
        fates.partner[row, lane], fates.partner_overlap[row, lane] = scratch.objects[place, ROW], value
        unlisted &= unlisted - 1
    return won & ~unrewarded, won & unrewarded


@inlined
def _choose(
    first: int, stop: int, score: float, grid: Grid, rules: Rules, fates: Fates, scratch: Scratch
) -> tuple[int, int]:
    """As `_award`, among several candidates: objects that count first, then the last resorts."""
    hit, absorbed = 0, 0
    for last_resort in (False, True):
        while True:
            open_lanes = grid.every_lane & ~(hit | absorbed)
            best = _best_candidate(first, stop, open_lanes, last_resort, grid, rules, scratch) if open_lanes else -1
            if best < 0:
                break
            offered = open_lanes & _offered(scratch.places[best], last_resort, rules, scratch)
            rewarded, unrewarded = _award(best, offered, score, grid, rules, fates, scratch)
            hit, absorbed = hit | rewarded, absorbed | unrewarded
            if rules.best_only:
                break
    return hit, absorbed


@inlined
def _assign(first: int, stop: int, score: float, grid: Grid, rules: Rules, fates: Fates, scratch: Scratch) -> None:
    """Settle every lane of the detection whose candidates are first..stop."""
    if stop == first + 1:
        hit, absorbed = _award(first, _free(scratch.places[first], scratch), score, grid, rules, fates, scratch)
    else:
        hit, absorbed = _choose(first, stop, score, grid, rules, fates, scratch)
    row = scratch.found[first]
    fates.lanes[row, HIT], fates.lanes[row, ABSORBED] = hit, absorbed
    fates.state[row] |= MATCHED * (hit | absorbed != 0)


@kernel
def match_images(inputs: Inputs, first: int, stop: int, rules: Rules, fates: Fates, scratch: Scratch) -> int:
    """Match images first..stop. Returns how many hold more objects than a cap let their detections find."""
    grid, crowded = _grid(rules), 0
    for image in range(first, stop):
        objects, most = load_objects(inputs, image, rules, fates, scratch)
        stripes = index_boxes(scratch.boxes, objects, scratch.stripes)
        hopeful, capped = admit(inputs, image, rules, fates, scratch)
        crowded += capped and (most > rules.class_cap or objects > rules.image_cap)
        step = at_once(objects, scratch)
        for start in range(0, len(hopeful), step):
            count = candidates_of(hopeful[start : start + step], OWN_CLASS, stripes, grid.least, inputs, rules, scratch)
            scratch.found[count], own_first = -1, 0
            for pair in range(count):
                if scratch.found[pair + 1] != scratch.found[pair]:
                    _assign(own_first, pair + 1, inputs.scores[scratch.found[pair]], grid, rules, fates, scratch)
                    own_first = pair + 1
        forget_image(inputs, image, scratch.classes)
    return crowded


@kernel
def match_overlaps(
    overlaps: DoubleTable, roles: Bytes, counted: Bytes, rules: Rules, fates: Fates, scratch: Scratch
) -> None:
    """Match one class of one image from overlaps worked out elsewhere: [detection by falling score, object]."""
    grid = _grid(rules)
    for place in range(len(roles)):
        seat(place, place, roles[place], counted[place], rules, scratch)
    for row in range(len(overlaps)):
        count = 0
        for place in range(len(roles)):
            scratch.found[count], scratch.places[count], scratch.overlaps[count] = row, place, overlaps[row, place]
            count += overlaps[row, place] >= grid.least
        if count:
            _assign(0, count, 1.0, grid, rules, fates, scratch)
