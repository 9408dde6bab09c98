"""The rules by which each benchmark scores, as data. docs/protocols.md tabulates them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from detmap.base.errors import InputError, shown

SizeRange = tuple[str, float, float]
EVERY_SIZE: SizeRange = ("", 0.0, np.inf)
MOST_THRESHOLDS, MOST_CAPS, MOST_SIZES = 10_001, 20, 50


@dataclass(frozen=True)
class Protocol:
    """The defaults are COCO's."""

    name: str = "coco"
    thresholds: tuple[float, ...] = tuple(np.linspace(0.5, 0.95, 10).tolist())
    equal_counts: bool = True  # an IoU exactly on the threshold
    pixels: Literal["continuous", "whole pixels", "float32"] = "continuous"
    matcher: Literal["greedy", "best only"] = "greedy"
    iou_ties: Literal["later", "earlier"] = "later"
    crowds: Literal["region", "group", "difficult", "absent", "plain"] = "region"
    difficult: Literal["ignored", "ignored repeatedly", "absent"] = "ignored"
    caps: tuple[int, ...] = (1, 10, 100)  # rising; none for no limit
    cap_per: Literal["class", "image"] = "class"
    cap_grows: bool = False  # to the most objects in any image
    federated: bool = False  # a class is scored only in the images that verify it
    drops_empty: Literal["nothing", "detections", "both"] = "nothing"
    reads_ignore: bool = False  # an annotation's `ignore` key
    interpolation: Literal["101-point", "11-point", "all-point", "trapezoid", "sloped trapezoid"] = "101-point"
    recalls: tuple[float, ...] | None = None  # in place of the 101 points
    sizes: tuple[SizeRange, ...] = (("", 0.0, 1e10), ("s", 0.0, 32.0**2), ("m", 32.0**2, 96.0**2), ("l", 96.0**2, 1e10))
    figures: Literal["coco", "lvis", "ultralytics", "per threshold"] = "coco"  # which keys `stats` has


COCO = Protocol()
_VOC12 = Protocol(
    name="voc12",
    thresholds=(0.5,),
    pixels="whole pixels",
    matcher="best only",
    iou_ties="earlier",
    crowds="difficult",
    difficult="ignored repeatedly",
    caps=(),
    interpolation="all-point",
    sizes=(EVERY_SIZE,),
    figures="per threshold",
)
_ULTRALYTICS = Protocol(
    name="ultralytics",
    pixels="float32",
    iou_ties="earlier",
    crowds="absent",
    difficult="absent",
    caps=(300,),
    cap_per="image",
    cap_grows=True,
    interpolation="trapezoid",
    sizes=(EVERY_SIZE,),
    figures="ultralytics",
)
PROTOCOLS = {
    protocol.name: protocol
    for protocol in (
        COCO,
        _ULTRALYTICS,
        replace(_VOC12, name="voc07", interpolation="11-point"),
        _VOC12,
        Protocol(
            name="lvis",
            crowds="plain",
            caps=(300,),
            cap_per="image",
            federated=True,
            drops_empty="both",
            reads_ignore=True,
            figures="lvis",
        ),
        replace(
            _VOC12, name="openimages", pixels="continuous", crowds="group", federated=True, drops_empty="detections"
        ),
    )
}
# The first Ultralytics release with each of today's rules.
_FLAT_PADDING_SINCE, _GROWING_CAP_SINCE, _GREEDY_SINCE = (8, 4, 37), (8, 4, 135), (8, 4, 176)


def _ultralytics_release(name: str, version: str) -> Protocol:
    # A version without its last part means the latest release of that line.
    release = (*map(int, version.split(".")), 10**6, 10**6)[:3]
    protocol = replace(_ULTRALYTICS, name=name, cap_grows=release >= _GROWING_CAP_SINCE)
    if release < _GREEDY_SINCE:
        protocol = replace(protocol, matcher="best only", iou_ties="later")
    return protocol if release >= _FLAT_PADDING_SINCE else replace(protocol, interpolation="sloped trapezoid")


def named(protocol: str | Protocol) -> Protocol:
    if isinstance(protocol, Protocol):
        return protocol
    name = str(protocol).strip().lower()
    if name in PROTOCOLS:
        return PROTOCOLS[name]
    if match := re.fullmatch(r"ultralytics-(\d{1,3}(?:\.\d{1,4}){1,2})", name):
        return _ultralytics_release(name, match[1])
    raise InputError(
        f"The protocol {shown(protocol)} is unknown. Use one of {', '.join(PROTOCOLS)}, "
        "or a release such as ultralytics-8.3 (which is also YOLOv5's)."
    )


def _numbers(given: Any, option: str, most: int) -> list[float]:
    """One number, several, or text such as `0.5,0.75`."""
    try:
        values = np.array(given.split(",") if isinstance(given, str) else given, dtype=np.float64).ravel()
    except (ValueError, TypeError):
        values = np.empty(0)
    if not 0 < len(values) <= most or np.isnan(values).any():
        raise InputError(f"{option} must be a number or a list of up to {most} numbers, not {shown(given)}.")
    return values.tolist()


def _fractions(given: Any, option: str) -> tuple[float, ...]:
    values = _numbers(given, option, MOST_THRESHOLDS)
    if not all(0 <= value <= 1 + 1e-6 for value in values):
        raise InputError(f"{option} thresholds lie between 0 and 1, so {shown(given)} cannot be used. 50% is 0.5.")
    return tuple(values)


def iou_list(given: Any) -> tuple[float, ...]:
    return _fractions(given, "iou")


def recall_points(given: Any) -> tuple[float, ...]:
    return _fractions(given, "recall")


def iou_thresholds(given: Any) -> tuple[float, ...]:
    """As `_numbers`, or text such as `0.5:0.95:0.05`."""
    if isinstance(given, str) and given.count(":") in (1, 2):
        low, high, step = (*_numbers(given.replace(":", ","), "iou", 3), 0.05)[:3]
        steps = (high - low) / step if step > 0 else -1
        if not (0 <= steps < MOST_THRESHOLDS and abs(steps - round(steps)) < 1e-6):
            raise InputError(f"iou {shown(given)} must read low:high:step, with steps that end on high.")
        given = np.linspace(low, high, round(steps) + 1)
    return tuple(sorted(set(iou_list(given))))


def caps(given: Any) -> tuple[int, ...]:
    values = _numbers(given, "max_dets", MOST_CAPS)
    if not all(1 <= cap < 2**31 and cap % 1 == 0 for cap in values):
        raise InputError(f"max_dets must be whole numbers from 1 to {2**31 - 1}, not {shown(given)}.")
    return tuple(sorted(set(map(int, values))))


def _size_ranges(given: Any) -> tuple[SizeRange, ...]:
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


def adjusted(protocol: str | Protocol, iou: Any = None, max_dets: Any = None, sizes: Any = None) -> Protocol:
    """A named protocol with a caller's thresholds, caps and size ranges."""
    protocol = named(protocol)
    if iou is not None:
        protocol = replace(protocol, thresholds=iou_thresholds(iou))
    if max_dets is not None:
        protocol = replace(protocol, caps=caps(max_dets), cap_grows=False)
    if sizes is not None:
        protocol = replace(protocol, sizes=(protocol.sizes[0], *_size_ranges(sizes)))
    return protocol
