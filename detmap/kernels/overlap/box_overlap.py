"""How much two boxes overlap, and which boxes of an image can overlap a given one enough."""

from typing import NamedTuple

import numpy as np

from detmap.kernels.compiling.runtime import Bytes, Doubles, DoubleTable, IntegerTable, inlined, kernel

CONTINUOUS, WHOLE_PIXELS, SINGLE_PRECISION = range(3)
MOST_STRIPES = 64
SLAB = 2048  # boxes that share one horizontal extent; a multiple of 64


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float
    area: float


@inlined
def _single(value: float) -> float:
    """Round to float32. One float32 operation equals the double one rounded like this."""
    return np.float64(np.float32(value))


@inlined
def box_at(boxes: DoubleTable, row: int, pixels: int) -> Box:
    left, top, width, height = boxes[row, 0], boxes[row, 1], boxes[row, 2], boxes[row, 3]
    if pixels == SINGLE_PRECISION:
        left, top, right, bottom = _single(left), _single(top), _single(left + width), _single(top + height)
        return Box(left, top, right, bottom, _single(_single(right - left) * _single(bottom - top)))
    if pixels == WHOLE_PIXELS:
        width, height = width + 1, height + 1
    return Box(left, top, left + width, top + height, width * height)


@inlined
def store_box(box: Box, table: DoubleTable, row: int) -> None:
    table[row, 0], table[row, 1], table[row, 2], table[row, 3], table[row, 4] = box


@inlined
def stored_box(table: DoubleTable, row: int) -> Box:
    return Box(table[row, 0], table[row, 1], table[row, 2], table[row, 3], table[row, 4])


@inlined
def overlap(found: Box, target: Box, pixels: int, is_region: bool) -> float:
    """IoU, or for a region the share of `found` inside it. The order of operations is each reference's own."""
    width = max(min(found.right, target.right) - max(found.left, target.left), 0.0)
    height = max(min(found.bottom, target.bottom) - max(found.top, target.top), 0.0)
    if pixels == SINGLE_PRECISION:
        shared = _single(_single(width) * _single(height))
        union = _single(_single(_single(target.area + found.area) - shared) + _single(1e-7))
        return _single(shared / (found.area if is_region and shared > 0 else union))
    shared = width * height
    return shared / (found.area if is_region else found.area + target.area - shared) if shared > 0 else 0.0


@kernel
def overlap_matrix(found: DoubleTable, targets: DoubleTable, is_region: Bytes, overlaps: DoubleTable) -> None:
    for row in range(len(found)):
        box = box_at(found, row, CONTINUOUS)
        for column in range(len(targets)):
            target = box_at(targets, column, CONTINUOUS)
            overlaps[row, column] = overlap(box, target, CONTINUOUS, is_region[column] != 0)


@kernel
def paired_overlaps(found: DoubleTable, targets: DoubleTable, is_region: Bytes, overlaps: Doubles) -> None:
    for row in range(len(found)):
        box, target = box_at(found, row, CONTINUOUS), box_at(targets, row, CONTINUOUS)
        overlaps[row] = overlap(box, target, CONTINUOUS, is_region[row] != 0)


class Stripes(NamedTuple):
    """Equal stripes along each axis, over the extent of an image's objects."""

    left: float
    top: float
    per_x: float
    per_y: float
    last: float


@inlined
def _stripe_rows(stripes: Stripes, left: float, top: float, right: float, bottom: float) -> tuple[int, int, int, int]:
    """The rows of the index that hold four edges. Each never falls as its edge rises."""
    return (
        4 * int(min(max((left - stripes.left) * stripes.per_x, 0.0), stripes.last)),
        4 * int(min(max((top - stripes.top) * stripes.per_y, 0.0), stripes.last)) + 1,
        4 * int(min(max((right - stripes.left) * stripes.per_x, 0.0), stripes.last)) + 2,
        4 * int(min(max((bottom - stripes.top) * stripes.per_y, 0.0), stripes.last)) + 3,
    )


@inlined
def index_boxes(table: DoubleTable, count: int, index: IntegerTable) -> Stripes:
    """Index the first `count` stored boxes, a bit each and 64 to a row of `index`.

    For each stripe and axis, one word holds the boxes that start in it or before, and one those that
    end in it or after.
    """
    left, top, right, bottom = np.inf, np.inf, -np.inf, -np.inf
    for place in range(count):
        box = stored_box(table, place)
        left, top, right, bottom = (
            min(left, box.left),
            min(top, box.top),
            max(right, box.right),
            max(bottom, box.bottom),
        )
    if count == 0:
        left, top = 0.0, 0.0
    total = min(MOST_STRIPES, 8 + 2 * count)
    stripes = Stripes(left, top, total / max(right - left, 1e-9), total / max(bottom - top, 1e-9), total - 1.0)
    for word in range(count // 64 + 1):
        sets = index[word]
        for row in range(4 * total):
            sets[row] = 0
        for place in range(64 * word, min(64 * word + 64, count)):
            box = stored_box(table, place)
            for row in _stripe_rows(stripes, box.left, box.top, box.right, box.bottom):
                sets[row] |= 1 << (place & 63)
        starts_x, starts_y, ends_x, ends_y = 0, 0, 0, 0
        for stripe in range(total):
            rising, falling = 4 * stripe, 4 * (total - 1 - stripe)
            starts_x, starts_y = starts_x | sets[rising], starts_y | sets[rising + 1]
            ends_x, ends_y = ends_x | sets[falling + 2], ends_y | sets[falling + 3]
            sets[rising], sets[rising + 1], sets[falling + 2], sets[falling + 3] = starts_x, starts_y, ends_x, ends_y
    return stripes


@inlined
def index_rows(stripes: Stripes, found: Box, least_overlap: float) -> tuple[int, int, int, int]:
    """Where the index lists the boxes that may overlap `found` by `least_overlap`.

    Such a box shares at least that part of `found`'s width and of its height.
    """
    if least_overlap <= 0:
        return _stripe_rows(stripes, np.inf, np.inf, -np.inf, -np.inf)
    part = 0.99 * least_overlap  # room for rounding
    width, height = part * (found.right - found.left), part * (found.bottom - found.top)
    return _stripe_rows(stripes, found.right - width, found.bottom - height, found.left + width, found.top + height)


@inlined
def nearby(index: IntegerTable, word: int, rows: tuple[int, int, int, int]) -> int:
    return index[word, rows[0]] & index[word, rows[1]] & index[word, rows[2]] & index[word, rows[3]]


@inlined
def measure_slabs(table: DoubleTable, count: int, slabs: DoubleTable) -> None:
    """The least left and greatest right edge of each run of stored boxes. Sorted by left edge, runs are narrow."""
    for slab in range(count // SLAB):
        left, right = np.inf, -np.inf
        for place in range(slab * SLAB, (slab + 1) * SLAB):
            left, right = min(left, stored_box(table, place).left), max(right, stored_box(table, place).right)
        slabs[slab, 0], slabs[slab, 1] = left, right


@inlined
def past_distant_slabs(found: Box, word: int, stop: int, slabs: DoubleTable) -> int:
    """From the first word of a slab, the next word that may hold a box near `found`. It stays before place `stop`."""
    slab = word // (SLAB // 64)
    while slab < stop // SLAB and (slabs[slab, 0] > found.right or slabs[slab, 1] < found.left):
        slab += 1
    return slab * (SLAB // 64)
