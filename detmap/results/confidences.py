"""The confidences and other numbers that a caller asks a result about."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from detmap.base.errors import InputError, shown
from detmap.data.arrays import as_numbers

PER_CLASS, OTHER_CLASSES = "per-class", "*"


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


def share(given: Any, name: str) -> float:
    if not 0 <= (value := one_number(given, name)) <= 1:
        raise InputError(f"A {name} lies between 0 and 1, so {shown(given)} cannot be reached.")
    return value


def stated_conf(conf: Any) -> Any:
    """None, a number, a mapping or `PER_CLASS`. Text may spell any of the last three."""
    if isinstance(conf, Mapping):
        return dict(conf)
    if not isinstance(conf, str):
        return checked_conf(conf)
    if conf == PER_CLASS:
        return conf
    pairs = [part.rpartition("=") for part in conf.split(",")]
    try:
        table = {name.strip(): float(value) for name, _, value in pairs}
    except ValueError:
        table = {}
    if list(table) == [""] and len(pairs) == 1:
        return checked_conf(table[""])
    if "" in table or len(table) < len(pairs):
        raise InputError(
            f"The confidence {shown(conf)} must be a number, {PER_CLASS}, or one for each class, as in cat=0.4,*=0.25."
        )
    return table
