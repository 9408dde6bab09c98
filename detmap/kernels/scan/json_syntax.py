"""Step over JSON values, accepting what Python's `json` accepts.

Each function returns the position after what it passed, or a negative fault.
"""

from detmap.kernels.compiling.machine import (
    BLOCK,
    byte_at,
    bytes_between,
    leading_zeros,
    shift_right,
    signed,
    trailing_zeros,
    word_at,
    wrapping_add,
)
from detmap.kernels.compiling.runtime import Bytes, brief_kernel, helper, inlined, kernel
from detmap.kernels.scan.numbers import LOWER_CASE, MINUS, NINE, POINT, ZERO, is_digit, scan_number

DEEPEST = 60  # open brackets inside one value: each takes a bit of a word
SPACE, TAB, NEWLINE, RETURN = b" \t\n\r"
QUOTE, BACKSLASH, COMMA, COLON, SLASH = b'"\\,:/'
OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT = b"[]{}"
LOWER_A, LOWER_F, LOWER_U = b"afu"
_LETTER_ESCAPES = sum(1 << (letter - LOWER_A) for letter in b"bfnrt")


def spelling(word: bytes) -> tuple[int, int]:
    """Up to eight bytes and their count, for `spells`."""
    return signed(int.from_bytes(word, "little")), len(word)


_LITERALS = tuple(map(spelling, (b"null", b"true", b"false", b"NaN", b"Infinity")))
_INFINITY = _LITERALS[-1]


@inlined
def spells(text: Bytes, at: int, expected: tuple[int, int]) -> bool:
    word, length = expected
    return (word_at(text, at) ^ word) << (64 - 8 * length) == 0


@inlined
def fault_at(at: int, too_deep: bool) -> int:
    return -1 - (2 * at + too_deep)


def read_fault(fault: int) -> tuple[int, bool]:
    """The position of a fault, and whether the nesting was too deep there."""
    at, too_deep = divmod(-1 - fault, 2)
    return at, bool(too_deep)


@inlined
def is_space(byte: int) -> bool:
    return byte == SPACE or byte == NEWLINE or byte == RETURN or byte == TAB


@inlined
def _bytes_equal(text: Bytes, at: int, byte: int) -> int:
    return bytes_between(text, at, byte, byte)


@helper
def _skip_indent(text: Bytes, at: int) -> int:
    while is_space(byte_at(text, at)):
        at += 1 + trailing_zeros(~_bytes_equal(text, at + 1, SPACE))
    return at


@inlined
def skip_space(text: Bytes, at: int) -> int:
    if byte_at(text, at) > SPACE:
        return at
    if byte_at(text, at) == SPACE and byte_at(text, at + 1) > SPACE:
        return at + 1
    return _skip_indent(text, at)


@inlined
def _escape_length(text: Bytes, at: int) -> int:
    byte = byte_at(text, at + 1)
    if byte == LOWER_U:
        for offset in range(2, 6):
            digit = byte_at(text, at + offset)
            if not (is_digit(digit) or LOWER_A <= digit | LOWER_CASE <= LOWER_F):
                return 0
        return 6
    is_letter = LOWER_A <= byte < LOWER_U and (_LETTER_ESCAPES >> (byte - LOWER_A)) & 1 == 1
    return 2 if is_letter or byte == QUOTE or byte == BACKSLASH or byte == SLASH else 0


@inlined
def _utf8_length(text: Bytes, at: int) -> int:
    """Surrogates pass, as they do in `json.loads`; overlong and out-of-range forms do not."""
    lead, second = byte_at(text, at), byte_at(text, at + 1)
    overlong = (lead == 0xE0 and second < 0xA0) or (lead == 0xF0 and second < 0x90)
    if lead < 0xC2 or lead > 0xF4 or overlong or (lead == 0xF4 and second > 0x8F):
        return 0
    length = 2 + (lead >= 0xE0) + (lead >= 0xF0)
    return length if trailing_zeros(~bytes_between(text, at + 1, 0x80, 0xBF)) >= length - 1 else 0


@helper
def skip_string(text: Bytes, at: int) -> int:
    at += 1
    while True:
        plain = bytes_between(text, at, SPACE, 0x7F) ^ _bytes_equal(text, at, QUOTE) ^ _bytes_equal(text, at, BACKSLASH)
        run = trailing_zeros(~plain)
        if run == BLOCK:
            at += BLOCK
            continue
        at += run
        if byte_at(text, at) == QUOTE:
            return at + 1
        length = _escape_length(text, at) if byte_at(text, at) == BACKSLASH else _utf8_length(text, at)
        if length == 0:
            return fault_at(at, False)
        at += length


@inlined
def skip_colon(text: Bytes, at: int) -> int:
    at = skip_space(text, at)
    return skip_space(text, at + 1) if byte_at(text, at) == COLON else fault_at(at, False)


@inlined
def skip_key(text: Bytes, at: int) -> int:
    """Step over a key and its colon."""
    at = skip_string(text, at) if byte_at(text, at) == QUOTE else fault_at(at, False)
    return skip_colon(text, at) if at >= 0 else at


@inlined
def _wide_between(text: Bytes, at: int, low: int, high: int) -> int:
    mask = 0
    for offset in range(0, 64, BLOCK):
        mask |= bytes_between(text, at + offset, low, high) << offset
    return mask


@inlined
def _after(marks: int, earlier_marks: int) -> int:
    """The bytes that follow a marked one."""
    return marks << 1 | shift_right(earlier_marks, 63)


@inlined
def _skip_plain_items(text: Bytes, start: int) -> int:
    """Step over array items like `12.5, ` 64 bytes at a time: outlines are most of a ground-truth file."""
    at, end, digits, points, first_zeros, in_fraction = start, start, 0, 0, 0, 0
    while True:
        last_digits, last_points, last_zeros = digits, points, first_zeros
        digits = _wide_between(text, at, ZERO, NINE)
        points = _wide_between(text, at, POINT, POINT)
        commas = _wide_between(text, at, COMMA, COMMA)
        spaces = _wide_between(text, at, SPACE, SPACE) | _wide_between(text, at, NEWLINE, NEWLINE)
        after_digit, after_point = _after(digits, last_digits), _after(points, last_points)
        first_zeros = _wide_between(text, at, ZERO, ZERO) & ~(after_digit | after_point)
        past_fractions = wrapping_add(after_point | in_fraction, digits)  # a carry runs through each fraction
        irregular = ~(digits | points | commas | spaces) | (past_fractions & points)
        irregular |= ((points | commas) & ~after_digit) | (spaces & after_digit)
        irregular |= (after_point & ~digits) | (_after(first_zeros, last_zeros) & digits)
        sound_commas = commas & wrapping_add(irregular, -1) & ~irregular
        end = at + 64 - leading_zeros(sound_commas) if sound_commas else end
        if irregular:
            return end
        at, in_fraction = at + 64, shift_right(digits & ~past_fractions, 63)


@inlined
def _skip_scalar(text: Bytes, at: int) -> int:
    if byte_at(text, at) == QUOTE:
        return skip_string(text, at)
    end = scan_number(text, at).end
    if end > at:
        return end
    for literal in _LITERALS:
        if spells(text, at, literal):
            return at + literal[1]
    if byte_at(text, at) == MINUS and spells(text, at + 1, _INFINITY):
        return at + 1 + _INFINITY[1]
    return fault_at(at, False)


@helper
def skip_value(text: Bytes, at: int) -> int:
    depth, in_object = 0, 0  # a bit for each open bracket, the innermost lowest
    while True:
        if in_object & 1:
            at = skip_key(text, at)
            if at < 0:
                return at
        elif depth and is_digit(byte_at(text, at)):
            at = skip_space(text, _skip_plain_items(text, at))
        byte = byte_at(text, at)
        if byte == OPEN_ARRAY or byte == OPEN_OBJECT:
            if depth == DEEPEST:
                return fault_at(at, True)
            at = skip_space(text, at + 1)
            if byte_at(text, at) != (CLOSE_ARRAY if byte == OPEN_ARRAY else CLOSE_OBJECT):
                depth, in_object = depth + 1, 2 * in_object + (byte == OPEN_OBJECT)
                continue
            at += 1
        else:
            at = _skip_scalar(text, at)
        while True:
            if depth == 0 or at < 0:
                return at
            at = skip_space(text, at)
            if byte_at(text, at) == COMMA:
                at = skip_space(text, at + 1)
                break
            if byte_at(text, at) != (CLOSE_OBJECT if in_object & 1 else CLOSE_ARRAY):
                return fault_at(at, False)
            at, depth, in_object = at + 1, depth - 1, in_object >> 1


@kernel
def end_of_value(text: Bytes, at: int) -> int:
    return skip_value(text, at)


@brief_kernel
def end_of_space(text: Bytes, at: int) -> int:
    return skip_space(text, at)
