"""Allocate large arrays so that they are quick to touch for the first time."""

import math
from typing import Any

import numpy as np

_HUGE_PAGE = 2 << 20


def empty(shape: int | tuple[int, ...], dtype: Any = np.float64) -> np.ndarray:
    """As `np.empty`, but on whole huge pages if large.

    Faults on small pages would take a third of an evaluation. numpy asks for huge pages from 4 MiB
    up, and the system can grant them only on aligned stretches.
    """
    count = math.prod(shape) if isinstance(shape, tuple) else int(shape)
    if count < _HUGE_PAGE // 32 or (size := count * np.dtype(dtype).itemsize) < _HUGE_PAGE // 4:
        return np.empty(shape, dtype)
    block = np.empty(size + (-size) % _HUGE_PAGE + _HUGE_PAGE, np.uint8)
    start = -block.__array_interface__["data"][0] % _HUGE_PAGE
    return block[start : start + size].view(dtype).reshape(shape)


def copied(array: np.ndarray, dtype: Any) -> np.ndarray:
    copy = empty(array.shape, dtype)
    np.copyto(copy, array, casting="unsafe")
    return copy
