"""The kinds of shape that can be scored. Each owns all that differs between them."""

import functools
import importlib

from detmap.base.errors import InputError, shown
from detmap.geometry.interface import Geometry

# Each is imported when it is first used.
_HOMES = {"box": ("boxes", "Boxes")}


@functools.cache
def geometry_named(name: str) -> Geometry:
    if name not in _HOMES:
        raise InputError(f"The geometry {shown(name)} is unknown. Use one of {', '.join(_HOMES)}.")
    module, kind = _HOMES[name]
    return getattr(importlib.import_module(f"detmap.geometry.{module}"), kind)()
