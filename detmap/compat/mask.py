"""The part of `pycocotools.mask` that is about boxes."""

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from detmap.base.errors import InputError
from detmap.base.hints import ArrayLike
from detmap.geometry.boxes import box_iou


def refuse(*arguments: object, **options: object) -> NoReturn:
    raise InputError("detmap scores boxes only (iouType='bbox'). Use pycocotools for masks and keypoints.")


def iou(
    dt: Sequence[object] | np.ndarray, gt: Sequence[object] | np.ndarray, iscrowd: ArrayLike
) -> np.ndarray | list[Any]:
    """[detection, object] for xywh boxes, or [] if either side is empty."""
    if len(dt) == 0 or len(gt) == 0:
        return []
    if isinstance(dt[0], dict) or isinstance(gt[0], dict):
        refuse()
    return box_iou(np.asarray(dt), np.asarray(gt), box_format="xywh", crowd=iscrowd)


area = decode = encode = frPyObjects = merge = toBbox = refuse
