"""Scan an array of COCO results or annotations straight into columns.

Only the usual spelling of each field is read here. Any other record that is valid JSON is marked
`UNUSUAL`, and the caller reads or refuses it by the rules that it applies to Python dicts.
"""

from typing import NamedTuple

import numpy as np

from detmap.kernels.compiling.machine import (
    byte_at,
    multiply_high,
    multiply_low,
    word_at,
)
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
from detmap.kernels.flags import CROWD, IGNORE
from detmap.kernels.scan.json_shapes import past_plain_shape
from detmap.kernels.scan.json_syntax import (
    BACKSLASH,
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
    skip_string,
    skip_value,
    spelling,
    spells,
)
from detmap.kernels.scan.numbers import MOST_DIGITS, ZERO, read_double, scan_number

# The marks of a record, beside CROWD and IGNORE.
UNUSUAL, HAS_FILE, IMAGE_TOKEN, CLASS_TOKEN, HAS_NAME = 4, 8, 16, 32, 64
# Its fields.
_OTHER, _IMAGE, _CLASS, _BOX, _MEASURE, _CROWD, _IGNORE, _FILE, _NAME, _ESCAPED = range(10)
_IMAGE_ID, _CATEGORY, _ID_END, _BBOX = map(spelling, (b"image_id", b"category", b'_id"', b'bbox"'))
_SCORE, _AREA, _ISCROWD, _IGNORE_KEY = map(spelling, (b'score"', b'area"', b'iscrowd"', b'ignore"'))
_FILE_NAM, _E_END, _NULL, _TRUE, _FALSE = map(spelling, (b"file_nam", b'e"', b"null", b"true", b"false"))
_NAME_END = spelling(b'_name"')
LENGTH_BITS = 16  # a token is its position above its length
SHORTEST_RECORD = len('{"image_id":1,"category_id":1,"bbox":[0,0,0,0]}')
SHORTEST_WITHOUT_BOX = len('{"image_id":1,"category_id":1}')


class Records(NamedTuple):
    image: Integers  # an integer, or a token where IMAGE_TOKEN is marked
    label: Integers  # likewise with CLASS_TOKEN
    boxes: DoubleTable
    measure: Doubles  # a result's score; an annotation's area, NaN if it has none
    marks: Bytes
    file: Integers  # a token where HAS_FILE is marked
    class_name: Integers  # a token where HAS_NAME is marked
    start: Integers  # set for annotations, shapes and unusual records
    noted: IntegerTable  # where the value of each of the schema's keys starts, or 0


class Schema(NamedTuple):
    annotations: bool
    keys: IntegerTable  # of shapes, each as two `spelling`s. With any, a record need not have a box


@inlined
def _note_value(text: Bytes, key: int, value: int, keys: IntegerTable, records: Records, row: int) -> bool:
    for place in range(len(keys)):
        head, tail = (keys[place, 0], keys[place, 1]), (keys[place, 2], keys[place, 3])
        if spells(text, key, head) and (tail[1] == 0 or spells(text, key + 8, tail)):
            records.noted[row, place] = value
            return True
    return False


@inlined
def _read_key(text: Bytes, at: int, annotations: bool) -> tuple[int, int]:
    """The end of the string at `at`, and the field that it names."""
    name = at + 1
    if spells(text, name, _IMAGE_ID) and byte_at(text, name + 8) == QUOTE:
        return name + 9, _IMAGE
    if spells(text, name, _CATEGORY) and spells(text, name + 8, _ID_END):
        return name + 12, _CLASS
    if spells(text, name, _BBOX):
        return name + 5, _BOX
    if annotations:
        if spells(text, name, _AREA):
            return name + 5, _MEASURE
        if spells(text, name, _ISCROWD):
            return name + 8, _CROWD
        if spells(text, name, _IGNORE_KEY):
            return name + 7, _IGNORE
    elif spells(text, name, _SCORE):
        return name + 6, _MEASURE
    elif spells(text, name, _FILE_NAM) and spells(text, name + 8, _E_END):
        return name + 10, _FILE
    elif spells(text, name, _CATEGORY) and spells(text, name + 8, _NAME_END):
        return name + 14, _NAME
    end = skip_string(text, at)
    for inside in range(name, end):
        if byte_at(text, inside) == BACKSLASH:
            return end, _ESCAPED
    return end, _OTHER


@inlined
def _read_id(text: Bytes, at: int) -> tuple[int, int, bool]:
    """The end of an id (`at` if unusual), its value or token, and whether that is a token."""
    number = scan_number(text, at)
    if number.integer and number.digit_count <= MOST_DIGITS:
        return number.end, -number.digits if number.negative else number.digits, False
    end = skip_string(text, at) if byte_at(text, at) == QUOTE else number.end
    if end < 0 or (end - at) >> LENGTH_BITS:
        return at, 0, False
    return end, at << LENGTH_BITS | (end - at), True


@inlined
def _read_box(text: Bytes, start: int, boxes: DoubleTable, row: int) -> int:
    """The end of an array of four numbers, or `start`."""
    if byte_at(text, start) != OPEN_ARRAY:
        return start
    at = start
    for column in range(4):
        first = skip_space(text, at + 1)
        end, value = read_double(text, first)
        closer = COMMA if column < 3 else CLOSE_ARRAY
        at = end if byte_at(text, end) == closer else skip_space(text, end)
        if end == first or byte_at(text, at) != closer:
            return start
        boxes[row, column] = value
    return at + 1


@inlined
def _read_flag(text: Bytes, at: int) -> tuple[int, bool]:
    number = scan_number(text, at)
    if number.integer and number.digit_count == 1 and number.digits <= 1 and not number.negative:
        return number.end, byte_at(text, at) != ZERO
    if spells(text, at, _FALSE):
        return at + 5, False
    is_true = spells(text, at, _TRUE)
    return at + 4 if is_true or spells(text, at, _NULL) else at, is_true


@inlined
def _read_field(text: Bytes, at: int, field: int, records: Records, row: int) -> tuple[int, int]:
    """The end of a value (`at` if it is unusual or unwanted), and the marks that it adds."""
    if field == _BOX:
        return _read_box(text, at, records.boxes, row), 0
    if field == _MEASURE:
        end, measure = read_double(text, at)
        records.measure[row] = measure
        return end, 0
    if field == _CROWD or field == _IGNORE:
        end, is_set = _read_flag(text, at)
        return end, is_set * (CROWD if field == _CROWD else IGNORE)
    if field == _OTHER or field == _ESCAPED:
        return at, 0
    end, value, is_token = _read_id(text, at)
    if field == _IMAGE:
        records.image[row] = value
        return end, is_token * IMAGE_TOKEN
    if field == _CLASS:
        records.label[row] = value
        return end, is_token * CLASS_TOKEN
    if field == _FILE:
        records.file[row] = value
    else:
        records.class_name[row] = value
    return end if byte_at(text, at) == QUOTE else at, HAS_FILE if field == _FILE else HAS_NAME


@inlined
def _read_record(text: Bytes, at: int, schema: Schema, records: Records, row: int) -> tuple[int, int]:
    """The end of the object at `at` or a fault, and its marks."""
    annotations, keys = schema
    required = 1 << _IMAGE | 1 << _CLASS | (0 if len(keys) else 1 << _BOX) | (0 if annotations else 1 << _MEASURE)
    seen, marks = 0, 0
    records.measure[row] = records.boxes[row, 0] = np.nan
    for place in range(len(keys)):
        records.noted[row, place] = 0
    at = skip_space(text, at + 1)
    if byte_at(text, at) == CLOSE_OBJECT:
        return at + 1, UNUSUAL
    while True:
        if byte_at(text, at) != QUOTE:
            return fault_at(at, False), marks
        key = at + 1
        at, field = _read_key(text, at, annotations)
        at = skip_colon(text, at) if at >= 0 else at
        if at < 0:
            return at, marks
        end, added = _read_field(text, at, field, records, row)
        is_shape = end == at and (field == _OTHER or field == _BOX) and _note_value(text, key, at, keys, records, row)
        if is_shape and field == _BOX:  # it is not four numbers
            records.boxes[row, 0] = np.nan
        elif field != _OTHER and (end == at or seen >> field & 1):
            added = UNUSUAL
        seen, marks = seen | 1 << field, marks | added
        end = past_plain_shape(text, at) if is_shape else end
        at = end if end > at else skip_value(text, at)
        if at < 0:
            return at, marks
        at = skip_space(text, at)
        if byte_at(text, at) == CLOSE_OBJECT:
            return at + 1, marks if seen & required == required else UNUSUAL
        if byte_at(text, at) != COMMA:
            return fault_at(at, False), marks
        at = skip_space(text, at + 1)


# Why a scan stopped.
PAUSED, CLOSED, STUCK, BROKEN = range(4)


@kernel
def scan_records(text: Bytes, at: int, stop: int, schema: Schema, records: Records) -> tuple[int, int, int, int]:
    """Read the items that start in at..stop, while `records` has room.

    Returns the position reached or a fault, the reason for stopping, the count and all marks together.
    STUCK means that the item at that position is no object, or that an earlier one was too short to be whole.
    """
    row, all_marks = 0, 0
    while at < stop:
        if byte_at(text, at) != OPEN_OBJECT or row == len(records.marks):
            return at, STUCK, row, all_marks
        end, marks = _read_record(text, at, schema, records, row)
        if end < 0:
            return end, BROKEN, row, all_marks
        if marks & UNUSUAL:
            marks = UNUSUAL
        if schema.annotations or len(schema.keys) or marks == UNUSUAL:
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


@kernel
def guess_record_start(text: Bytes, at: int, stop: int) -> int:
    """The first `{` in at..stop that follows `},`, or `stop`. It may be inside a string or a record."""
    for brace in range(at, stop):
        if byte_at(text, brace) == OPEN_OBJECT:
            comma = _last_before_space(text, brace)
            if byte_at(text, comma) == COMMA and byte_at(text, _last_before_space(text, comma)) == CLOSE_OBJECT:
                return brace
    return stop


@inlined
def _token_word(text: Bytes, token: int, offset: int) -> int:
    rest = (token & ((1 << LENGTH_BITS) - 1)) - offset
    return word_at(text, (token >> LENGTH_BITS) + offset) << (8 * max(8 - rest, 0))


@inlined
def _same_text(text: Bytes, token: int, other: int) -> bool:
    length = token & ((1 << LENGTH_BITS) - 1)
    if length != other & ((1 << LENGTH_BITS) - 1):
        return False
    difference = 0
    for offset in range(0, length, 8):
        difference |= _token_word(text, token, offset) ^ _token_word(text, other, offset)
    return difference == 0


@kernel
def number_tokens(text: Bytes, tokens: Integers, seed: int, table: Indexes, distinct: Integers) -> int:
    """Replace each token by the place of its text in `distinct`, and return how many there are.

    `table` starts as zeros and is longer than `tokens`. `seed` is odd, and secret so that no file can
    be written to collide.
    """
    count, code = 0, 0
    for row in range(len(tokens)):
        token = tokens[row]
        if count == 0 or not _same_text(text, token, distinct[code]):
            mixed = seed
            for offset in range(0, token & ((1 << LENGTH_BITS) - 1), 8):
                mixed ^= _token_word(text, token, offset)
                mixed = multiply_low(mixed, seed) ^ multiply_high(mixed, seed)
            slot = multiply_high(multiply_low(mixed, seed), len(table))
            while table[slot] and not _same_text(text, token, distinct[table[slot] - 1]):
                slot = slot + 1 if slot + 1 < len(table) else 0
            if table[slot] == 0:
                distinct[count] = token
                count += 1
                table[slot] = count
            code = table[slot] - 1
        tokens[row] = code
    return count
