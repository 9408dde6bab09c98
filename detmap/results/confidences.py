"""The confidences and other numbers that a caller asks a result about."""

from typing import Any

import numpy as np

from detmap.base.errors import InputError, shown
from detmap.data.arrays import as_numbers


def checked_confidences(given: Any, name: str = "confidence") -> Any:
    values = as_numbers(given, name).astype(np.float64)
    if np.isnan(values).any():
        raise InputError(f"{name} cannot be NaN.")
    return values if values.ndim else float(values)


def one_number(given: Any, name: str) -> float:
    if not isinstance(value := checked_confidences(given, name), float):
        raise InputError(f"{name} must be one number, not {shown(given)}.")
    return value


def checked_conf(conf: float | None) -> float | None:
    return None if conf is None else one_number(conf, "conf")
