"""Polygons and lists of counts as counts strings. Polygons give pycocotools' pixels exactly.

pycocotools walks each edge on a grid that is five times finer, and notes where it crosses the middle of a
column. Here each crossing is worked out directly, with the same floating-point expressions.
"""

from typing import NamedTuple

from detmap.kernels.compiling.runtime import (
    Bytes,
    Doubles,
    DoubleTable,
    Indexes,
    Integers,
    IntegerTable,
    inlined,
    kernel,
)
from detmap.kernels.flags import COUNTS
from detmap.kernels.masks.strings import (
    BAD_RUN,
    HEIGHT,
    LONGEST_COUNT,
    TOO_LONG,
    TOO_SHORT,
    WIDTH,
    MaskColumn,
    closed,
    store,
    toggle,
)

FARTHEST = 1e6  # pixels from the origin
TOO_FAR, POINT_PAIRS, NEEDS_WORK_SPACE, NEEDS_TEXT = -5, -6, -7, -8
_ROW_SHIFT = 32  # a crossing is its row above the number of its ring


class Drawings(NamedTuple):
    """Row i has numbers[spans[i, 0]:spans[i, 1]]: counts, or polygons with a NaN after each."""

    forms: Bytes
    numbers: Doubles
    spans: IntegerTable
    to_pixels: DoubleTable  # for each row, two factors and two shifts; empty for none


class RasterSpace(NamedTuple):
    crossings: Integers  # column after column
    is_inside: Bytes  # for each ring. As long, and zeros
    edges: Indexes  # as long
    columns: Integers  # where each column's next crossing goes: for the widest image, and one more


Point = tuple[int, int]  # on the fine grid


@inlined
def _column_after(x: int, width: int) -> int:
    """The first one whose middle lies to the right."""
    return min(max(x + 2, 0) // 5, width)


@inlined
def _add_crossing(column: int, y: int, ring: int, height: int, space: RasterSpace) -> None:
    space.crossings[space.columns[column]] = min(max(y + 2, 0) // 5, height) << _ROW_SHIFT | ring
    space.columns[column] += 1


@inlined
def _cross(start: Point, end: Point, ring: int, size: tuple[int, int], space: RasterSpace) -> None:
    """Add one edge's crossings."""
    height, width = size
    first, stop = _column_after(min(start[0], end[0]), width), _column_after(max(start[0], end[0]), width)
    if first == stop:
        return
    across, down = abs(end[0] - start[0]), abs(end[1] - start[1])
    is_flat = across >= down
    (x, y), (last_x, last_y) = (end, start) if (start[0] > end[0] if is_flat else start[1] > end[1]) else (start, end)
    if is_flat:
        slope = (last_y - y) / across
        for column in range(first, stop):
            step = 5 * column + 2 - x + (slope < 0)  # of the two points beside the middle, the upper one
            _add_crossing(column, int(y + slope * step + 0.5), ring, height, space)
        return
    slope, steps_per_x = (last_x - x) / down, down / (last_x - x)
    for column in range(first, stop):
        # The last step on the starting side of the middle: estimated, then put right.
        middle = 5 * column + 3
        step = int((middle - 0.5 - x) * steps_per_x)
        while (x + slope * step + 0.5 >= middle) == (slope > 0):
            step -= 1
        while (x + slope * (step + 1) + 0.5 >= middle) != (slope > 0):
            step += 1
        _add_crossing(column, y + step, ring, height, space)


@inlined
def _shell_sort(values: Integers, first: int, stop: int) -> None:
    gap = (stop - first) // 3 + 1
    while True:
        for place in range(first + gap, stop):
            value, hole = values[place], place
            while hole - gap >= first and values[hole - gap] > value:
                values[hole], hole = values[hole - gap], hole - gap
            values[hole] = value
        if gap == 1:
            return
        gap = gap // 3 + 1


@inlined
def _vertex(drawings: Drawings, row: int, at: int) -> tuple[float, float]:
    x, y, table = drawings.numbers[at], drawings.numbers[at + 1], drawings.to_pixels
    return (x * table[row, 0] + table[row, 2], y * table[row, 1] + table[row, 3]) if len(table) else (x, y)


@inlined
def _fine_vertex(drawings: Drawings, row: int, at: int) -> Point:
    x, y = _vertex(drawings, row, at)
    return int(5 * x + 0.5), int(5 * y + 0.5)


@inlined
def _ring_at(drawings: Drawings, row: int, first: int) -> tuple[int, int]:
    """The end of a ring's points, and the start of the next ring. An odd last number is dropped."""
    at, stop = first, drawings.spans[row, 1]
    while at < stop and drawings.numbers[at] == drawings.numbers[at]:
        at += 1
    return at - (at - first & 1) if at - first >= 6 else first, at + 1


@inlined
def _count_crossings(drawings: Drawings, row: int, width: int, columns: Integers) -> tuple[int, int, int]:
    """Put into `columns` how many more crossings each has than the one before.

    Returns the first column, the end of the columns, and the count of rings or a fault.
    """
    first, left, right, rings, pairs = drawings.spans[row, 0], width, 0, 0, 0
    while first < drawings.spans[row, 1]:
        stop, following = _ring_at(drawings, row, first)
        for at in range(first, stop, 2):
            x, y = _vertex(drawings, row, at)
            if not (abs(x) <= FARTHEST and abs(y) <= FARTHEST):
                return 0, 0, TOO_FAR
        before = _column_after(_fine_vertex(drawings, row, stop - 2)[0], width) if stop > first else 0
        for at in range(first, stop, 2):
            column = _column_after(_fine_vertex(drawings, row, at)[0], width)
            columns[min(before, column)] += 1
            columns[max(before, column)] -= 1
            before, left, right = column, min(left, column), max(right, column)
        first, rings, pairs = following, rings + (stop > first), pairs + (following - first == 3)
    return left, right, POINT_PAIRS if rings == 0 and pairs >= 3 else rings


@inlined
def _united_edges(left: int, right: int, height: int, space: RasterSpace) -> int:
    """Go down each column. A pixel is set if it is inside any ring."""
    crossings, count, first, depth = space.crossings, 0, 0, 0
    for column in range(left, right):
        stop, top = space.columns[column], column * height
        space.columns[column] = 0
        if stop - first == 2:  # as in most columns
            upper, lower = crossings[first] >> _ROW_SHIFT, crossings[first + 1] >> _ROW_SHIFT
            count = toggle(space.edges, toggle(space.edges, count, top + min(upper, lower)), top + max(upper, lower))
        else:
            _shell_sort(crossings, first, stop)
            for crossing in crossings[first:stop]:
                ring = crossing & (1 << _ROW_SHIFT) - 1
                enters = 1 - space.is_inside[ring]
                space.is_inside[ring], depth = enters, depth + 2 * enters - 1
                if depth == enters:
                    count = toggle(space.edges, count, top + (crossing >> _ROW_SHIFT))
        first = stop
    return count


@inlined
def _polygon_edges(drawings: Drawings, row: int, size: tuple[int, int], space: RasterSpace) -> int:
    """The union of a row's rings. `space.columns` holds zeros before, and after unless there is a fault."""
    left, right, rings = _count_crossings(drawings, row, size[1], space.columns)
    total, crossings = 0, 0
    for column in range(left, right):
        crossings += space.columns[column]
        space.columns[column], total = total, total + crossings
    space.columns[right] = 0
    if rings < 0 or max(total, rings) > len(space.crossings):
        return rings if rings < 0 else NEEDS_WORK_SPACE
    first, ring = drawings.spans[row, 0], 0
    while first < drawings.spans[row, 1]:
        stop, following = _ring_at(drawings, row, first)
        start = _fine_vertex(drawings, row, stop - 2) if stop > first else (0, 0)
        for at in range(first, stop, 2):
            end = _fine_vertex(drawings, row, at)
            _cross(start, end, ring, size, space)
            start = end
        first, ring = following, ring + (stop > first)
    return _united_edges(left, right, size[0], space)


@inlined
def _listed_edges(runs: Doubles, pixels: int, edges: Indexes) -> int:
    if len(runs) > len(edges):
        return NEEDS_WORK_SPACE
    count, position = 0, 0
    for run in runs:
        if run > pixels - position:
            return TOO_LONG
        if not run >= 0 or run != int(run):
            return BAD_RUN
        position += int(run)
        count = toggle(edges, count, position)
    return closed(edges, count, pixels) if position == pixels else TOO_SHORT


@kernel
def rasterise(
    drawings: Drawings, rows: Integers, masks: MaskColumn, at: int, space: RasterSpace
) -> tuple[int, int, int]:
    """Write these rows' strings from `at` on. Returns how many are done, the end of the text, and a fault or 0."""
    for done in range(len(rows)):
        row = rows[done]
        size = masks.details[row, HEIGHT], masks.details[row, WIDTH]
        if drawings.forms[row] == COUNTS:
            runs = drawings.numbers[drawings.spans[row, 0] : drawings.spans[row, 1]]
            count = _listed_edges(runs, size[0] * size[1], space.edges)
        else:
            count = _polygon_edges(drawings, row, size, space)
        if count < 0:
            return done, at, count
        if at + LONGEST_COUNT * (count + 1) > len(masks.text):
            return done, at, NEEDS_TEXT
        at = store(space.edges, count, masks, row, at)
    return len(rows), at, 0
