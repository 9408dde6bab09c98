"""Scan an array of COCO results, annotations or images straight into columns.

Only the usual spelling of each field is read here. Any other record that is valid JSON is marked
`UNUSUAL`, and the caller reads or refuses it by the rules that it applies to Python dicts.

A program writes the same text between the values of each record. So a record is first tried in the layout of
the one before, which spares reading its keys.
"""

from typing import NamedTuple

import numpy as np

from detmap.kernels.compiling.machine import (
    BLOCK,
    byte_at,
    equal_bytes,
    trailing_zeros,
)
from detmap.kernels.compiling.runtime import (
    Bytes,
    Doubles,
    Integers,
    IntegerTable,
    brief_kernel,
    inlined,
    kernel,
)
from detmap.kernels.scan.json_fields import (
    ANNOTATIONS,
    BOX_FIELD,
    BOX_NUMBER,
    CLASS_FIELD,
    FILE_FIELD,
    IMAGE_FIELD,
    IMAGES,
    MEASURE_FIELD,
    OTHER_FIELD,
    RESULTS,
    UNUSUAL,
    Records,
    read_field,
    read_key,
)
from detmap.kernels.scan.json_shapes import past_plain_shape
from detmap.kernels.scan.json_syntax import (
    CLOSE_ARRAY,
    CLOSE_OBJECT,
    COMMA,
    OPEN_ARRAY,
    OPEN_OBJECT,
    QUOTE,
    fault_at,
    is_space,
    skip_colon,
    skip_space,
    skip_value,
    spells,
)
from detmap.kernels.scan.numbers import read_double

SHORTEST_RECORD = len('{"image_id":1,"category_id":1,"bbox":[0,0,0,0]}')
SHORTEST_WITHOUT_BOX = len('{"image_id":1,"category_id":1}')


# A layout has a cell for each value of a record, and one for its end: the text before it, and what it is.
_GAP, _LENGTH, _FIELD, _SHAPE, _CELL = range(5)
LAYOUT_LENGTH = 64 * _CELL


class Schema(NamedTuple):
    listing: int
    keys: IntegerTable  # of shapes, each as two `spelling`s. With any, a record need not have a box


@inlined
def _shape_place(text: Bytes, key: int, keys: IntegerTable) -> int:
    """Which of the schema's keys this is, or -1."""
    for place in range(len(keys)):
        head, tail = (keys[place, 0], keys[place, 1]), (keys[place, 2], keys[place, 3])
        if spells(text, key, head) and (tail[1] == 0 or spells(text, key + 8, tail)):
            return place
    return -1


@inlined
def _lay_out(layout: Integers, cell: int, gap: int, at: int, field: int, shape: int) -> None:
    cell = min(cell, len(layout) - _CELL)
    layout[cell + _GAP], layout[cell + _LENGTH] = gap, at - gap
    layout[cell + _FIELD], layout[cell + _SHAPE] = field, shape


@inlined
def _read_box(text: Bytes, gap: int, start: int, box: Doubles, layout: Integers, cell: int) -> tuple[int, int]:
    """The end of an array of four numbers, or `start`; and the end of the last number."""
    if byte_at(text, start) != OPEN_ARRAY:
        return start, gap
    at = start
    for column in range(4):
        first = skip_space(text, at + 1)
        _lay_out(layout, cell + column * _CELL, gap, first, BOX_NUMBER + column, -1)
        gap, box[column] = read_double(text, first)
        at = skip_space(text, gap)
        if gap == first or byte_at(text, at) != (COMMA if column < 3 else CLOSE_ARRAY):
            return start, gap
    return at + 1, gap


@inlined
def _pass_over(text: Bytes, at: int, shape: int, records: Records, row: int) -> int:
    """The end of a value that is not read now, or a fault."""
    end = at
    if shape >= 0:
        records.noted[row, shape], end = at, past_plain_shape(text, at)
    return end if end > at else skip_value(text, at)


@inlined
def _clear(records: Records, row: int) -> None:
    records.measure[row] = records.boxes[row, 0] = np.nan
    for shape in range(records.noted.shape[1]):
        records.noted[row, shape] = 0


@inlined
def _required_fields(schema: Schema) -> int:
    if schema.listing == IMAGES:
        return 1 << IMAGE_FIELD | 1 << FILE_FIELD | 1 << BOX_NUMBER | 1 << (BOX_NUMBER + 1)
    box, score = 0 if len(schema.keys) else 1 << BOX_FIELD, 1 << MEASURE_FIELD if schema.listing == RESULTS else 0
    return 1 << IMAGE_FIELD | 1 << CLASS_FIELD | box | score


@inlined
def _read_record(
    text: Bytes, start: int, schema: Schema, records: Records, row: int, layout: Integers
) -> tuple[int, int, int]:
    """The end of the object at `start` or a fault; its marks; and where the last cell of its layout starts, or 0."""
    (listing, keys), required = schema, _required_fields(schema)
    seen, marks, gap, cells = 0, 0, start, 0
    _clear(records, row)
    at = skip_space(text, start + 1)
    if byte_at(text, at) == CLOSE_OBJECT:
        return at + 1, UNUSUAL, 0
    while True:
        if byte_at(text, at) != QUOTE:
            return fault_at(at, False), marks, 0
        key = at + 1
        at, field = read_key(text, at, listing)
        at = skip_colon(text, at) if at >= 0 else at
        if at < 0:
            return at, marks, 0
        shape, added = _shape_place(text, key, keys) if field == OTHER_FIELD or field == BOX_FIELD else -1, 0
        if field == BOX_FIELD:
            end, gap = _read_box(text, gap, at, records.boxes[row], layout, cells)
            cells += 4 * _CELL
            if end == at:
                records.boxes[row, 0], cells = np.nan, len(layout)  # a shape under this key has no layout
        else:
            _lay_out(layout, cells, gap, at, field, shape)
            end, added = read_field(text, at, field, records, row)
            cells += _CELL
        is_passed_over = end == at and (field == OTHER_FIELD or shape >= 0)
        if not is_passed_over and (end == at or seen >> field & 1):
            added = UNUSUAL
        seen, marks = seen | 1 << field, marks | added
        if end == at:
            end = _pass_over(text, at, shape, records, row)
        if end < 0:
            return end, marks, 0
        gap, at = gap if field == BOX_FIELD else end, skip_space(text, end)
        if byte_at(text, at) == CLOSE_OBJECT:
            _lay_out(layout, cells, gap, at + 1, OTHER_FIELD, -1)
            if seen & required != required or marks & UNUSUAL:
                return at + 1, UNUSUAL, 0
            return at + 1, marks, cells if cells < len(layout) else 0
        if byte_at(text, at) != COMMA:
            return fault_at(at, False), marks, 0
        at = skip_space(text, at + 1)


@inlined
def _has_gap(text: Bytes, at: int, layout: Integers, cell: int) -> bool:
    gap, rest = layout[cell + _GAP], layout[cell + _LENGTH]
    while True:
        same = trailing_zeros(~equal_bytes(text, at, gap))
        if same >= rest or same < BLOCK:
            return same >= rest
        at, gap, rest = at + BLOCK, gap + BLOCK, rest - BLOCK


@inlined
def _read_as_laid_out(
    text: Bytes, at: int, records: Records, row: int, layout: Integers, cells: int
) -> tuple[int, int]:
    """The end of a record and its marks. The end is -1 unless it has this layout, and is usual and sound."""
    marks, cell = 0, 0
    _clear(records, row)
    while cell < cells:
        if not _has_gap(text, at, layout, cell):
            return -1, 0
        start, field = at + layout[cell + _LENGTH], layout[cell + _FIELD]
        at, added = read_field(text, start, field, records, row)
        marks |= added
        if at == start:
            at = _pass_over(text, start, layout[cell + _SHAPE], records, row) if field == OTHER_FIELD else -1
            if at < 0:
                return -1, 0
        cell += _CELL
    return at + layout[cells + _LENGTH] if _has_gap(text, at, layout, cells) else -1, marks


# Why a scan stopped.
PAUSED, CLOSED, STUCK, BROKEN = range(4)


@kernel
def scan_records(
    text: Bytes, at: int, stop: int, schema: Schema, records: Records, layout: Integers
) -> tuple[int, int, int, int]:
    """Read the items that start in at..stop, while `records` has room.

    Returns the position reached or a fault, the reason for stopping, the count and all marks together.
    STUCK means that the item at that position is no object, or that an earlier one was too short to be whole.
    """
    row, all_marks, cells = 0, 0, 0
    while at < stop:
        if byte_at(text, at) != OPEN_OBJECT or row == len(records.marks):
            return at, STUCK, row, all_marks
        end, marks = _read_as_laid_out(text, at, records, row, layout, cells) if cells else (-1, 0)
        if end < 0:
            end, marks, cells = _read_record(text, at, schema, records, row, layout)
        if end < 0:
            return end, BROKEN, row, all_marks
        if schema.listing == ANNOTATIONS or len(schema.keys) or marks == UNUSUAL:
            records.start[row] = at
        records.marks[row] = marks
        row, all_marks = row + 1, all_marks | marks
        at = skip_space(text, end)
        if byte_at(text, at) == CLOSE_ARRAY:
            return at + 1, CLOSED, row, all_marks
        if byte_at(text, at) != COMMA:
            return fault_at(at, False), BROKEN, row, all_marks
        at = skip_space(text, at + 1)
    return at, PAUSED, row, all_marks


@kernel
def count_byte(text: Bytes, byte: int) -> int:
    total = 0
    whole = len(text) - len(text) % 128
    for start in range(0, whole, 128):
        count = np.uint8(0)  # a count that fits a byte is summed sixteen at a time
        for offset in range(128):
            count = np.uint8(count + (np.uint8(byte_at(text, start + offset)) == np.uint8(byte)))
        total += int(count)
    for at in range(whole, len(text)):
        total += byte_at(text, at) == byte
    return total


@inlined
def _last_before_space(text: Bytes, at: int) -> int:
    at -= 1
    while at > 0 and is_space(byte_at(text, at)):
        at -= 1
    return max(at, 0)


@brief_kernel
def guess_record_start(text: Bytes, at: int, stop: int) -> int:
    """The first `{` in at..stop that follows `},`, or `stop`. It may be inside a string or a record."""
    for brace in range(at, stop):
        if byte_at(text, brace) == OPEN_OBJECT:
            comma = _last_before_space(text, brace)
            if byte_at(text, comma) == COMMA and byte_at(text, _last_before_space(text, comma)) == CLOSE_OBJECT:
                return brace
    return stop
