"""Say why each false positive is one, by TIDE's tests."""

from typing import NamedTuple

from detmap.kernels.compiling.runtime import Bytes, Indexes, inlined, kernel
from detmap.kernels.overlap.box_overlap import index_boxes
from detmap.kernels.score.candidates import candidates_of
from detmap.kernels.score.match import (
    FIRST,
    ROW,
    STOP,
    Fates,
    Inputs,
    Rules,
    Scratch,
)
from detmap.kernels.score.seating import forget_image, load_objects, span

CLASS, LOCATION, BOTH, DUPLICATE, BACKGROUND = range(5)


class Blame(NamedTuple):
    is_false: Bytes
    background: float  # the IoU up to which a box is on nothing
    object_found: Bytes
    kind: Bytes  # set for each false positive
    target: Indexes  # the object that a class or location error was after
    claimant: Indexes  # for each unfound object, the best of those errors; starts as -1


@inlined
def _diagnose(count: int, label: int, least: float, blame: Blame, fates: Fates, scratch: Scratch) -> tuple[int, int]:
    own, other, taken, own_object, other_object = -1.0, -1.0, -1.0, -1, -1
    for candidate in range(count):
        place, value = scratch.places[candidate], scratch.overlaps[candidate]
        row = scratch.objects[place, ROW]
        if not fates.counted[row] & 1:
            continue
        if scratch.classes[label, FIRST] <= place < scratch.classes[label, STOP]:
            if value > own or (value == own and row < own_object):
                own, own_object = value, row
            if blame.object_found[row]:
                taken = max(taken, value)
        elif value > other or (value == other and row < other_object):
            other, other_object = value, row
    if blame.background <= own <= least:
        return LOCATION, own_object
    if other >= least:
        return CLASS, other_object
    if taken >= least:
        return DUPLICATE, -1
    return BACKGROUND if max(own, other) <= blame.background else BOTH, -1


@kernel
def blame_images(
    inputs: Inputs, first: int, stop: int, rules: Rules, blame: Blame, fates: Fates, scratch: Scratch
) -> None:
    """`inputs.found` is in the order that matching left it in, and `rules` has one threshold."""
    for image in range(first, stop):
        objects, _ = load_objects(inputs, image, rules, fates, scratch)
        stripes = index_boxes(scratch.boxes, objects, scratch.stripes)
        rows = inputs.found.order[span(inputs.found, image)]
        for position, row in enumerate(rows):
            if blame.is_false[row]:
                count = candidates_of(
                    rows[position : position + 1], objects, stripes, blame.background, inputs, rules, scratch
                )
                kind, target = _diagnose(count, inputs.found.label[row], rules.thresholds[0], blame, fates, scratch)
                blame.kind[row], blame.target[row] = kind, target
                if target >= 0 and not blame.object_found[target] and blame.claimant[target] < 0:
                    blame.claimant[target] = row
        forget_image(inputs, image, scratch.classes)
