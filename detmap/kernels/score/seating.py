"""Lay one image out for matching: its objects by class, and its detections by score."""

from detmap.kernels.compiling.machine import DOUBLES, doubles_at_most, prefetch
from detmap.kernels.compiling.runtime import Doubles, Indexes, IndexTable, inlined
from detmap.kernels.flags import NOT_EXHAUSTIVE, VERIFIED
from detmap.kernels.overlap.box_overlap import box_at, measure_slabs, store_box
from detmap.kernels.score.match import (
    ABSENT,
    EXCUSED,
    FIRST,
    IGNORED,
    ROLE,
    ROW,
    SEEN,
    STOP,
    TAKEN,
    VERDICT,
    Fates,
    Grouped,
    Inputs,
    Rules,
    Scratch,
)
from detmap.kernels.score.ordering import sort_image


@inlined
def span(grouped: Grouped, image: int) -> slice:
    return slice(grouped.starts[image], grouped.starts[image + 1])


@inlined
def reached(limits: Doubles, value: float) -> int:
    """A bit for each limit that is at most `value`."""
    bits, at = doubles_at_most(limits, 0, value), DOUBLES
    while at < len(limits):
        bits, at = bits | doubles_at_most(limits, at, value) << at, at + DOUBLES
    return bits


@inlined
def _ranges_holding(area: float, rules: Rules) -> int:
    return reached(rules.least_areas, area) & reached(rules.negated_most_areas, -area)


@inlined
def lanes_of(ranges: int, rules: Rules) -> int:
    width, lanes = rules.threshold_count, 0
    for size in range(rules.range_count):
        lanes |= (ranges >> size & 1) * ((1 << width) - 1) << (size * width)
    return lanes


@inlined
def seat(place: int, row: int, role: int, counted: int, rules: Rules, scratch: Scratch) -> None:
    scratch.objects[place, ROW], scratch.objects[place, ROLE] = row, role
    scratch.objects[place, EXCUSED], scratch.objects[place, TAKEN] = lanes_of(~counted, rules), 0


@inlined
def load_objects(inputs: Inputs, image: int, rules: Rules, fates: Fates, scratch: Scratch) -> tuple[int, int]:
    """Lay an image's objects out by class. Returns their count and the most in one class."""
    rows, labels, classes = inputs.objects.order[span(inputs.objects, image)], inputs.objects.label, scratch.classes
    for row in rows:
        classes[labels[row], SEEN] += inputs.roles[row] & ABSENT == 0
    count, most = 0, 0
    for row in rows:
        label, role = labels[row], inputs.roles[row]
        fates.counted[row] = 0
        if role & ABSENT:
            continue
        if classes[label, SEEN]:
            classes[label, FIRST], classes[label, STOP], classes[label, VERDICT] = count, count, VERIFIED
            count, most = count + classes[label, SEEN], max(most, classes[label, SEEN])
            classes[label, SEEN] = 0
        place = classes[label, STOP]
        classes[label, STOP] += 1
        counted = 0 if role & IGNORED else _ranges_holding(inputs.object_areas[row], rules)
        fates.counted[row] = counted
        seat(place, row, role, counted, rules, scratch)
        if len(inputs.pairs.seats):
            inputs.pairs.seats[row] = place
        store_box(box_at(inputs.object_boxes, row, rules.pixels), scratch.boxes, place)
    measure_slabs(scratch.boxes, count, scratch.slabs)
    for row in inputs.listed.order[span(inputs.listed, image)]:
        classes[inputs.listed.label[row], VERDICT] |= inputs.verdicts[row]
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
        classes[inputs.found.label[row], SEEN] = 0


@inlined
def admit(inputs: Inputs, image: int, rules: Rules, fates: Fates, scratch: Scratch) -> tuple[Indexes, bool]:
    """Rank an image's detections and give each its state if unmatched.

    Returns those that are kept and whose class has objects here, best first; and whether a cap cut any.
    """
    rows, classes = inputs.found.order[span(inputs.found, image)], scratch.classes
    sort_image(rows, inputs.scores, scratch.rough_scores, scratch.hopeful, scratch.spare)
    order, ahead = inputs.found.order, inputs.found.starts[image + 1]  # the next image's rows may lie anywhere
    hopeful, capped, by_image = 0, False, rules.image_cap < rules.class_cap
    for position in range(len(rows)):
        row, later = rows[position], order[min(ahead + position, len(order) - 1)]
        prefetch(inputs.boxes, later)
        prefetch(inputs.scores, later)
        prefetch(inputs.found.label, later)
        label = inputs.found.label[row]
        rank, verdict = classes[label, SEEN], classes[label, VERDICT]
        area = inputs.areas[row] if len(inputs.areas) else inputs.boxes[row, 2] * inputs.boxes[row, 3]
        fates.rank[row], fates.state[row] = -1, 0
        if area < 0:
            continue
        classes[label, SEEN] = rank + 1
        if rank >= rules.class_cap or position >= rules.image_cap:
            capped = True
            continue
        if (rules.federated and verdict & VERIFIED == 0) or (rules.drop_empty and area == 0):
            continue
        fates.rank[row] = position if by_image else rank
        if verdict & NOT_EXHAUSTIVE == 0:
            fates.state[row] = _ranges_holding(area, rules)
        scratch.hopeful[hopeful] = row
        hopeful += classes[label, STOP] > 0
    return scratch.hopeful[:hopeful], capped
