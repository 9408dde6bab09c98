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
    list_type: int
    tuple_type: int
    array_type: int
    dict_type: int
    str_type: int
    bytes_type: int
    size_key: int
    counts_key: int


_KNOWN_OBJECTS = None, float, int, np.int64, np.int32, list, tuple, np.ndarray, dict, str, bytes, "size", "counts"
KNOWN = Known(*map(id, _KNOWN_OBJECTS))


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
def read_number(value: int, known: Known, numbers: Doubles, place: int) -> bool:
    if type_of(value) == known.float_type:
        numbers[place] = double_from_bits(cpython.word_in(value + cpython.VALUE_AT))
        return True
    cpython.hold(value)  # its `__float__` may run any code
    numbers[place] = cpython.as_double(value)
    cpython.release(value)
    return not (numbers[place] == -1 and failed())


@inlined
def _read_item(sequence: int, place: int, known: Known, numbers: Doubles) -> bool:
    if type_of(sequence) == known.list_type and place < cpython.word_in(sequence + cpython.LENGTH_AT):
        return read_number(
            cpython.word_in(cpython.word_in(sequence + cpython.ITEMS_AT) + 8 * place), known, numbers, place
        )
    item = cpython.sequence_item(sequence, place)
    is_read = item != 0 and read_number(item, known, numbers, place)
    cpython.release(item)
    return is_read


@inlined
def read_sequence(sequence: int, known: Known, numbers: Doubles) -> bool:
    """Whether it is a list, tuple or array of just so many numbers."""
    kind = type_of(sequence)
    if kind != known.list_type and kind != known.tuple_type and kind != known.array_type:
        return False
    cpython.hold(sequence)
    is_read, place = cpython.length_of(sequence) == len(numbers), 0
    while is_read and place < len(numbers):
        is_read, place = _read_item(sequence, place, known, numbers), place + 1
    cpython.release(sequence)
    if not is_read:
        cpython.clear_error()
    return is_read


@brief_kernel
def fetch_integers(records: int, key: int, known: Known, values: Integers) -> bool:
    for row in range(len(values)):
        value = cpython.dict_item(cpython.tuple_item(records, row), key)
        kind = type_of(value) if value else 0
        if kind != known.int_type and kind != known.int64_type and kind != known.int32_type:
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
