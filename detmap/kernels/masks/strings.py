"""COCO's counts string, to and from edges.

Pixel (x, y) has the position x * height + y. A mask's edges are the rising positions at which it starts and
stops, so they come in pairs.
"""

from typing import NamedTuple

import numpy as np

from detmap.kernels.compiling.machine import byte_at, multiply_high, multiply_low, unsigned_less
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

HEIGHT, WIDTH, ESCAPED = range(3)  # columns of `details`. An escaped string has each backslash twice, as in JSON
BAD_CHARACTER, BAD_RUN, TOO_LONG, TOO_SHORT = -1, -2, -3, -4
LONGEST_COUNT = 7  # characters
_FIRST_CODE, _MORE, _SIGN, _BACKSLASH = 48, 32, 16, 92
# By character: its worth as the last of a value, and as an earlier one. Any other gives a run far below zero.
_LAST_GROUPS, _FIRST_GROUPS = np.full((2, 256), -(2**50), np.int64)
_LAST_GROUPS[_FIRST_CODE : _FIRST_CODE + _MORE] = (np.arange(_MORE) ^ _SIGN) - _SIGN
_FIRST_GROUPS[_FIRST_CODE + _MORE : _FIRST_CODE + 2 * _MORE] = np.arange(_MORE)
_FIRST_GROUPS[_BACKSLASH] = _FIRST_GROUPS[0]


class MaskColumn(NamedTuple):
    """Row i is the string text[spans[i, 0]:spans[i, 1]]."""

    text: Bytes
    spans: IntegerTable
    boxes: DoubleTable  # tight
    areas: Doubles
    details: IntegerTable


@inlined
def toggle(edges: Indexes, count: int, position: int) -> int:
    """Add an edge, which cancels an equal one before it."""
    if count and edges[count - 1] == position:
        return count - 1
    edges[count] = position
    return count + 1


@inlined
def closed(edges: Indexes, count: int, pixels: int) -> int:
    """Pair the edges up: the end of the image is one only if the mask reaches it."""
    return toggle(edges, count, pixels) if count & 1 else count


@inlined
def _value_at(text: Bytes, at: int, stop: int, escaped: int) -> tuple[int, int]:
    """The end of a value, or -1; and the value."""
    value, shift = 0, 0
    while at < stop and shift < 5 * LONGEST_COUNT:
        code = byte_at(text, at) - _FIRST_CODE
        if not unsigned_less(code, 2 * _MORE):
            break
        at += 1
        if escaped and code == _BACKSLASH - _FIRST_CODE:
            if at == stop or byte_at(text, at) != _BACKSLASH:
                break
            at += 1
        if code < _MORE:
            return at, value + (((code ^ _SIGN) - _SIGN) << shift)
        value, shift = value | (code - _MORE) << shift, shift + 5
    return -1, 0


@helper
def decode(masks: MaskColumn, row: int, edges: Indexes) -> int:
    """The count of a mask's edges, or a fault. `edges` has room for one more than the string has characters."""
    text, at, stop = masks.text, masks.spans[row, 0], masks.spans[row, 1]
    pixels = masks.details[row, HEIGHT] * masks.details[row, WIDTH]
    count, position, runs, last, before_last = 0, 0, 0, 0, 0
    while at < stop:
        at, value = _value_at(text, at, stop, masks.details[row, ESCAPED])
        run = value + before_last
        if at < 0 or run < 0:
            return BAD_CHARACTER if at < 0 else BAD_RUN
        before_last, last, runs, position = last if runs > 1 else 0, run, runs + 1, position + run
        count = toggle(edges, count, position)
        # Nearly all values go through this shorter loop: those of up to three characters, with a run that is not empty.
        while runs > 2 and at + 2 < stop:
            run, length = before_last + _LAST_GROUPS[byte_at(text, at)], 1
            if run <= 0:
                run = before_last + _FIRST_GROUPS[byte_at(text, at)] + 32 * _LAST_GROUPS[byte_at(text, at + 1)]
                length = 2
                if run <= 0:
                    groups = _FIRST_GROUPS[byte_at(text, at)] + 32 * _FIRST_GROUPS[byte_at(text, at + 1)]
                    run, length = before_last + groups + 1024 * _LAST_GROUPS[byte_at(text, at + 2)], 3
                    if run <= 0:
                        break
            position += run
            edges[count] = position
            at, count, before_last, last = at + length, count + 1, last, run
    if position != pixels:
        return TOO_LONG if position > pixels else TOO_SHORT
    return closed(edges, count, pixels)


@inlined
def _put_value(value: int, text: Bytes, at: int) -> int:
    while not unsigned_less(value + _SIGN, _MORE):
        text[at] = _FIRST_CODE + _MORE + (value & 31)
        at, value = at + 1, value >> 5
    text[at] = _FIRST_CODE + (value & 31)
    return at + 1


@inlined
def area_of(edges: Indexes, count: int) -> int:
    area = 0
    for pair in range(count >> 1):
        area += edges[2 * pair + 1] - edges[2 * pair]
    return area


@helper
def measure(edges: Indexes, count: int, masks: MaskColumn, row: int) -> None:
    """Fill in a mask's area and tight box. A run that crosses columns has the full height."""
    height, boxes = masks.details[row, HEIGHT], masks.boxes
    if count == 0:
        masks.areas[row], boxes[row, 0], boxes[row, 1], boxes[row, 2], boxes[row, 3] = 0.0, 0.0, 0.0, 0.0, 0.0
        return
    left, right = edges[0] // height, (edges[count - 1] - 1) // height + 1
    top, bottom, area = height, 0, 0
    reciprocal = multiply_low(4, (1 << 62) // height + 1)  # for remainders without division (Lemire et al., 2019)
    for edge in range(0, count, 2):
        y, run = multiply_high(multiply_low(reciprocal, edges[edge]), height), edges[edge + 1] - edges[edge]
        top, bottom, area = min(top, y), max(bottom, y + run), area + run
        if bottom > height:  # this also keeps the loop from being vectorised, which is slower
            top, bottom, area = 0, height, area_of(edges, count)
            break
    masks.areas[row] = area
    boxes[row, 0], boxes[row, 1], boxes[row, 2], boxes[row, 3] = left, top, right - left, bottom - top


@helper
def store(edges: Indexes, count: int, masks: MaskColumn, row: int, at: int) -> int:
    """Write a mask from `at`, where count + 1 values must fit, and measure it. Returns the string's end."""
    pixels = masks.details[row, HEIGHT] * masks.details[row, WIDTH]
    masks.spans[row, 0], masks.details[row, ESCAPED] = at, 0
    position, last, before_last = 0, 0, 0
    for place in range(count if count and edges[count - 1] == pixels else count + 1):
        run = (edges[place] if place < count else pixels) - position
        at = _put_value(run - before_last, masks.text, at)
        position, before_last, last = position + run, last if place > 1 else 0, run
    masks.spans[row, 1] = at
    measure(edges, count, masks, row)
    return at


@kernel
def check_strings(masks: MaskColumn, rows: Integers, edges: Indexes) -> tuple[int, int]:
    """Decode and measure these rows. Returns the first broken one and its fault, or -1."""
    for row in rows:
        count = decode(masks, row, edges)
        if count < 0:
            return row, count
        measure(edges, count, masks, row)
    return -1, 0


@kernel
def edges_of(masks: MaskColumn, row: int, edges: Indexes) -> int:
    return decode(masks, row, edges)
