"""Decimal text to doubles, rounded exactly as `float()` rounds.

Every text ends in `PADDING` zero bytes. No token holds a zero byte, so each loop stops there, and
no load reaches further than the padding.
"""

from typing import NamedTuple

import numpy as np

from detmap.kernels.compiling.machine import (
    BLOCK,
    bits_of_double,
    byte_at,
    bytes_between,
    double_from_bits,
    leading_digits,
    leading_zeros,
    multiply_high,
    multiply_low,
    shift_right,
    signed,
    trailing_zeros,
    unsigned_less,
    word_at,
    wrapping_add,
)
from detmap.kernels.compiling.runtime import Bytes, helper, inlined

PADDING = 128
MOST_DIGITS = 18  # as many as always fit in a word
ZERO, NINE, MINUS, PLUS, POINT, LOWER_E, _COMMA = b"09-+.e,"
LOWER_CASE = 0x20
_ZEROS, _PAST_NINE, _TOP_BITS = (signed(byte * 0x0101010101010101) for byte in (ZERO, 0x76, 0x80))
_INTEGER_POWERS = 10 ** np.arange(9, dtype=np.int64)
_EXACT_POWERS = np.array([float(10**power) for power in range(23)])
_LOWEST_POWER, _HIGHEST_POWER = -80, 40
_LAST_DIGITS = np.array([0] * 17 + [0x0F, 0x0F0F, 0x0F0F0F])  # by the count of digits: keeps those past the 16th


def _power_of_ten(power: int) -> tuple[int, int, int]:
    """The leading 128 bits of 10**power, cut off and not rounded, and the power of two of the first."""
    scaled = (10 ** max(power, 0) << 512) // 10 ** max(-power, 0)
    leading = scaled >> (scaled.bit_length() - 128)
    return signed(leading >> 64), signed(leading), scaled.bit_length() - 513


_WIDE_POWERS = np.array([_power_of_ten(power) for power in range(_LOWEST_POWER, _HIGHEST_POWER + 1)], dtype=np.int64)


class Number(NamedTuple):
    """A number in JSON's grammar: sign, then digits * 10**power."""

    end: int  # where the text stops being a number; the start if it never was one
    negative: bool
    digits: int  # meaningless if there are more than MOST_DIGITS significant ones
    digit_count: int
    power: int
    integer: bool


@inlined
def is_digit(byte: int) -> bool:
    return unsigned_less(byte - ZERO, 10)


@inlined
def _non_digits(word: int) -> int:
    """The top bit of each byte over 9. Only a byte of 0x8A or more can disturb the next."""
    return (wrapping_add(word, _PAST_NINE) | word) & _TOP_BITS


@inlined
def _combine(word: int, count: int) -> int:
    """The first `count` digits of a word as a number: neighbours join into pairs, fours and eights."""
    word <<= 64 - 8 * count
    word = shift_right(multiply_low(word, (10 << 8) + 1), 8) & 0x00FF00FF00FF00FF
    word = shift_right(multiply_low(word, (100 << 16) + 1), 16) & 0x0000FFFF0000FFFF
    return shift_right(multiply_low(word, (10_000 << 32) + 1), 32)


@inlined
def _append_digits(text: Bytes, at: int, digits: int) -> tuple[int, int]:
    """Read a run of at least one digit, eight at a time."""
    while True:
        word = word_at(text, at) ^ _ZEROS
        count = trailing_zeros(_non_digits(word)) >> 3
        digits = wrapping_add(multiply_low(digits, _INTEGER_POWERS[count]), _combine(word, count))
        at += count
        if count < 8 or not is_digit(byte_at(text, at)):
            return at, digits


@helper
def _read_exponent(text: Bytes, start: int) -> tuple[int, int]:
    sign = byte_at(text, start + 1)
    at = start + 2 if sign == MINUS or sign == PLUS else start + 1
    if not is_digit(byte_at(text, at)):
        return start, 0
    exponent = 0
    while is_digit(byte_at(text, at)):
        exponent = min(exponent * 10 + byte_at(text, at) - ZERO, 1 << 50)
        at += 1
    return at, -exponent if sign == MINUS else exponent


@inlined
def scan_number(text: Bytes, start: int) -> Number:
    first = start
    negative = byte_at(text, start) == MINUS
    if negative:
        first += 1
    if not is_digit(byte_at(text, first)):
        return Number(start, False, 0, 0, 0, False)
    at, digits = _append_digits(text, first, 0)
    if (byte_at(text, first) == ZERO) & (at > first + 1):
        return Number(first + 1, negative, 0, 1, 0, True)  # JSON ends a number at a leading zero
    whole_end, power = at, 0
    if byte_at(text, at) == POINT and is_digit(byte_at(text, at + 1)):
        at, digits = _append_digits(text, at + 1, digits)
        power = whole_end + 1 - at
    digit_count = whole_end - first - power
    if byte_at(text, at) | LOWER_CASE == LOWER_E:
        at, exponent = _read_exponent(text, at)
        power += exponent
    return Number(at, negative, digits, digit_count, power, at == whole_end)


@inlined
def _scale(digits: int, power: int) -> float:
    """digits * 10**power by the method of Eisel and Lemire, or NaN where 128 bits cannot decide."""
    if digits == 0:
        return 0.0
    if power < _LOWEST_POWER or power > _HIGHEST_POWER:
        return np.nan
    entry = power - _LOWEST_POWER
    shift = leading_zeros(digits)
    digits <<= shift
    high = multiply_high(digits, _WIDE_POWERS[entry, 0])
    top = shift_right(high, 1)  # the true product is less than two units above this
    if float(top) != float(top + 2):
        carried = multiply_high(digits, _WIDE_POWERS[entry, 1])
        low = wrapping_add(multiply_low(digits, _WIDE_POWERS[entry, 0]), carried)
        if low == 0 or low == -1:  # and less than two units of `low` above this
            return np.nan
        top = (
            shift_right(wrapping_add(high, int(unsigned_less(low, carried))), 1) | 1
        )  # the last bit stands for the rest
    return double_from_bits(bits_of_double(float(top)) + ((_WIDE_POWERS[entry, 2] + 2 - shift) << 52))


@inlined
def _long_magnitude(text: Bytes, first: int, number: Number) -> float:
    at, significant = first, number.digit_count
    while significant > MOST_DIGITS and (byte_at(text, at) == ZERO or byte_at(text, at) == POINT):
        significant -= byte_at(text, at) == ZERO
        at += 1
    if significant <= MOST_DIGITS:
        return _scale(number.digits, number.power)
    digits, taken = 0, 0
    while taken < MOST_DIGITS:
        if byte_at(text, at) != POINT:
            digits = digits * 10 + byte_at(text, at) - ZERO
            taken += 1
        at += 1
    # The digits that were cut off cannot matter if both ends of their range round alike.
    power = number.power + significant - MOST_DIGITS
    below = _scale(digits, power)
    return below if below == _scale(digits + 1, power) else np.nan


@helper
def _read_any_double(text: Bytes, start: int) -> tuple[int, float]:
    number = scan_number(text, start)
    if number.digit_count <= 15 and -22 <= number.power <= 0:
        value = number.digits / _EXACT_POWERS[-number.power]  # both are exact, so this rounds once
    else:
        value = _long_magnitude(text, start + number.negative, number)
        if value != value:
            return start, value
    if number.negative and not (number.integer and value == 0):
        value = -value
    return number.end, value


@inlined
def read_long_decimal(text: Bytes, start: int) -> tuple[int, float]:
    """As `read_double`. Nothing branches on the length of a number like 40.869590759277344, as float32 is written."""
    stops = ~(bytes_between(text, start, ZERO, NINE) | bytes_between(text, start + BLOCK, ZERO, NINE) << BLOCK)
    point, length = trailing_zeros(stops), trailing_zeros(stops & wrapping_add(stops, -1))
    zero = int(byte_at(text, start) == ZERO)
    count = length - 1 - zero  # of digits, without the zero in 0.5
    if (
        (byte_at(text, start + point) == POINT)
        & unsigned_less(point - 1, 1 if zero else 15)
        & (point + 1 < length)
        & (count <= 19)
        & (byte_at(text, start + length) | LOWER_CASE != LOWER_E)
    ):
        # With zeros after them to make 19.
        sixteen = leading_digits(text, start + zero, point - zero, count)
        three = _combine(word_at(text, start + zero + 17) & _LAST_DIGITS[count], 3)
        value = _scale(wrapping_add(multiply_low(sixteen, 1000), three), point - zero - 19)
        if value == value:
            return start + length, value
    return _read_any_double(text, start)


@inlined
def read_double(text: Bytes, start: int) -> tuple[int, float]:
    """The end and value of a number. The end is the start for no number, or a rare one that is left to `float()`."""
    word = word_at(text, start) ^ _ZEROS
    stops = _non_digits(word)
    later_stops = stops & wrapping_add(stops, -1)
    point, length = trailing_zeros(stops) >> 3, trailing_zeros(later_stops) >> 3
    starts_well = point > 0 and word & 0xFF >= int(point > 1)  # no zero leads other digits
    # Most are like 123.456 or 123, and fit one word.
    if byte_at(text, start + point) != POINT:
        if starts_well and point < 8 and byte_at(text, start + point) | LOWER_CASE != LOWER_E:
            return start + point, float(_combine(word, point))
    elif later_stops and starts_well and point + 1 < length and byte_at(text, start + length) | LOWER_CASE != LOWER_E:
        whole = (1 << 8 * point) - 1
        digits = _combine((word & whole) | (shift_right(word, 8) & ~whole), length - 1)
        return start + length, digits / _EXACT_POWERS[length - 1 - point]
    return read_long_decimal(text, start)


@inlined
def read_short_integer(text: Bytes, start: int) -> tuple[int, int]:
    """The end and value of a positive integer of up to eight digits before a comma. Else the end is the start."""
    word = word_at(text, start) ^ _ZEROS
    length = trailing_zeros(_non_digits(word)) >> 3
    if byte_at(text, start + length) == _COMMA and length > 0 and word & 0xFF != 0:
        return start + length, _combine(word, length)
    return start, 0


@inlined
def read_confidence(text: Bytes, start: int) -> tuple[int, float]:
    """As `read_double`, but a number between 0.000001 and 1 is cut to six decimals, which is far quicker."""
    first = word_at(text, start) ^ _ZEROS ^ (POINT ^ ZERO) << 8
    digits = bytes_between(text, start + 8, ZERO, NINE)
    end = start + 8 + trailing_zeros(~digits)
    if (first & 0xFFFF == 0) & (first != 0) & (_non_digits(first) == 0) & (byte_at(text, end) == _COMMA):
        return end, _combine(first, 8) / 1e6
    return read_long_decimal(text, start)
