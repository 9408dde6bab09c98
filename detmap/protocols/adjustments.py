"""A caller's own thresholds, caps and size ranges."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from detmap.base.errors import InputError, shown
from detmap.base.messages import Remedy
from detmap.protocols.rules import SizeRange
from detmap.protocols.sigmas import NAMED_SIGMAS

MOST_THRESHOLDS, MOST_RECALLS, MOST_CAPS, MOST_SIZES, MOST_POINTS = 1001, 10_001, 20, 50, 10_000


def _numbers(given: Any, option: str, most: int) -> list[float]:
    """One number, several, or text such as `0.5,0.75`."""
    try:
        values = np.array(given.split(",") if isinstance(given, str) else given, dtype=np.float64).ravel()
    except (ValueError, TypeError):
        values = np.empty(0)
    if not 0 < len(values) <= most or np.isnan(values).any():
        raise InputError(f"{option} must be a number or a list of up to {most} numbers, not {shown(given)}.")
    return values.tolist()


def _fractions(given: Any, option: str, most: int) -> tuple[float, ...]:
    values = _numbers(given, option, most)
    if not all(0 <= value <= 1 + 1e-6 for value in values):
        raise InputError(f"{option} thresholds lie between 0 and 1, so {shown(given)} cannot be used. 50% is 0.5.")
    return tuple(values)


def iou_list(given: Any) -> tuple[float, ...]:
    return _fractions(given, "iou", MOST_THRESHOLDS)


def recall_points(given: Any) -> tuple[float, ...]:
    return _fractions(given, "recall", MOST_RECALLS)


def iou_thresholds(given: Any) -> tuple[float, ...]:
    """As `_numbers`, or text such as `0.5:0.95:0.05`."""
    if isinstance(given, str) and given.count(":") in (1, 2):
        low, high, step = (*_numbers(given.replace(":", ","), "iou", 3), 0.05)[:3]
        steps = (high - low) / step if step > 0 else -1
        if not (0 <= steps < MOST_THRESHOLDS and abs(steps - round(steps)) < 1e-6):
            raise InputError(
                f"iou {shown(given)} must read low:high:step, and reach high in up to {MOST_THRESHOLDS - 1:,} steps."
            )
        given = np.linspace(low, high, round(steps) + 1)
    return tuple(sorted(set(iou_list(given))))


def sigma_list(given: Any) -> tuple[float, ...]:
    """As `_numbers`, or the name of a skeleton."""
    if isinstance(given, str) and given.strip().lower() in NAMED_SIGMAS:
        return NAMED_SIGMAS[given.strip().lower()]
    values = np.array(_numbers(given.strip("[]() ") if isinstance(given, str) else given, "sigmas", MOST_POINTS))
    if not ((values > 0) & (values < np.inf)).all():
        raise InputError(f"sigmas must be positive, not {shown(given)}.")
    for name, known in NAMED_SIGMAS.items():
        if len(values) == len(known) and np.allclose(values / 10, known):
            raise InputError(f"These sigmas are {name}'s before their division by 10.", Remedy("sigmas", name))
    return tuple(values.tolist())


def caps(given: Any) -> tuple[int, ...]:
    values = _numbers(given, "max_dets", MOST_CAPS)
    if not all(1 <= cap < 2**31 and cap % 1 == 0 for cap in values):
        raise InputError(f"max_dets must be whole numbers from 1 to {2**31 - 1}, not {shown(given)}.")
    return tuple(sorted(set(map(int, values))))


def size_ranges(given: Any) -> tuple[SizeRange, ...]:
    """From a mapping of names to (least, most) areas, or text such as `tiny=0:256,big=256:inf`."""
    if isinstance(given, str):
        given = {
            name.strip(): ends.replace(":", ",") for name, _, ends in (part.partition("=") for part in given.split(","))
        }
    if not isinstance(given, Mapping) or len(given) > MOST_SIZES:
        raise InputError(f"sizes must map up to {MOST_SIZES} names to (least, most) areas, not {shown(given)}.")
    ranges = []
    for name, ends in given.items():
        areas = _numbers(ends, f"The size range {shown(name)}", 2)
        if len(areas) != 2 or areas[0] > areas[1] or not re.fullmatch(r"[^\W\d][\w-]*", str(name)):
            raise InputError(f"The size range {shown(name)} needs a word for a name and two rising areas: tiny=0:256.")
        ranges.append((str(name), areas[0], areas[1]))
    return tuple(ranges)
