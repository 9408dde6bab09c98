"""The kinds of shape that can be scored. Each owns all that differs between them."""

import functools
import importlib
from collections.abc import Mapping

from detmap.base.errors import InputError, shown
from detmap.data.arrays import length_of
from detmap.geometry.interface import Geometry

# Each is imported when it is first used.
_HOMES = {
    "box": ("boxes", "Boxes"),
    "mask": ("masks", "Masks"),
    "boundary": ("boundaries", "Boundaries"),
    "keypoints": ("keypoints", "Keypoints"),
    "rotated": ("rotated", "RotatedBoxes"),
}
# The key of a COCO record that shows a kind of shape.
_MARKS = {"segmentation": "mask", "keypoints": "keypoints", "poly": "rotated", "obb": "rotated", "rbox": "rotated"}


def shapes_in(record: object) -> frozenset[str]:
    """The kinds of shape that a record holds beside any box."""
    if not isinstance(record, Mapping):
        return frozenset()
    lengths = {key: length_of(record[key]) for key in ("bbox", *_MARKS) if key in record}
    held = {kind for key, kind in _MARKS.items() if lengths.get(key)}
    return frozenset(held | {"rotated"} if lengths.get("bbox") == 5 else held)


def geometry_of_iou_type(iou_type: str) -> Geometry:
    """By its name in pycocotools."""
    for geometry in map(geometry_named, _HOMES):
        if geometry.iou_type == iou_type:
            return geometry
    known = ", ".join(geometry_named(name).iou_type for name in _HOMES)
    raise InputError(f"The IoU type {shown(iou_type)} cannot be scored. Use one of {known}.")


@functools.cache
def geometry_named(name: str) -> Geometry:
    if name not in _HOMES:
        raise InputError(f"The geometry {shown(name)} is unknown. Use one of {', '.join(_HOMES)}.")
    module, kind = _HOMES[name]
    return getattr(importlib.import_module(f"detmap.geometry.{module}"), kind)()
