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
    helper,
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
    store,
    toggle,
)

FARTHEST = 1e6  # pixels from the origin
TOO_FAR, POINT_PAIRS, NEEDS_WORK_SPACE, NEEDS_TEXT = -5, -6, -7, -8
_COLUMN_SHIFT = 32  # a crossing is its column above its row, above a bit that says whether the mask stops there


class Drawings(NamedTuple):
    """Row i has numbers[spans[i, 0]:spans[i, 1]]: counts, or polygons with a NaN after each."""

    forms: Bytes
    numbers: Doubles
    spans: IntegerTable
    to_pixels: DoubleTable  # for each row, two factors and two shifts; empty for none


class RasterSpace(NamedTuple):
    crossings: Integers
    spare: Integers  # as long
    edges: Indexes  # likewise
    columns: Indexes  # for the widest image, and two more


@inlined
def _crossing(column: int, fine_y: int, height: int) -> int:
    return column << _COLUMN_SHIFT | min(max(fine_y + 2, 0) // 5, height) << 1


@inlined
def _cross(start: tuple[int, int], end: tuple[int, int], size: tuple[int, int], crossings: Integers, count: int) -> int:
    """Add one edge's crossings. Returns the new count, or NEEDS_WORK_SPACE."""
    height, width = size
    first, stop = max(min(start[0], end[0]) + 2, 0) // 5, min(max(max(start[0], end[0]) + 2, 0) // 5, width)
    if first >= stop:
        return count
    if count + stop - first > len(crossings):
        return NEEDS_WORK_SPACE
    across, down = abs(end[0] - start[0]), abs(end[1] - start[1])
    is_flat = across >= down
    (x, y), (last_x, last_y) = (end, start) if (start[0] > end[0] if is_flat else start[1] > end[1]) else (start, end)
    if is_flat:
        slope = (last_y - y) / across
        for column in range(first, stop):
            step = 5 * column + 2 - x + (slope < 0)  # of the two points beside the middle, the upper one
            crossings[count + column - first] = _crossing(column, int(y + slope * step + 0.5), height)
        return count + stop - first
    slope, steps_per_x = (last_x - x) / down, down / (last_x - x)
    for column in range(first, stop):
        # The last step on the starting side of the middle: estimated, then put right.
        middle = 5 * column + 3
        step = int((middle - 0.5 - x) * steps_per_x)
        while (x + slope * step + 0.5 >= middle) == (slope > 0):
            step -= 1
        while (x + slope * (step + 1) + 0.5 >= middle) != (slope > 0):
            step += 1
        crossings[count + column - first] = _crossing(column, y + step, height)
    return count + stop - first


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


@helper
def _sort(crossings: Integers, space: RasterSpace) -> None:
    """By counting for the columns. A column holds few crossings, most often two."""
    if len(crossings) == 0:
        return
    least, most, ends, spare = crossings[0], crossings[0], space.columns, space.spare
    for value in crossings:
        least, most = min(least, value), max(most, value)
    left = least >> _COLUMN_SHIFT
    columns = (most >> _COLUMN_SHIFT) - left + 1
    for column in range(columns + 1):
        ends[column] = 0
    for place in range(len(crossings)):
        spare[place] = crossings[place]
        ends[(crossings[place] >> _COLUMN_SHIFT) - left + 1] += 1
    for column in range(columns):
        ends[column + 1] += ends[column]
    for place in range(len(crossings)):
        column = (spare[place] >> _COLUMN_SHIFT) - left
        crossings[ends[column]] = spare[place]
        ends[column] += 1
    first = 0
    for column in range(columns):
        if ends[column] - first == 2:
            upper, lower = crossings[first], crossings[first + 1]
            crossings[first], crossings[first + 1] = min(upper, lower), max(upper, lower)
        else:
            _shell_sort(crossings, first, ends[column])
        first = ends[column]


@inlined
def _vertex(drawings: Drawings, row: int, at: int) -> tuple[float, float]:
    x, y, table = drawings.numbers[at], drawings.numbers[at + 1], drawings.to_pixels
    return (x * table[row, 0] + table[row, 2], y * table[row, 1] + table[row, 3]) if len(table) else (x, y)


@inlined
def _on_fine_grid(vertex: tuple[float, float]) -> tuple[int, int]:
    return int(5 * vertex[0] + 0.5), int(5 * vertex[1] + 0.5)


@helper
def _ring(
    drawings: Drawings, row: int, first: int, stop: int, size: tuple[int, int], space: RasterSpace, count: int
) -> int:
    """Add the crossings of the ring in first..stop, in order and marked as starts and stops."""
    for at in range(first, stop, 2):
        x, y = _vertex(drawings, row, at)
        if not (abs(x) <= FARTHEST and abs(y) <= FARTHEST):
            return TOO_FAR
    before, start = count, _on_fine_grid(_vertex(drawings, row, stop - 2))
    for at in range(first, stop, 2):
        end = _on_fine_grid(_vertex(drawings, row, at))
        count, start = _cross(start, end, size, space.crossings, count), end
        if count < 0:
            return count
    _sort(space.crossings[before:count], space)
    for place in range(before + 1, count, 2):
        space.crossings[place] |= 1
    return count


@inlined
def _polygon_edges(drawings: Drawings, row: int, size: tuple[int, int], space: RasterSpace) -> int:
    """The union of a row's rings."""
    first, stop = drawings.spans[row, 0], drawings.spans[row, 1]
    count, rings, pairs = 0, 0, 0
    for at in range(first, stop + 1):
        if at == stop or drawings.numbers[at] != drawings.numbers[at]:
            pairs += at - first == 2
            if at - first >= 6:  # an odd last number is dropped
                count, rings = _ring(drawings, row, first, at - (at - first & 1), size, space, count), rings + 1
                if count < 0:
                    return count
            first = at + 1
    if rings == 0 and pairs >= 3:
        return POINT_PAIRS
    if rings > 1:
        _sort(space.crossings[:count], space)
    edges, depth = 0, 0
    for crossing in space.crossings[:count]:
        stops = crossing & 1
        depth += 1 - 2 * stops
        if depth == 1 - stops:
            position = (crossing >> _COLUMN_SHIFT) * size[0] + (crossing >> 1 & (1 << _COLUMN_SHIFT - 1) - 1)
            edges = toggle(space.edges, edges, position)
    return edges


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
    return count & -2 if position == pixels else TOO_SHORT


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
