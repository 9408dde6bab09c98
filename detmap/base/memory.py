"""Allocate large arrays so that they are quick to touch for the first time."""

import contextlib
import math
import mmap
from typing import Any

import numpy as np

_HUGE_PAGE = 2 << 20
_HAS_HUGE_PAGES = hasattr(mmap, "MADV_HUGEPAGE")


def empty(shape: int | tuple[int, ...], dtype: Any = np.float64) -> np.ndarray:
    """As `np.empty`, but on huge pages if large, which go back to the system as soon as the array is dropped.

    Faults on small pages would take a third of an evaluation. The system grants huge ones only on aligned stretches.
    """
    count = math.prod(shape) if isinstance(shape, tuple) else int(shape)
    if count < _HUGE_PAGE // 32 or (size := count * np.dtype(dtype).itemsize) < _HUGE_PAGE // 2 or not _HAS_HUGE_PAGES:
        return np.empty(shape, dtype)
    try:
        mapped = mmap.mmap(-1, size + 2 * _HUGE_PAGE, access=mmap.ACCESS_COPY)
    except OSError as error:
        raise MemoryError(f"There is no room for an array of {size:,} bytes.") from error
    block = np.frombuffer(mapped, np.uint8)
    start = -block.__array_interface__["data"][0] % _HUGE_PAGE
    with contextlib.suppress(OSError):  # a kernel that was built without them
        mapped.madvise(mmap.MADV_HUGEPAGE, start, round(size / _HUGE_PAGE) * _HUGE_PAGE)
    return block[start : start + size].view(dtype).reshape(shape)


def copied(array: np.ndarray, dtype: Any) -> np.ndarray:
    copy = empty(array.shape, dtype)
    np.copyto(copy, array, casting="unsafe")
    return copy
