"""Check, look up and group whole columns."""

from detmap.kernels.compiling.machine import multiply_high, multiply_low, signed
from detmap.kernels.compiling.runtime import DoubleTable, Indexes, Integers, inlined, kernel

XYWH, XYXY, CXCYWH, YXYX = range(4)
LARGEST_COORDINATE = 1e12  # keeps every area finite, in float32 too
_GOLDEN_RATIO = signed(0x9E3779B97F4A7C15)  # spreads consecutive ids evenly


@kernel
def convert_boxes(boxes: DoubleTable, layout: int, converted: DoubleTable) -> int:
    """Write boxes as xywh, in place if wished. Returns the first unsound row, left as it was, or -1."""
    for row in range(len(boxes)):
        x, y, width, height = boxes[row, 0], boxes[row, 1], boxes[row, 2], boxes[row, 3]
        finite = abs(x) + abs(y) + abs(width) + abs(height) <= LARGEST_COORDINATE
        if layout == XYXY:
            width, height = width - x, height - y
        elif layout == YXYX:
            x, y, width, height = y, x, height - y, width - x
        elif layout == CXCYWH:
            x, y = x - width / 2, y - height / 2
        if not (finite and width >= 0 and height >= 0):
            return row
        converted[row, 0], converted[row, 1], converted[row, 2], converted[row, 3] = x, y, width, height
    return -1


@inlined
def _slot_of(key: int, keys: Integers, table: Indexes) -> int:
    slot = multiply_high(multiply_low(key, _GOLDEN_RATIO), len(table))
    while table[slot] >= 0 and keys[table[slot]] != key:
        slot = slot + 1 if slot + 1 < len(table) else 0
    return slot


@kernel
def fill_table(keys: Integers, positions: Indexes, table: Indexes) -> None:
    """Enter keys[position] for each position. `table` starts as -1 and is longer than `keys`."""
    for position in positions:
        table[_slot_of(keys[position], keys, table)] = position


@kernel
def look_up(wanted: Integers, keys: Integers, table: Indexes, positions: Indexes) -> None:
    """Each wanted key's position in `keys`, or -1."""
    position = -1
    for row in range(len(wanted)):
        if row == 0 or len(keys) < 2048 or wanted[row] != wanted[row - 1]:  # a large table is slow; runs are usual
            position = table[_slot_of(wanted[row], keys, table)]
        positions[row] = position


@inlined
def _end_of_run(groups: Indexes, row: int) -> int:
    end = row + 1
    while end < len(groups) and groups[end] == groups[row]:
        end += 1
    return end


@kernel
def group_rows(groups: Indexes, starts: Integers, order: Indexes) -> None:
    """A stable counting sort: group g gets order[starts[g]:starts[g + 1]]. `starts` is groups + 2 zeros."""
    row = 0
    while row < len(groups):
        end = _end_of_run(groups, row)
        starts[groups[row] + 2] += end - row
        row = end
    for group in range(2, len(starts)):
        starts[group] += starts[group - 1]
    row = 0
    while row < len(groups):
        end = _end_of_run(groups, row)
        place = starts[groups[row] + 1]
        run = order[place : place + end - row]
        for offset in range(len(run)):
            run[offset] = row + offset
        starts[groups[row] + 1] = place + len(run)
        row = end
