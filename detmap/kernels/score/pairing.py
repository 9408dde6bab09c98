"""List the pairs of a detection and an object whose shapes may overlap enough, after the caps."""

from typing import NamedTuple

from detmap.kernels.compiling.runtime import (
    Doubles,
    Indexes,
    inlined,
    kernel,
)
from detmap.kernels.overlap.box_overlap import CONTINUOUS, Box, box_at, index_boxes, stored_box
from detmap.kernels.score.match import (
    FIRST,
    REGION,
    ROLE,
    ROW,
    STOP,
    Fates,
    Inputs,
    Rules,
    Scratch,
    admit,
    forget_image,
    list_candidates,
    load_objects,
    span,
)
from detmap.kernels.score.ordering import sort_by_score

_TOUCHING = 1e-300


class Pairing(NamedTuple):
    least: float  # the overlap that matters. At 0, every pair is listed
    across_classes: bool
    areas: Doubles  # of the shapes, which lie inside their boxes; empty if they set no bound
    object_areas: Doubles
    found: Indexes  # the pairs, as far as they fit
    objects: Indexes


@inlined
def _may_reach(box: Box, area: float, target: Box, target_area: float, is_region: bool, least: float) -> bool:
    """Two shapes share no more than the smaller of them, or than their boxes do."""
    width = min(box.right, target.right) - max(box.left, target.left)
    height = min(box.bottom, target.bottom) - max(box.top, target.top)
    shared = min(area, target_area, max(width, 0.0) * max(height, 0.0))
    return shared >= 0.999 * least * (area if is_region else area + target_area - shared)


@kernel
def list_pairs(
    inputs: Inputs, first: int, stop: int, rules: Rules, pairing: Pairing, fates: Fates, scratch: Scratch
) -> int:
    """For images first..stop. Returns how many pairs there are."""
    total, touching = 0, min(pairing.least, _TOUCHING)
    for image in range(first, stop):
        objects, _ = load_objects(inputs, image, rules, fates, scratch)
        stripes = index_boxes(scratch.boxes, objects, scratch.stripes)
        rows = inputs.found.order[span(inputs.found, image)]
        sort_by_score(rows, inputs.scores, scratch.spare)
        admit(inputs, rows, rules, fates, scratch.classes)
        for row in rows:
            label = inputs.found.label[row]
            own = (
                (0, objects)
                if pairing.across_classes
                else (int(scratch.classes[label, FIRST]), int(scratch.classes[label, STOP]))
            )
            if fates.rank[row] < 0 or own[1] == 0:
                continue
            box = box_at(inputs.boxes, row, CONTINUOUS)
            for place in scratch.candidates[
                : list_candidates(box, own[0], own[1], stripes, touching, CONTINUOUS, scratch)
            ]:
                target, is_region = scratch.objects[place, ROW], scratch.objects[place, ROLE] & REGION != 0
                if len(pairing.areas) == 0 or _may_reach(
                    box,
                    pairing.areas[row],
                    stored_box(scratch.boxes, place),
                    pairing.object_areas[target],
                    is_region,
                    pairing.least,
                ):
                    if total < len(pairing.found):
                        pairing.found[total], pairing.objects[total] = row, target
                    total += 1
        forget_image(inputs, image, scratch.classes)
    return total
