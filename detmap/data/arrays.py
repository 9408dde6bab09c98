"""Take arrays, lists and tensors from callers."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from detmap.base.errors import InputError, shown

RowTable = TypeVar("RowTable", bound=tuple[Any, ...])


def length_of(value: Any) -> int | None:
    """None for a single value. An array without dimensions is one, though it has a `__len__`."""
    try:
        return len(value)
    except TypeError:
        return None


def as_array(values: Any, field: str) -> np.ndarray:
    """A numpy view or copy. A tensor may be on any device, of any precision and part of a graph."""
    if type(values) is np.ndarray:
        return values
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        if values.is_floating_point() and values.element_size() < 4:
            values = values.float()  # numpy has no bfloat16
        return values.numpy()
    if isinstance(values, np.ndarray) and np.ma.is_masked(values):
        raise InputError(f"{field} has masked entries. Leave those rows out.")
    try:
        return np.asarray(values)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{field} is not an array of equal rows: {shown(values)}.") from error


def as_numbers(values: Any, field: str) -> np.ndarray:
    """An array of real numbers, still in its own dtype."""
    array = as_array(values, field)
    if array.dtype.kind in "fiub":
        return array
    if array.dtype.kind in "OV" and not array.dtype.names:  # pandas' columns, Decimal, bfloat16
        try:
            return array.astype(np.float64)
        except (ValueError, TypeError, OverflowError):
            pass
    raise InputError(f"{field} must hold numbers, not {shown(array.ravel()[:3])}.")


def as_column(array: np.ndarray, field: str, length: int) -> np.ndarray:
    """One value for each of `length` boxes."""
    if array.size != length or (length and array.ndim > 1 and array.shape != (length, 1)):
        raise InputError(f"{field} has shape {array.shape}, but it needs one value for each of the {length} boxes.")
    return array.reshape(length)


def native(array: np.ndarray, dtype: Any) -> np.ndarray:
    """The array in the form that kernels read, copied only if it has to be."""
    array = np.ascontiguousarray(array, dtype)
    return array if array.flags.aligned else array.copy()


def frozen(array: np.ndarray) -> np.ndarray:
    array.flags.writeable = False
    return array


def take(table: RowTable, rows: np.ndarray) -> RowTable:
    """Some rows of a named tuple of columns."""
    build: Callable[..., RowTable] = type(table)
    return build(*(None if column is None else column.take(rows, axis=0) for column in table))
