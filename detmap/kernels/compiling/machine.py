"""Machine instructions that numba does not offer. Every word is a signed 64-bit integer.

The bodies here define the results; `lowering` gives each its instructions.
"""

import struct

import numpy as np

from detmap.kernels.compiling.runtime import Bytes, Doubles

BLOCK = 16  # bytes that `bytes_between` looks at
DOUBLES = 4  # and values that `doubles_at_most` does
_WORD = (1 << 64) - 1


def signed(value: int) -> int:
    """The low 64 bits of an integer, as a word."""
    return ((value + (1 << 63)) & _WORD) - (1 << 63)


def byte_at(text: Bytes, at: int) -> int:
    return int(text[at])


def word_at(text: Bytes, at: int) -> int:
    """Eight bytes, the first lowest."""
    return struct.unpack_from("<q", text.data, at)[0]


def bytes_between(text: Bytes, at: int, low: int, high: int) -> int:
    """One bit for each of the next 16 bytes: whether it is in low..high."""
    return sum(1 << offset for offset in range(BLOCK) if low <= text[at + offset] <= high)


def equal_bytes(text: Bytes, at: int, other: int) -> int:
    """One bit for each of the next 16 bytes: whether it is the same as at `other`."""
    return sum(1 << offset for offset in range(BLOCK) if text[at + offset] == text[other + offset])


def leading_digits(text: Bytes, at: int, point: int, count: int) -> int:
    """The first 16 of up to 32 digits as a number, with zeros after the last. The byte at + point is passed over."""
    digits = (text[at + place + (place >= point)] & 0x0F if place < count else 0 for place in range(BLOCK))
    return int("".join(map(str, digits)))


def doubles_at_most(values: Doubles, at: int, limit: float) -> int:
    """One bit for each of the next four values: whether it is at most `limit`."""
    return sum(1 << offset for offset in range(DOUBLES) if values[at + offset] <= limit)


def prefetch(values: np.ndarray, row: int) -> None:
    """Have the CPU fetch a row that is needed soon."""


def trailing_zeros(word: int) -> int:
    return (word & -word).bit_length() - 1 if word else 64


def leading_zeros(word: int) -> int:
    return 64 - (word & _WORD).bit_length()


def shift_right(word: int, places: int) -> int:
    """Shift zeros in, where `>>` repeats the sign."""
    return signed((word & _WORD) >> places)


def wrapping_add(first: int, second: int) -> int:
    """Add modulo 2**64. The compiler may assume that a plain `+` never overflows."""
    return signed(first + second)


def multiply_low(first: int, second: int) -> int:
    """Multiply modulo 2**64."""
    return signed(first * second)


def multiply_high(first: int, second: int) -> int:
    """The upper word of the unsigned 128-bit product."""
    return signed((first & _WORD) * (second & _WORD) >> 64)


def unsigned_less(first: int, second: int) -> bool:
    return first & _WORD < second & _WORD


def bits_of_double(value: float) -> int:
    return struct.unpack("<q", struct.pack("<d", value))[0]


def double_from_bits(word: int) -> float:
    return struct.unpack("<d", struct.pack("<q", word))[0]
