"""`pycocotools.mask`. A mask is a dict of its `size`, as height and width, and its `counts`."""

from collections.abc import Mapping, Sequence
from typing import Any, overload

import numpy as np

from detmap.base.errors import InputError, shown
from detmap.base.hints import ArrayLike
from detmap.compat import run_length_dicts as dicts
from detmap.compat.run_length_dicts import Rle
from detmap.data.arrays import as_array, as_column
from detmap.data.dense_masks import masks_from_dense
from detmap.data.shapes import Shapes
from detmap.geometry.boxes import box_iou
from detmap.geometry.interface import PairRows
from detmap.geometry.masks import measure_pairs
from detmap.kernels.masks.operations import merge_masks, paint_masks
from detmap.kernels.overlap.box_overlap import overlap_matrix


def encode(bimask: np.ndarray) -> Rle | list[Rle]:
    """One mask from (height, width), or a list from (height, width, n). Either memory order will do."""
    pixels = np.asarray(bimask)
    if pixels.ndim not in (2, 3) or pixels.dtype not in (np.uint8, np.bool_):
        raise InputError(f"encode takes uint8 or bool of (height, width[, n]), not {pixels.dtype} of {pixels.shape}.")
    stack = pixels[None] if pixels.ndim == 2 else pixels.transpose(2, 0, 1)
    size = dicts.checked_size(*pixels.shape[:2])
    if stack.size:
        masks = masks_from_dense(stack)
        rles = dicts.rles_of(masks.values, masks.spans, size)
    else:
        rles = [dicts.rle_of_edges(np.empty(0, np.int32), 0, size) for _ in stack]
    return rles[0] if pixels.ndim == 2 else rles


def decode(rleObjs: Rle | Sequence[Rle]) -> np.ndarray:
    """uint8 in Fortran order: (height, width) for one mask, and (height, width, n) for a list."""
    if isinstance(rleObjs, dict):
        return decode([rleObjs])[:, :, 0]
    masks, sizes = dicts.read_masks(rleObjs)
    if len(set(sizes)) != 1:
        raise InputError(
            f"decode takes one or more masks of one size, but their sizes are {shown(sorted(set(sizes)))}."
        )
    pixels = np.zeros((*sizes[0], len(sizes)), np.uint8, order="F")
    paint_masks(masks, dicts.edge_room(masks), pixels.ravel("F"))
    return pixels


def merge(rleObjs: Sequence[Rle], intersect: int = 0) -> Rle:
    """The union, or the intersection. As in pycocotools, masks of several sizes give one of no pixels."""
    masks, sizes = dicts.read_masks(rleObjs)
    if len(sizes) == 1:
        return {"size": list(sizes[0]), "counts": masks.text.tobytes()}
    if len(set(sizes)) != 1:
        return {"size": [0, 0], "counts": b""}
    merged, own, spare = (dicts.edge_room(masks) for _ in range(3))
    return dicts.rle_of_edges(merged, merge_masks(masks, bool(intersect), merged, own, spare), sizes[0])


@overload
def area(rleObjs: Rle) -> np.uint32: ...
@overload
def area(rleObjs: Sequence[Rle]) -> np.ndarray: ...
def area(rleObjs: Rle | Sequence[Rle]) -> np.uint32 | np.ndarray:
    """The count of pixels."""
    return area([rleObjs])[0] if isinstance(rleObjs, dict) else dicts.read_masks(rleObjs)[0].areas.astype(np.uint32)


def toBbox(rleObjs: Rle | Sequence[Rle]) -> np.ndarray:
    """Tight xywh boxes: (4) for one mask, and (n, 4) for a list."""
    return toBbox([rleObjs])[0] if isinstance(rleObjs, dict) else dicts.read_masks(rleObjs)[0].boxes


def _mask_iou(found_rles: Any, object_rles: Any, iscrowd: ArrayLike) -> np.ndarray:
    found, objects = (Shapes(*dicts.read_masks(rles)[0]) for rles in (found_rles, object_rles))
    is_region = (as_column(as_array(iscrowd, "iscrowd"), "iscrowd", len(object_rles)) != 0).astype(np.uint8)
    overlaps = np.empty((len(found_rles), len(object_rles)))
    overlap_matrix(found.boxes, objects.boxes, is_region, overlaps)
    rows, targets = (places.astype(np.int32) for places in overlaps.nonzero())
    if len(rows):
        fits = (found.details[rows] == objects.details[targets]).all(axis=1)
        measured = measure_pairs(found, objects, PairRows(rows, targets, is_region[targets]))
        overlaps[rows, targets] = np.where(fits, measured, -1)
    return overlaps


def iou(
    dt: Sequence[object] | np.ndarray, gt: Sequence[object] | np.ndarray, iscrowd: ArrayLike
) -> np.ndarray | list[Any]:
    """[detection, object] for masks or for xywh boxes, or [] if either side is empty.

    As in pycocotools, masks of different sizes give -1 where their boxes overlap.
    """
    if len(dt) == 0 or len(gt) == 0:
        return []
    if isinstance(dt, dict) or isinstance(gt, dict) or isinstance(dt[0], dict) != isinstance(gt[0], dict):
        raise InputError("iou takes two lists of masks, or two lists of boxes.")
    if isinstance(dt[0], dict):
        return np.asfortranarray(_mask_iou(dt, gt, iscrowd))
    return np.asfortranarray(box_iou(np.asarray(dt), np.asarray(gt), box_format="xywh", crowd=iscrowd))


def rectangle(box: Sequence[float]) -> list[float]:
    """The polygon of an xywh box."""
    left, top, right, bottom = box[0], box[1], box[0] + box[2], box[1] + box[3]
    return [left, top, left, bottom, right, bottom, right, top]


@overload
def frPyObjects(pyobj: Mapping[str, Any], h: int, w: int) -> Rle: ...
@overload
def frPyObjects(pyobj: Sequence[Any] | np.ndarray, h: int, w: int) -> list[Rle]: ...
def frPyObjects(pyobj: Mapping[str, Any] | Sequence[Any] | np.ndarray, h: int, w: int) -> Rle | list[Rle]:
    """A mask for each of a list of polygons, of an (n, 4) array of boxes, or of dicts with a list of counts."""
    if isinstance(pyobj, Mapping):
        return dicts.rle_of_counts(pyobj)
    if isinstance(pyobj, np.ndarray):
        if pyobj.ndim != 2 or pyobj.shape[1] != 4:
            raise InputError(f"An array holds xywh boxes as (n, 4), not {pyobj.shape}. Give polygons in a list.")
        if not len(pyobj):
            return []
        pyobj = list(map(rectangle, pyobj.tolist()))
    first = pyobj[0] if len(pyobj) else None
    if isinstance(first, dict):
        return list(map(dicts.rle_of_counts, pyobj))
    if first is None or not hasattr(first, "__len__") or len(first) <= 4:
        raise InputError(
            f"Polygons are written as [[x1, y1, x2, y2, x3, y3, ...]], and boxes as an array, not {shown(pyobj)}."
        )
    return dicts.rles_of_polygons(pyobj, dicts.checked_size(h, w))
