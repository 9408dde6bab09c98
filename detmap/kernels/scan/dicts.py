"""Fetch one field of many Python dicts into a column. `records` is the `id` of a tuple of them, and `key` of a str.

Each kernel says whether every record had such a value. The caller keeps its objects alive.
"""

from typing import NamedTuple

import numpy as np

from detmap.kernels.compiling import cpython
from detmap.kernels.compiling.machine import double_from_bits
from detmap.kernels.compiling.runtime import Doubles, DoubleTable, Integers, brief_kernel, inlined


class Known(NamedTuple):
    """The `id` of some objects in this process."""

    none: int
    float_type: int
    int_type: int
    int64_type: int
    int32_type: int
    bool_type: int
    float64_type: int
    float32_type: int
    float16_type: int
    list_type: int
    tuple_type: int
    array_type: int
    dict_type: int
    str_type: int
    bytes_type: int
    size_key: int
    counts_key: int


_NUMBER_TYPES = float, int, np.int64, np.int32, bool, np.float64, np.float32, np.float16
_KEYS = "size", "counts"
KNOWN = Known(*map(id, (None, *_NUMBER_TYPES, list, tuple, np.ndarray, dict, str, bytes, *_KEYS)))


@inlined
def type_of(value: int) -> int:
    return cpython.word_in(value + cpython.TYPE_AT)


@inlined
def failed() -> bool:
    has_failed = cpython.error_occurred() != 0
    if has_failed:
        cpython.clear_error()
    return has_failed


@inlined
def length_of_list(items: int) -> int:
    return cpython.word_in(items + cpython.LENGTH_AT)


@inlined
def list_item(items: int, place: int) -> int:
    """0 past its end."""
    return (
        cpython.word_in(cpython.word_in(items + cpython.ITEMS_AT) + 8 * place) if place < length_of_list(items) else 0
    )


@inlined
def _is_integer(kind: int, known: Known) -> bool:
    return kind == known.int_type or kind == known.int64_type or kind == known.int32_type


@inlined
def read_number(value: int, known: Known, numbers: Doubles, place: int) -> bool:
    """Only of these types, so that no code of the caller's runs meanwhile."""
    kind = type_of(value) if value else 0
    if kind == known.float_type:
        numbers[place] = double_from_bits(cpython.word_in(value + cpython.VALUE_AT))
        return True
    is_numpys = kind == known.float64_type or kind == known.float32_type or kind == known.float16_type
    if not (is_numpys or _is_integer(kind, known) or kind == known.bool_type):
        return False
    numbers[place] = cpython.as_double(value)
    return not (numbers[place] == -1 and failed())


@inlined
def read_sequence(sequence: int, known: Known, numbers: Doubles) -> bool:
    """Whether it is a list, tuple or array of just so many numbers."""
    kind = type_of(sequence)
    if kind == known.list_type:
        is_read, place = length_of_list(sequence) == len(numbers), 0
        while is_read and place < len(numbers):
            is_read, place = read_number(list_item(sequence, place), known, numbers, place), place + 1
        return is_read
    is_read, place = (
        (kind == known.tuple_type or kind == known.array_type) and cpython.length_of(sequence) == len(numbers),
        0,
    )
    while is_read and place < len(numbers):
        item = cpython.sequence_item(sequence, place)
        is_read, place = read_number(item, known, numbers, place), place + 1
        cpython.release(item)
    return not failed() and is_read


@brief_kernel
def fetch_integers(records: int, key: int, known: Known, values: Integers) -> bool:
    for row in range(len(values)):
        value = cpython.dict_item(cpython.tuple_item(records, row), key)
        if value == 0 or not _is_integer(type_of(value), known):
            return False
        values[row] = cpython.as_integer(value)
        if values[row] == -1 and failed():
            return False
    return True


@brief_kernel
def fetch_numbers(records: int, key: int, known: Known, is_required: bool, values: Doubles) -> bool:
    """Where a key that is not required is absent, the value stays."""
    for row in range(len(values)):
        value = cpython.dict_item(cpython.tuple_item(records, row), key)
        if not (read_number(value, known, values, row) if value else not is_required):
            return False
    return True


@brief_kernel
def fetch_sequences(records: int, key: int, known: Known, values: DoubleTable) -> bool:
    for row in range(len(values)):
        sequence = cpython.dict_item(cpython.tuple_item(records, row), key)
        if sequence == 0 or not read_sequence(sequence, known, values[row]):
            return False
    return True
