"""How well a sample of objects is found under many readings of the detections."""

from typing import NamedTuple

from detmap.kernels.compiling.runtime import (
    Bytes,
    DoubleCube,
    Doubles,
    DoubleTable,
    Indexes,
    Integers,
    IntegerTable,
    inlined,
    kernel,
)
from detmap.kernels.overlap.box_overlap import CONTINUOUS, Box, box_at, overlap
from detmap.kernels.score.match import HIT, MATCHED

LOOSE, TIGHT = 0.5, 0.75  # the two IoUs at which objects are counted
_PATIENCE = 24  # objects that a reading gets before it can be given up


class TrialRows(NamedTuple):
    """Image i has the rows starts[i]..starts[i + 1]."""

    starts: Integers
    label: Indexes
    boxes: DoubleTable


@inlined
def _best_overlap(target: Box, label: int, found: TrialRows, image: int) -> tuple[float, int]:
    """The highest IoU, and the first detection that finds the object. A negative label stands for any class."""
    highest, best = 0.0, -1
    for row in range(found.starts[image], found.starts[image + 1]):
        if label < 0 or found.label[row] == label:
            value = overlap(box_at(found.boxes, row, CONTINUOUS), target, CONTINUOUS, False)
            if value >= LOOSE > highest:
                best = row
            highest = max(highest, value)
    return highest, best


@inlined
def _placed(objects: TrialRows, row: int, placing: Doubles) -> Box:
    """An object where the detections have it: `placing` is the gain along each axis, and then the shift."""
    left, top = objects.boxes[row, 0] * placing[0] + placing[2], objects.boxes[row, 1] * placing[1] + placing[3]
    width, height = objects.boxes[row, 2] * placing[0], objects.boxes[row, 3] * placing[1]
    return Box(left, top, left + width, top + height, width * height)


@kernel
def try_placings(found: TrialRows, objects: TrialRows, placings: DoubleCube, merits: Doubles) -> None:
    """For each reading's placings by image, the sum of the found objects' IoUs. A hopeless one is cut short."""
    for reading in range(len(placings)):
        hits, merits[reading] = 0, 0.0
        for image in range(len(objects.starts) - 1):
            seen = objects.starts[image]
            if seen >= _PATIENCE and image >= 4 and 10 * hits < seen:
                break
            for row in range(seen, objects.starts[image + 1]):
                value, _ = _best_overlap(
                    _placed(objects, row, placings[reading, image]), objects.label[row], found, image
                )
                if value >= LOOSE:
                    hits += 1
                    merits[reading] += value


@kernel
def best_overlaps(
    found: TrialRows, objects: TrialRows, placing: DoubleTable, overlaps: Doubles, partners: Indexes
) -> None:
    """For each object under one reading, its highest IoU and the best-scored detection that finds it."""
    for image in range(len(objects.starts) - 1):
        for row in range(objects.starts[image], objects.starts[image + 1]):
            target = _placed(objects, row, placing[image])
            overlaps[row], partners[row] = _best_overlap(target, objects.label[row], found, image)


@kernel
def count_leading_hits(
    order: Indexes, starts: Integers, object_starts: Integers, state: Bytes, lanes: IntegerTable, lane: int
) -> tuple[int, int]:
    """In some 64 images that were matched already: the true positives among the leading detections, and the objects."""
    hits, objects = 0, 0
    for image in range(0, len(starts) - 1, len(starts) // 64 + 1):
        count = object_starts[image + 1] - object_starts[image]
        for row in order[starts[image] : min(starts[image + 1], starts[image] + 2 * count)]:
            if state[row] & MATCHED:
                hits += lanes[row, HIT] >> lane & 1
        objects += count
    return hits, objects
