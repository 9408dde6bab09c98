"""Read the values that the record scanner noted: numbers, lists of them, and run lengths.

Lists of numbers are checked here, and the rest is known to be valid JSON. Whatever is not spelled in the usual way
becomes OTHER_FORM.
"""

from typing import NamedTuple

import numpy as np

from detmap.kernels.compiling.machine import BLOCK, byte_at, bytes_between, trailing_zeros
from detmap.kernels.compiling.runtime import (
    Bytes,
    Doubles,
    DoubleTable,
    Integers,
    IntegerTable,
    helper,
    inlined,
    kernel,
)
from detmap.kernels.flags import COUNTS, ESCAPED_STRING, NOTHING, NUMBERS, OTHER_FORM, PARTS
from detmap.kernels.scan.json_syntax import (
    BACKSLASH,
    CLOSE_ARRAY,
    CLOSE_OBJECT,
    COMMA,
    OPEN_ARRAY,
    OPEN_OBJECT,
    QUOTE,
    SPACE,
    skip_colon,
    skip_space,
    spelling,
    spells,
)
from detmap.kernels.scan.numbers import NINE, read_confidence, read_double, read_long_decimal

_SIZE, _COUNTS, _NULL = map(spelling, (b'"size"', b'"counts"', b"null"))
_FIRST_COUNT, _LAST_COUNT = b"0o"


class ScannedValues(NamedTuple):
    forms: Bytes
    spans: IntegerTable  # in the text for a string, and else in `numbers`
    sizes: DoubleTable  # the height and width of run lengths
    numbers: Doubles


@inlined
def _read_list(text: Bytes, at: int, numbers: Doubles, count: int, rough: bool) -> tuple[int, int]:
    """The end of a flat list of numbers, or -1; and the new count."""
    at = skip_space(text, at + 1)
    if byte_at(text, at) == CLOSE_ARRAY:
        return at + 1, count
    are_long, third = False, count + 2 if rough else -1
    while True:
        if are_long:
            end, numbers[count] = read_confidence(text, at) if count == third else read_long_decimal(text, at)
        else:
            end, numbers[count] = read_double(text, at)
        third += 3 * (count == third)
        are_long |= end - at > 12
        if end == at:
            return -1, count
        at, count = end if byte_at(text, end) == COMMA else skip_space(text, end), count + 1
        if byte_at(text, at) != COMMA:
            return at + 1 if byte_at(text, at) == CLOSE_ARRAY else -1, count
        at = skip_space(text, at + 1)


@helper
def _read_lists(text: Bytes, at: int, nested: bool, numbers: Doubles, count: int, rough: bool) -> tuple[int, int]:
    """As `_read_list`, or for a list of such lists."""
    at = skip_space(text, at + 1) if nested else at
    while byte_at(text, at) == OPEN_ARRAY:
        at, count = _read_list(text, at, numbers, count, rough)
        if at < 0 or not nested:
            return at, count
        numbers[count] = np.nan
        at, count = skip_space(text, at), count + 1
        if byte_at(text, at) != COMMA:
            return at + 1 if byte_at(text, at) == CLOSE_ARRAY else -1, count
        at = skip_space(text, at + 1)
    return -1, count


@inlined
def _end_of_counts(text: Bytes, at: int) -> int:
    """The closing quote of a string of the characters that counts have; else -1."""
    while bytes_between(text, at, _FIRST_COUNT, _LAST_COUNT) == (1 << BLOCK) - 1:
        at += BLOCK
    at += trailing_zeros(~bytes_between(text, at, _FIRST_COUNT, _LAST_COUNT))
    return at if byte_at(text, at) == QUOTE and byte_at(text, at - 1) != BACKSLASH else -1


@inlined
def _of_numbers(text: Bytes, at: int) -> int:
    return bytes_between(text, at, COMMA, NINE) | bytes_between(text, at, SPACE, SPACE)


@inlined
def _past_flat_list(text: Bytes, at: int) -> int:
    """The end of a list that holds nothing but what numbers are made of, or -1."""
    end = at + 1
    while _of_numbers(text, end) & _of_numbers(text, end + BLOCK) == (1 << BLOCK) - 1:
        end += 2 * BLOCK
    while _of_numbers(text, end) == (1 << BLOCK) - 1:
        end += BLOCK
    end += trailing_zeros(~_of_numbers(text, end))
    return end + 1 if byte_at(text, end) == CLOSE_ARRAY else -1


@inlined
def _past_run_lengths(text: Bytes, at: int) -> int:
    """The end of a size and a counts string as pycocotools orders them, or -1."""
    if not spells(text, at + 1, _SIZE):
        return -1
    at = skip_colon(text, at + 1 + _SIZE[1])
    at = _past_flat_list(text, at) if at >= 0 and byte_at(text, at) == OPEN_ARRAY else -1
    if at < 0 or byte_at(text, at) != COMMA or not spells(text, skip_space(text, at + 1), _COUNTS):
        return -1
    at = skip_colon(text, skip_space(text, at + 1) + _COUNTS[1])
    at = _end_of_counts(text, at + 1) if at >= 0 and byte_at(text, at) == QUOTE else -1
    return at + 2 if at >= 0 and byte_at(text, at + 1) == CLOSE_OBJECT else -1


@helper
def past_plain_shape(text: Bytes, at: int) -> int:
    """The end of a value in one of the commonest forms, whose inside is left for later checks; or `at`."""
    if byte_at(text, at) == OPEN_OBJECT:
        return max(_past_run_lengths(text, at), at)
    if byte_at(text, at) != OPEN_ARRAY:
        return at
    if byte_at(text, at + 1) != OPEN_ARRAY:
        return max(_past_flat_list(text, at), at)
    end = _past_flat_list(text, at + 1)
    return end + 1 if end >= 0 and byte_at(text, end) == CLOSE_ARRAY else at


@inlined
def _read_run_lengths(text: Bytes, at: int, values: ScannedValues, row: int, count: int) -> tuple[int, int]:
    """The form of an object with just a size and counts, and the new count of numbers."""
    form = OTHER_FORM
    while at >= 0 and byte_at(text, at) != CLOSE_OBJECT:
        at = skip_space(text, at + 1)
        is_size = spells(text, at, _SIZE)
        if not (is_size or spells(text, at, _COUNTS)):
            return OTHER_FORM, count
        at = skip_colon(text, at + (_SIZE[1] if is_size else _COUNTS[1]))
        if byte_at(text, at) == QUOTE and not is_size:
            end = _end_of_counts(text, at + 1)
            form, values.spans[row, 0], values.spans[row, 1] = ESCAPED_STRING, at + 1, end
            at = end + 1 if end >= 0 else end
        else:
            at, end = _read_lists(text, at, False, values.numbers, count, False)
            if not is_size:
                form, values.spans[row, 0], values.spans[row, 1], count = COUNTS, count, end, end
            elif end == count + 2:
                values.sizes[row, 0], values.sizes[row, 1] = values.numbers[count], values.numbers[count + 1]
        at = skip_space(text, at) if at >= 0 else at
    if at < 0 or np.isnan(values.sizes[row, 0]):
        return OTHER_FORM, count
    return form, count


@kernel
def scan_values(text: Bytes, starts: Integers, values: ScannedValues, count: int, rough: bool) -> None:
    """Read the value at each start, where 0 means none. Numbers go from `count` on, one for two bytes at most.

    With `rough`, every third number of a list is a confidence.
    """
    for row in range(len(starts)):
        at, first = starts[row], count
        values.sizes[row, 0], values.sizes[row, 1] = np.nan, np.nan
        values.spans[row, 0], values.spans[row, 1] = count, count
        if at == 0 or spells(text, at, _NULL):
            values.forms[row] = NOTHING
        elif byte_at(text, at) == OPEN_OBJECT:
            values.forms[row], count = _read_run_lengths(text, at, values, row, count)
        elif byte_at(text, at) == OPEN_ARRAY:
            nested = byte_at(text, skip_space(text, at + 1)) == OPEN_ARRAY
            end, count = _read_lists(text, at, nested, values.numbers, count, rough)
            form = NOTHING if count == first else PARTS if nested else NUMBERS
            values.forms[row], values.spans[row, 1] = form if end >= 0 else OTHER_FORM, count
        else:
            end, values.numbers[count] = read_double(text, at)
            count += end > at
            values.forms[row], values.spans[row, 1] = NUMBERS if end > at else OTHER_FORM, count


@kernel
def gather_strings(text: Bytes, forms: Bytes, spans: IntegerTable, gathered: Bytes, used: int) -> int:
    """Copy the strings end to end from `used` on, make their spans point there, and return where they end."""
    for row in range(len(forms)):
        if forms[row] == ESCAPED_STRING:
            source, target = text[spans[row, 0] : spans[row, 1]], gathered[used:]
            for at in range(len(source)):
                target[at] = source[at]
            spans[row, 0], spans[row, 1], used = used, used + len(source), used + len(source)
    return used
