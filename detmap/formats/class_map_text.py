"""A class map as a caller writes it."""

import os
from typing import Any

from detmap.base.errors import InputError, shown
from detmap.base.hints import Id
from detmap.data.ids import CLASS_MAP_WORDS, loosely


def _typed(side: str) -> Id:
    """7 is a number, but 007 stays text."""
    return number if str(number := loosely(side.strip())) == side.strip() else side.strip()


def resolved_class_map(class_map: Any, folder: str = "") -> Any:
    """A names file or typed names as a list, typed pairs as a dict, and anything else as it is."""
    if not isinstance(class_map, str | os.PathLike) or CLASS_MAP_WORDS.fullmatch(str(class_map)):
        return class_map
    if os.path.exists(path := os.path.join(folder, class_map)):
        from detmap.formats.yolo.description import read_class_names

        return read_class_names(path)
    parts = [part.strip() for part in str(class_map).split(",")]
    if all(part.count("=") == 1 for part in parts):
        pairs = (part.partition("=") for part in parts)
        if len(table := {_typed(old): _typed(new) for old, _, new in pairs}) < len(parts):
            raise InputError(f"The class map {shown(class_map)} names a predicted class twice.")
        return table
    if len(parts) > 1 and all(parts):
        return parts
    raise InputError(
        f"The class map {shown(path)} is not a file. Give a file of names, names such as cat,dog, pairs such as "
        "1=2,2=1, an offset such as +1, position, position-from-1, coco80-to-91 or coco91-to-80."
    )
