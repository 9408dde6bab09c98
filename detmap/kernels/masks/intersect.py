"""How much pairs of masks overlap, whole or along their boundaries."""

from typing import NamedTuple

from detmap.kernels.compiling.runtime import (
    Bytes,
    Doubles,
    Indexes,
    Integers,
    IntegerTable,
    helper,
    inlined,
    kernel,
)
from detmap.kernels.masks.strings import HEIGHT, MaskColumn, area_of, decode, toggle

# Shrunk by 2% of the diagonal, a column has at most 26 runs left.
BAND_EDGES_PER_COLUMN = 64
_START, _COUNT, _AREA, _FILLING = range(4)


class MaskPairs(NamedTuple):
    """A detection's pairs follow each other."""

    found: Indexes
    objects: Indexes
    is_region: Bytes
    bands: Integers  # the width of each pair's boundary; empty for whole masks
    overlaps: Doubles


class PairSpace(NamedTuple):
    """The first four each have room for any one mask's edges."""

    own: Indexes
    whole: Indexes
    core: Indexes
    spare: Indexes
    pool: Indexes  # of objects' edges, emptied when it is full
    pooled: IntegerTable  # where each object lies in it. It starts as zeros


@inlined
def _shared_area(first: Indexes, second: Indexes) -> int:
    one, other, shared = 0, 0, 0
    while one < len(first) and other < len(second):
        end, other_end = first[one + 1], second[other + 1]
        shared += max(min(end, other_end) - max(first[one], second[other]), 0)
        if end <= other_end:
            one += 2
            if one == len(first):  # this keeps the choice a branch, which is quicker: the two mostly take turns
                break
        else:
            other += 2
    return shared


@inlined
def _shrunk_in_columns(edges: Indexes, height: int, band: int, shrunk: Indexes) -> int:
    count, column_end = 0, 0
    for edge in range(0, len(edges), 2):
        start, stop = int(edges[edge]), int(edges[edge + 1])
        while start < stop:
            column_end += height if start >= column_end else 0
            if start >= column_end:
                column_end = (start // height + 1) * height
            end = min(stop, column_end)
            shrunk[count], shrunk[count + 1] = start + band, end - band
            count, start = count + 2 * (end - start > 2 * band), end
    return count


@inlined
def _also_after(edges: Indexes, count: int, shift: int, kept: Indexes) -> int:
    """The positions that are set, and are so `shift` further on too."""
    one, other, total = 0, 0, 0
    while one < count and other < count:
        end, other_end = int(edges[one + 1]), edges[other + 1] - shift
        start, stop = max(edges[one], edges[other] - shift), min(end, other_end)
        kept[total], kept[total + 1] = start, stop
        total += 2 * (start < stop)
        if end <= other_end:
            one += 2
            if one == count:
                break
        else:
            other += 2
    return total


@helper
def _band_of(masks: MaskColumn, row: int, band: int, space: PairSpace, edges: Indexes) -> int:
    """The mask less its core: the pixels whose square of side 2 * band + 1 lies wholly in it."""
    height, whole, core, spare = masks.details[row, HEIGHT], space.whole, space.core, space.spare
    count = decode(masks, row, whole)
    core_count, columns = _shrunk_in_columns(whole[:count], height, band, core), 1
    while columns < 2 * band + 1 and core_count:
        step = min(columns, 2 * band + 1 - columns)
        core_count, columns = _also_after(core, core_count, step * height, spare), columns + step
        core, spare = spare, core
    total, inner = 0, 0
    for outer in range(count):
        while inner < core_count and core[inner] + band * height < whole[outer]:
            total, inner = toggle(edges, total, core[inner] + band * height), inner + 1
        total = toggle(edges, total, whole[outer])
    return total


@inlined
def _prepare(masks: MaskColumn, row: int, band: int, space: PairSpace, edges: Indexes) -> tuple[int, int]:
    """The count of the edges of a mask or its band, and their area."""
    if band == 0:
        return decode(masks, row, edges), int(masks.areas[row])
    count = _band_of(masks, row, band, space, edges)
    return count, area_of(edges, count)


@kernel
def mask_overlaps(found: MaskColumn, objects: MaskColumn, pairs: MaskPairs, space: PairSpace) -> None:
    """IoU, or for a region the share of the detection inside it."""
    count, area, used, filling, pooled = 0, 0, 0, 1, space.pooled
    for pair in range(len(pairs.found)):
        row, target, band = pairs.found[pair], pairs.objects[pair], pairs.bands[pair] if len(pairs.bands) else 0
        if pair == 0 or row != pairs.found[pair - 1]:
            count, area = _prepare(found, row, band, space, space.own)
        if pooled[target, _FILLING] != filling:
            if used + len(space.own) > len(space.pool):
                used, filling = 0, filling + 1
            pooled[target, _COUNT], pooled[target, _AREA] = _prepare(objects, target, band, space, space.pool[used:])
            pooled[target, _START], pooled[target, _FILLING] = used, filling
            used += pooled[target, _COUNT]
        start = pooled[target, _START]
        shared = _shared_area(space.own[:count], space.pool[start : start + pooled[target, _COUNT]])
        union = area if pairs.is_region[pair] else area + pooled[target, _AREA] - shared
        pairs.overlaps[pair] = shared / union if shared else 0.0
