"""Match detections to objects in every lane at once.

A lane is one IoU threshold in one size range: bit `range * thresholds + threshold` of a word.
"""

from typing import NamedTuple

import numpy as np

from detmap.kernels.compiling.machine import trailing_zeros, wrapping_add
from detmap.kernels.compiling.runtime import (
    Bytes,
    Doubles,
    DoubleTable,
    Indexes,
    IndexTable,
    Integers,
    IntegerTable,
    inlined,
    kernel,
)
from detmap.kernels.flags import NOT_EXHAUSTIVE, VERIFIED
from detmap.kernels.overlap.box_overlap import (
    SLAB,
    Box,
    Stripes,
    box_at,
    index_boxes,
    index_rows,
    measure_slabs,
    nearby,
    overlap,
    past_distant_slabs,
    store_box,
    stored_box,
)
from detmap.kernels.score.ordering import sort_by_score

MOST_LANES, MOST_RANGES = 60, 6

# An object's role under a protocol.
IGNORED = 1  # need not be found, and what finds it does not count
REUSABLE = 2  # absorbs any number of detections
REGION = 4  # overlap is the share of the detection inside it, and it is tried after plain objects
ABSENT = 8  # takes no part

# A detection's state: a bit for each size range in which it counts if unmatched, and this one.
MATCHED = 1 << MOST_RANGES
HIT, ABSORBED = 0, 1  # columns of `lanes`


class Grouped(NamedTuple):
    """Image i has the rows order[starts[i]:starts[i + 1]]."""

    order: Indexes
    starts: Integers
    label: Indexes


class ListedPairs(NamedTuple):
    """Overlaps that were worked out beforehand: detection d has starts[d]..starts[d + 1]. Empty for boxes."""

    starts: Integers
    objects: Indexes
    overlaps: Doubles
    seats: Indexes  # working space: each object's place in the scratch


class Inputs(NamedTuple):
    objects: Grouped
    object_boxes: DoubleTable
    object_areas: Doubles
    roles: Bytes
    found: Grouped  # each image's part of its order gets sorted by score
    boxes: DoubleTable
    areas: Doubles  # empty for the boxes' own; negative for a detection that takes no part
    scores: Doubles
    listed: Grouped
    verdicts: Bytes
    pairs: ListedPairs


class Rules(NamedTuple):
    thresholds: Doubles
    ranges: DoubleTable
    pixels: int
    best_only: bool  # a detection has no second choice
    later_wins: bool  # among equal overlaps
    class_cap: int
    image_cap: int
    federated: bool  # a class is scored only in the images that verify it
    drop_empty: bool


class Fates(NamedTuple):
    rank: Indexes  # among the rows that share its cap; -1 where a detection is dropped
    state: Bytes
    lanes: IntegerTable  # set where MATCHED
    counted: Bytes  # for each object, a bit for each size range in which it must be found
    partner: IndexTable  # each detection's object in each lane; no rows if unwanted
    partner_overlap: DoubleTable


# Columns of `Scratch.classes`, all zero between images, and of `Scratch.objects`.
FIRST, STOP, _SEEN, _VERDICT = range(4)
ROW, ROLE, _EXCUSED, _TAKEN = range(4)


class Scratch(NamedTuple):
    classes: IndexTable
    objects: IntegerTable  # one image's, grouped by class
    boxes: DoubleTable
    stripes: IntegerTable
    slabs: DoubleTable
    candidates: Indexes
    overlaps: Doubles
    spare: Indexes


@inlined
def span(grouped: Grouped, image: int) -> slice:
    return slice(grouped.starts[image], grouped.starts[image + 1])


@inlined
def _ranges_holding(area: float, ranges: DoubleTable) -> int:
    inside = 0
    for size in range(len(ranges)):
        inside |= int((ranges[size, 0] <= area) & (area <= ranges[size, 1])) << size
    return inside


@inlined
def _lanes_of(ranges: int, rules: Rules) -> int:
    width, lanes = len(rules.thresholds), 0
    for size in range(len(rules.ranges)):
        lanes |= (ranges >> size & 1) * ((1 << width) - 1) << (size * width)
    return lanes


@inlined
def _lane_constants(rules: Rules) -> tuple[float, int]:
    """The lowest threshold, and the factor that copies one size range's lanes into all."""
    least, every_range = np.inf, 0
    for threshold in rules.thresholds:
        least = min(least, threshold)
    for size in range(len(rules.ranges)):
        every_range |= 1 << (size * len(rules.thresholds))
    return least, every_range


@inlined
def _seat(place: int, row: int, role: int, counted: int, rules: Rules, scratch: Scratch) -> None:
    scratch.objects[place, ROW], scratch.objects[place, ROLE] = row, role
    scratch.objects[place, _EXCUSED], scratch.objects[place, _TAKEN] = _lanes_of(~counted, rules), 0


@inlined
def load_objects(inputs: Inputs, image: int, rules: Rules, fates: Fates, scratch: Scratch) -> tuple[int, int]:
    """Lay an image's objects out by class. Returns their count and the most in one class."""
    rows, labels, classes = inputs.objects.order[span(inputs.objects, image)], inputs.objects.label, scratch.classes
    for row in rows:
        classes[labels[row], _SEEN] += inputs.roles[row] & ABSENT == 0
    count, most = 0, 0
    for row in rows:
        label, role = labels[row], inputs.roles[row]
        fates.counted[row] = 0
        if role & ABSENT:
            continue
        if classes[label, _SEEN]:
            classes[label, FIRST], classes[label, STOP], classes[label, _VERDICT] = count, count, VERIFIED
            count, most = count + classes[label, _SEEN], max(most, classes[label, _SEEN])
            classes[label, _SEEN] = 0
        place = classes[label, STOP]
        classes[label, STOP] += 1
        counted = 0 if role & IGNORED else _ranges_holding(inputs.object_areas[row], rules.ranges)
        fates.counted[row] = counted
        _seat(place, row, role, counted, rules, scratch)
        if len(inputs.pairs.seats):
            inputs.pairs.seats[row] = place
        store_box(box_at(inputs.object_boxes, row, rules.pixels), scratch.boxes, place)
    measure_slabs(scratch.boxes, count, scratch.slabs)
    for row in inputs.listed.order[span(inputs.listed, image)]:
        classes[inputs.listed.label[row], _VERDICT] |= inputs.verdicts[row]
    return count, most


@inlined
def _forget_classes(grouped: Grouped, image: int, classes: IndexTable) -> None:
    for row in grouped.order[span(grouped, image)]:
        for column in range(4):
            classes[grouped.label[row], column] = 0


@inlined
def forget_image(inputs: Inputs, image: int, classes: IndexTable) -> None:
    _forget_classes(inputs.objects, image, classes)
    _forget_classes(inputs.listed, image, classes)
    for row in inputs.found.order[span(inputs.found, image)]:
        classes[inputs.found.label[row], _SEEN] = 0


@inlined
def list_candidates(
    box: Box, first: int, stop: int, stripes: Stripes, least: float, pixels: int, scratch: Scratch
) -> int:
    """List the loaded objects first..stop that overlap `box` by `least`. Returns their count."""
    rows = index_rows(stripes, box, least)
    count, word = 0, first >> 6
    wanted = -1 << (first & 63)
    while True:
        is_last = word == stop >> 6
        if is_last:
            wanted &= ~(-1 << (stop & 63))
        near = nearby(scratch.stripes, word, rows) & wanted
        while near:
            place = 64 * word + trailing_zeros(near)
            near ^= 1 << (place & 63)
            is_region = scratch.objects[place, ROLE] & REGION != 0
            value = overlap(box, stored_box(scratch.boxes, place), pixels, is_region)
            if value >= least:
                scratch.candidates[count], scratch.overlaps[count] = place, value
                count += 1
        if is_last:
            return count
        word, wanted = word + 1, -1
        if word % (SLAB // 64) == 0 and least > 0:
            word = past_distant_slabs(box, word, stop, scratch.slabs)


@inlined
def candidates_of(
    row: int, first: int, stop: int, stripes: Stripes, least: float, inputs: Inputs, rules: Rules, scratch: Scratch
) -> int:
    """As `list_candidates`, from the detection's box or from its listed pairs."""
    pairs, count = inputs.pairs, 0
    if len(pairs.starts) == 0:
        return list_candidates(
            box_at(inputs.boxes, row, rules.pixels), first, stop, stripes, least, rules.pixels, scratch
        )
    for pair in range(pairs.starts[row], pairs.starts[row + 1]):
        if pairs.overlaps[pair] >= least:
            scratch.candidates[count], scratch.overlaps[count] = pairs.seats[pairs.objects[pair]], pairs.overlaps[pair]
            count += 1
    return count


@inlined
def _lanes_reached(value: float, every_range: int, rules: Rules) -> int:
    reached = 0
    for threshold in range(len(rules.thresholds)):
        reached |= int(value >= rules.thresholds[threshold]) << threshold
    return reached * every_range


@inlined
def _best_candidate(count: int, open_lanes: int, last_resort: bool, rules: Rules, scratch: Scratch) -> int:
    """The untried candidate of highest overlap that this pass may use, or -1."""
    best, highest = -1, -1.0
    for candidate in range(count):
        place, value = scratch.candidates[candidate], scratch.overlaps[candidate]
        if place < 0 or value < highest:
            continue
        if (
            value == highest
            and (scratch.objects[place, ROW] > scratch.objects[scratch.candidates[best], ROW]) != rules.later_wins
        ):
            continue
        if rules.best_only:
            usable = (scratch.objects[place, ROLE] & REGION != 0) == last_resort
        else:
            usable = _offered(place, last_resort, rules, scratch) & open_lanes != 0
        if usable:
            best, highest = candidate, value
    return best


@inlined
def _offered(place: int, last_resort: bool, rules: Rules, scratch: Scratch) -> int:
    """The lanes in which an object can be matched in this pass."""
    role, excused = scratch.objects[place, ROLE], scratch.objects[place, _EXCUSED]
    free = -1 if role & REUSABLE else ~scratch.objects[place, _TAKEN]
    if rules.best_only:
        return free
    late = -1 if role & REGION else excused
    return free & (late if last_resort else ~late)


@inlined
def _assign(row: int, score: float, count: int, every_range: int, rules: Rules, fates: Fates, scratch: Scratch) -> bool:
    """Settle every lane of one detection: objects that count first, then the last resorts."""
    open_lanes = _lanes_of(-1, rules)
    hit, absorbed = 0, 0
    for last_resort in (False, True):
        while True:
            best = _best_candidate(count, open_lanes, last_resort, rules, scratch)
            if best < 0:
                break
            place, value = scratch.candidates[best], scratch.overlaps[best]
            reached = _lanes_reached(value, every_range, rules)
            won = reached & open_lanes & _offered(place, last_resort, rules, scratch)
            # A group that counts is found once, by a positive score; it absorbs the rest.
            unrewarded = scratch.objects[place, _EXCUSED] | scratch.objects[place, _TAKEN]
            if scratch.objects[place, ROLE] & REGION and score <= 0:
                unrewarded = -1
            hit, absorbed = hit | (won & ~unrewarded), absorbed | (won & unrewarded)
            scratch.objects[place, _TAKEN] |= won
            open_lanes &= ~won
            while won and len(fates.partner):
                lane = trailing_zeros(won)
                fates.partner[row, lane], fates.partner_overlap[row, lane] = scratch.objects[place, ROW], value
                won &= won - 1
            if rules.best_only:
                break
            scratch.candidates[best] = ~place
        for candidate in range(count):
            scratch.candidates[candidate] = max(scratch.candidates[candidate], ~scratch.candidates[candidate])
    if hit | absorbed:
        fates.lanes[row, HIT], fates.lanes[row, ABSORBED] = hit, absorbed
    return hit | absorbed != 0


@inlined
def admit(inputs: Inputs, rows: Indexes, rules: Rules, fates: Fates, classes: IndexTable) -> bool:
    """Rank an image's detections and give each its state if unmatched. Returns whether a cap cut any."""
    capped, by_image = False, rules.image_cap < rules.class_cap
    for position in range(len(rows)):
        row = rows[position]
        label = inputs.found.label[row]
        rank, verdict = classes[label, _SEEN], classes[label, _VERDICT]
        area = inputs.areas[row] if len(inputs.areas) else inputs.boxes[row, 2] * inputs.boxes[row, 3]
        if area < 0:
            fates.rank[row], fates.state[row] = -1, 0
            continue
        classes[label, _SEEN] = rank + 1
        over_cap = (rank >= rules.class_cap) | (position >= rules.image_cap)
        dropped = over_cap | (rules.federated & (verdict & VERIFIED == 0)) | (rules.drop_empty & (area == 0))
        counts = ~dropped & (verdict & NOT_EXHAUSTIVE == 0)
        fates.rank[row] = (position if by_image else rank) | -int(dropped)
        fates.state[row] = _ranges_holding(area, rules.ranges) * counts
        capped |= over_cap
    return capped


@inlined
def _with_objects(rows: Indexes, labels: Indexes, fates: Fates, classes: IndexTable) -> int:
    """A bit for each of up to 64 detections: whether it is kept and its class has objects here."""
    bits = 0
    for position in range(len(rows)):
        row = rows[position]
        bits |= int((classes[labels[row], STOP] > 0) & (fates.rank[row] >= 0)) << position
    return bits


@kernel
def match_images(inputs: Inputs, first: int, stop: int, rules: Rules, fates: Fates, scratch: Scratch) -> int:
    """Match images first..stop. Returns how many hold more objects than a cap let their detections find."""
    least, every_range = _lane_constants(rules)
    crowded = 0
    for image in range(first, stop):
        objects, most = load_objects(inputs, image, rules, fates, scratch)
        stripes = index_boxes(scratch.boxes, objects, scratch.stripes)
        rows = inputs.found.order[span(inputs.found, image)]
        sort_by_score(rows, inputs.scores, scratch.spare)
        capped = admit(inputs, rows, rules, fates, scratch.classes)
        crowded += capped and (most > rules.class_cap or objects > rules.image_cap)
        for start in range(0, len(rows), 64):
            hopeful = _with_objects(rows[start : start + 64], inputs.found.label, fates, scratch.classes)
            while hopeful:
                row = rows[start + trailing_zeros(hopeful)]
                hopeful &= wrapping_add(hopeful, -1)
                label = inputs.found.label[row]
                own_first, own_stop = scratch.classes[label, FIRST], scratch.classes[label, STOP]
                count = candidates_of(row, own_first, own_stop, stripes, least, inputs, rules, scratch)
                if count and _assign(row, inputs.scores[row], count, every_range, rules, fates, scratch):
                    fates.state[row] |= MATCHED
        forget_image(inputs, image, scratch.classes)
    return crowded


@kernel
def match_overlaps(
    overlaps: DoubleTable, roles: Bytes, counted: Bytes, rules: Rules, fates: Fates, scratch: Scratch
) -> None:
    """Match one class of one image from overlaps worked out elsewhere: [detection by falling score, object]."""
    least, every_range = _lane_constants(rules)
    for place in range(len(roles)):
        _seat(place, place, roles[place], counted[place], rules, scratch)
    for row in range(len(overlaps)):
        count = 0
        for place in range(len(roles)):
            if overlaps[row, place] >= least:
                scratch.candidates[count], scratch.overlaps[count] = place, overlaps[row, place]
                count += 1
        if count and _assign(row, 1.0, count, every_range, rules, fates, scratch):
            fates.state[row] |= MATCHED
