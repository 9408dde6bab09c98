"""Read shapes that are plain Python values: numbers, lists of them, and run lengths. Any other becomes OTHER_FORM,
and the column is then of no use.

`values` is the `id` of a tuple of them.
"""

import numpy as np

from detmap.kernels.compiling import cpython
from detmap.kernels.compiling.runtime import Bytes, Doubles, DoubleTable, IntegerTable, brief_kernel, helper, inlined
from detmap.kernels.flags import COUNTS, NOTHING, NUMBERS, OTHER_FORM, PARTS, STRING
from detmap.kernels.scan.dicts import Known, length_of_list, list_item, read_number, read_sequence, type_of


@inlined
def _is_list(value: int, known: Known) -> bool:
    return value != 0 and type_of(value) == known.list_type


@inlined
def _form_and_length(value: int, known: Known) -> tuple[int, int]:
    kind = type_of(value)
    if kind == known.dict_type:
        counts = cpython.dict_item(value, known.counts_key)
        if counts and (type_of(counts) == known.str_type or type_of(counts) == known.bytes_type):
            return STRING, cpython.length_of(counts)
        return (COUNTS, length_of_list(counts)) if _is_list(counts, known) else (OTHER_FORM, 0)
    if kind == known.float_type or kind == known.int_type:
        return NUMBERS, 1
    if kind != known.list_type:
        return NOTHING if value == known.none else OTHER_FORM, 0
    if not _is_list(list_item(value, 0), known):
        return NUMBERS if length_of_list(value) else NOTHING, length_of_list(value)
    length = 0
    for place in range(length_of_list(value)):
        if not _is_list(list_item(value, place), known):
            return OTHER_FORM, 0
        length += length_of_list(list_item(value, place)) + 1
    return PARTS, length


@brief_kernel
def lay_out_values(values: int, known: Known, forms: Bytes, spans: IntegerTable) -> tuple[int, int]:
    """Returns how many numbers and characters they hold."""
    numbers, characters = 0, 0
    for row in range(len(forms)):
        form, length = _form_and_length(cpython.tuple_item(values, row), known)
        start = characters if form == STRING else numbers
        forms[row], spans[row, 0], spans[row, 1] = form, start, start + length
        numbers, characters = (numbers, start + length) if form == STRING else (start + length, characters)
    return numbers, characters


@helper
def _read_finite(value: int, known: Known, numbers: Doubles) -> bool:
    if value == 0 or not read_sequence(value, known, numbers):
        return False
    are_finite = True
    for number in numbers:
        are_finite &= abs(number) < np.inf
    return are_finite


@inlined
def _read_parts(value: int, known: Known, numbers: Doubles) -> bool:
    at, place = 0, 0
    while at < len(numbers):
        part, place = list_item(value, place), place + 1
        end = at + length_of_list(part) if _is_list(part, known) else len(numbers)
        if end >= len(numbers) or not _read_finite(part, known, numbers[at:end]):
            return False
        numbers[end], at = np.nan, end + 1
    return True


@inlined
def _read_string(counts: int, known: Known, target: int, length: int) -> bool:
    """A string that is not ASCII is cut short, after the first character that makes it invalid."""
    is_text = counts != 0 and type_of(counts) == known.str_type
    if not (is_text or (counts != 0 and type_of(counts) == known.bytes_type)) or cpython.length_of(counts) != length:
        return False
    source = cpython.utf8_of(counts, 0) if is_text else cpython.content_of(counts)
    if source == 0:
        cpython.clear_error()
        return False
    cpython.copy_bytes(target, source, length)
    return True


@brief_kernel
def read_values(
    values: int, known: Known, forms: Bytes, spans: IntegerTable, sizes: DoubleTable, numbers: Doubles, text: int
) -> None:
    """As they were laid out. `text` is the address of room for the characters."""
    for row in range(len(forms)):
        value, form, start, stop = cpython.tuple_item(values, row), forms[row], spans[row, 0], spans[row, 1]
        is_read, sizes[row, 0], sizes[row, 1] = True, np.nan, np.nan
        if form == STRING or form == COUNTS:
            is_read = _read_finite(cpython.dict_item(value, known.size_key), known, sizes[row])
            value = cpython.dict_item(value, known.counts_key)
        if form == STRING:
            is_read = is_read and _read_string(value, known, text + start, stop - start)
        elif form == PARTS:
            is_read = _read_parts(value, known, numbers[start:stop])
        elif form == NUMBERS and not _is_list(value, known):
            is_read = read_number(value, known, numbers, start) and abs(numbers[start]) < np.inf
        elif form == NUMBERS or form == COUNTS:
            is_read = is_read and _read_finite(value, known, numbers[start:stop])
        if not is_read:
            forms[row] = OTHER_FORM
