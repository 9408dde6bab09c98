"""The boxes and other shapes that a constructor is given."""

from collections import defaultdict
from functools import partial
from typing import Any

import numpy as np

from detmap.base.errors import InputError
from detmap.base.messages import Remedy
from detmap.data.box_formats import box_rows
from detmap.data.given_points import corner_columns, pose_columns
from detmap.data.origin import Origin
from detmap.data.shapes import Written, empty_column


def given_shapes(
    boxes: Any, origin: Origin, is_truth: bool, **shapes: Any
) -> tuple[Any, Written | None, frozenset[str]]:
    """The boxes or zeros in their place, the other shapes, and their kinds. `shapes` go by their keywords."""
    keys = [key for key, value in shapes.items() if value is not None]
    if not keys:
        if boxes is None:
            raise InputError("it needs boxes, masks, keypoints or corners.", where=origin.name)
        return boxes, None, frozenset()
    if len(keys) > 1:
        raise InputError(f"it has {' and '.join(keys)}. Give the one kind that is to be scored.", where=origin.name)
    if keys == ["masks"]:
        from detmap.data.given_masks import mask_column

        kind, columns = "mask", {"segmentation": mask_column(shapes["masks"], origin, origin.name, is_truth)}
    elif keys == ["keypoints"]:
        kind, columns = "keypoints", pose_columns(shapes["keypoints"], origin.name, is_truth)
    else:
        kind, columns = "rotated", corner_columns(shapes["corners"], origin.name)
    count = len(next(iter(columns.values())).forms)
    rows = np.zeros((count, 4)) if boxes is None else box_rows(boxes, f"{origin.name}: boxes")
    if len(rows) != count:
        raise InputError(f"there are {len(rows)} boxes but {count} {keys[0]}.", where=origin.name)
    # Any other key that a geometry asks for is in no row.
    by_key = defaultdict(partial(empty_column, count), columns)
    return rows, Written(kind, by_key, origin, has_boxes=boxes is not None), frozenset([kind])


def require_boxes(written: Written | None) -> None:
    """The zeros that stand in for boxes are not to be scored."""
    if written is not None and not written.has_boxes and written.origin.kind == "arrays":
        raise InputError("it holds no boxes.", Remedy("geometry", written.kind), where=written.origin.name)
