"""The boxes and other shapes that a constructor is given."""

from typing import Any

import numpy as np

from detmap.base.errors import InputError
from detmap.base.messages import Remedy
from detmap.data.box_formats import box_rows
from detmap.data.origin import Origin
from detmap.data.shapes import Written


def given_shapes(boxes: Any, masks: Any, origin: Origin) -> tuple[Any, Written | None, frozenset[str]]:
    """The boxes or zeros in their place, the other shapes, and their kinds."""
    if masks is None:
        if boxes is None:
            raise InputError("it needs boxes, masks or both.", where=origin.name)
        return boxes, None, frozenset()
    from detmap.data.given_masks import mask_column

    column = mask_column(masks, origin, origin.name)
    count = len(column.forms)
    rows = np.zeros((count, 4)) if boxes is None else box_rows(boxes, f"{origin.name}: boxes")
    if len(rows) != count:
        raise InputError(f"there are {len(rows)} boxes but {count} masks.", where=origin.name)
    return rows, Written("mask", {"segmentation": column}, origin, has_boxes=boxes is not None), frozenset(["mask"])


def require_boxes(written: Written | None) -> None:
    """The zeros that stand in for boxes are not to be scored."""
    if written is not None and not written.has_boxes and written.origin.kind == "arrays":
        raise InputError("it holds no boxes.", Remedy("geometry", written.kind), where=written.origin.name)
