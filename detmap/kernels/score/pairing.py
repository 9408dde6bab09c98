"""List the pairs of a detection and an object whose shapes may overlap enough, after the caps."""

from typing import NamedTuple

from detmap.kernels.compiling.runtime import (
    Doubles,
    Indexes,
    inlined,
    kernel,
)
from detmap.kernels.overlap.box_overlap import CONTINUOUS, box_at, index_boxes, stored_box
from detmap.kernels.score.candidates import OWN_CLASS, at_once, box_candidates
from detmap.kernels.score.match import (
    REGION,
    ROLE,
    ROW,
    Fates,
    Inputs,
    Rules,
    Scratch,
)
from detmap.kernels.score.seating import admit, forget_image, load_objects, span

_TOUCHING = 1e-300


class Pairing(NamedTuple):
    least: float  # the overlap that matters. At 0, every pair is listed
    across_classes: bool
    areas: Doubles  # of the shapes, which lie inside their boxes; empty if they set no bound
    object_areas: Doubles
    found: Indexes  # the pairs, as far as they fit
    objects: Indexes


@inlined
def _may_reach(row: int, place: int, inputs: Inputs, pairing: Pairing, scratch: Scratch) -> bool:
    """Two shapes share no more than the smaller of them, or than their boxes do."""
    if len(pairing.areas) == 0:
        return True
    box, target = box_at(inputs.boxes, row, CONTINUOUS), stored_box(scratch.boxes, place)
    area, target_area = pairing.areas[row], pairing.object_areas[scratch.objects[place, ROW]]
    is_region = scratch.objects[place, ROLE] & REGION != 0
    width = min(box.right, target.right) - max(box.left, target.left)
    height = min(box.bottom, target.bottom) - max(box.top, target.top)
    shared = min(area, target_area, max(width, 0.0) * max(height, 0.0))
    return shared >= 0.999 * pairing.least * (area if is_region else area + target_area - shared)


@kernel
def list_pairs(
    inputs: Inputs, first: int, stop: int, rules: Rules, pairing: Pairing, fates: Fates, scratch: Scratch
) -> int:
    """For images first..stop. Returns how many pairs there are."""
    total, touching = 0, min(pairing.least, _TOUCHING)
    for image in range(first, stop):
        objects, _ = load_objects(inputs, image, rules, fates, scratch)
        stripes = index_boxes(scratch.boxes, objects, scratch.stripes)
        rows, _ = admit(inputs, image, rules, fates, scratch)
        if pairing.across_classes:
            rows = inputs.found.order[span(inputs.found, image)]
        among, step = objects if pairing.across_classes else OWN_CLASS, at_once(objects, scratch)
        for start in range(0, len(rows), step):
            for pair in range(
                box_candidates(rows[start : start + step], among, stripes, touching, inputs, rules, scratch)
            ):
                row, place = scratch.found[pair], scratch.places[pair]
                if fates.rank[row] >= 0 and _may_reach(row, place, inputs, pairing, scratch):
                    if total < len(pairing.found):
                        pairing.found[total], pairing.objects[total] = row, scratch.objects[place, ROW]
                    total += 1
        forget_image(inputs, image, scratch.classes)
    return total
