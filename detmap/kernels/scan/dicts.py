"""Fetch one field of many Python dicts into a column. `records` is the `id` of a tuple of them, and `key` of a str.

Each kernel says whether every record was a dict with such a value. The caller keeps its objects alive.
"""

from detmap.kernels.compiling import cpython
from detmap.kernels.compiling.runtime import Doubles, DoubleTable, Integers, brief_kernel, inlined


@inlined
def _is_of(value: int, kinds: Integers) -> bool:
    own = cpython.type_of(value)
    cpython.release(own)
    for kind in kinds:  # noqa: SIM110
        if own == kind:
            return True
    return False


@inlined
def _failed() -> bool:
    has_failed = cpython.error_occurred() != 0
    cpython.clear_error()
    return has_failed


@inlined
def _take_double(held: int, values: Doubles, place: int) -> bool:
    values[place] = cpython.as_double(held)
    cpython.release(held)
    return not (values[place] == -1 and _failed())


@brief_kernel
def fetch_integers(records: int, key: int, kinds: Integers, values: Integers) -> bool:
    for row in range(len(values)):
        value = cpython.dict_item(cpython.tuple_item(records, row), key)
        if value == 0 or not _is_of(value, kinds):
            return False
        values[row] = cpython.as_integer(value)
        if values[row] == -1 and _failed():
            return False
    return True


@brief_kernel
def fetch_numbers(records: int, key: int, is_required: bool, values: Doubles) -> bool:
    """Where a key that is not required is absent, the value stays."""
    for row in range(len(values)):
        value = cpython.dict_item(cpython.tuple_item(records, row), key)
        if value:
            cpython.hold(value)  # its `__float__` may run any code
            if not _take_double(value, values, row):
                return False
        elif is_required:
            return False
    return True


@inlined
def _read_sequence(sequence: int, values: Doubles) -> bool:
    if cpython.length_of(sequence) != len(values):
        return False
    for place in range(len(values)):
        item = cpython.sequence_item(sequence, place)
        if item == 0 or not _take_double(item, values, place):
            return False
    return True


@brief_kernel
def fetch_sequences(records: int, key: int, kinds: Integers, values: DoubleTable) -> bool:
    for row in range(len(values)):
        sequence = cpython.dict_item(cpython.tuple_item(records, row), key)
        if sequence == 0 or not _is_of(sequence, kinds):
            return False
        cpython.hold(sequence)
        is_read = _read_sequence(sequence, values[row])
        cpython.release(sequence)
        if not is_read:
            cpython.clear_error()
            return False
    return True
