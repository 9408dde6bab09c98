"""Masks as callers hold them in memory: dense arrays, run lengths or polygons."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from detmap.base.errors import InputError, shown
from detmap.data.arrays import as_numbers
from detmap.data.dense_masks import masks_from_dense
from detmap.data.origin import Origin
from detmap.data.shape_values import written_column
from detmap.data.shapes import WrittenColumn, joined_columns
from detmap.kernels.flags import COUNTS, STRING


def _faint(dense: np.ndarray, where: str, is_truth: bool) -> np.ndarray:
    """Of masks that a cut at 0.5 would empty. `ToTensor` makes 1/255 of a 1, and only a prediction can be unsure."""
    peaks, is_set = dense.max(axis=(1, 2), keepdims=True), dense > 0
    if (is_truth or np.isclose(peaks.max(), 1 / 255, rtol=0.01)) and np.array_equal(dense, peaks * is_set):
        return is_set
    if is_truth:
        raise InputError(
            f"its masks hold several values from 0 to {peaks.max():g}, so a cut at 0.5 leaves nothing. Pass booleans: "
            "`masks > masks.max() / 2` for resized masks, and one mask for each object in place of a map of ids.",
            where=where,
        )
    return np.zeros_like(is_set)


def _binary(dense: np.ndarray, where: str, is_truth: bool) -> np.ndarray:
    """Probabilities are cut above 0.5, as torchvision's references do."""
    if dense.dtype.kind == "b":
        return dense
    least, most = 0 if dense.dtype.kind == "u" else dense.min(), dense.max()
    if least >= 0 and 0 < most <= 0.5:
        return _faint(dense, where, is_truth)
    if least >= 0 and most <= 1:
        return dense if dense.itemsize == 1 else dense > 0.5
    if most == 255 and np.array_equal(is_set := dense == 255, dense != 0):
        return is_set
    raise InputError(
        f"its masks hold values from {dense.min():g} to {most:g}, so they are neither binary nor probabilities. "
        "Pass `masks > 0` for logits, and one mask for each object in place of a map of ids.",
        where=where,
    )


def _encoded(masks: Any, where: str, is_truth: bool, threads: int | None) -> WrittenColumn:
    dense = as_numbers(masks, f"{where}: masks")
    dense = dense[:, 0] if dense.ndim == 4 and dense.shape[1] == 1 else dense
    if dense.ndim != 3 or not dense.size:
        raise InputError(f"its masks have shape {dense.shape}, but it must be (n, height, width).", where=where)
    shapes, count = masks_from_dense(_binary(dense, where, is_truth), threads), len(dense)
    sizes = np.full((count, 2), dense.shape[1:], np.float64)
    return WrittenColumn(np.full(count, STRING, np.uint8), shapes.spans, sizes, np.empty(0), shapes.values)


def mask_column(
    masks: Any, origin: Origin, where: str, is_truth: bool, first: int = 0, threads: int | None = 1
) -> WrittenColumn:
    """Nothing dense is kept, and no memory is shared. `first` is the row in the origin of the first mask."""
    if hasattr(masks, "orig_shape"):  # Ultralytics' Masks
        if (size := tuple(masks.data.shape[1:])) != tuple(masks.orig_shape):
            raise InputError(
                f"its masks are letterboxed to {size[1]}x{size[0]}, but the image is {masks.orig_shape[1]}x"
                f"{masks.orig_shape[0]}. Predict with retina_masks=True.",
                where=where,
            )
        masks = masks.data
    elif hasattr(masks, "to_coco_rle"):  # supervision's CompactMask
        masks = masks.to_coco_rle()
    if isinstance(masks, Mapping | str | bytes) or not hasattr(masks, "__len__") or getattr(masks, "ndim", 1) == 0:
        raise InputError(f"its masks must be an array, or a list with one for each, not {shown(masks)}.", where=where)
    if len(masks) and getattr(masks, "ndim", 1) > 1:
        return _encoded(masks, where, is_truth, threads)
    rows = range(first, first + len(masks))
    if any(getattr(mask, "ndim", 1) > 1 for mask in masks):
        parts = (mask[None] if getattr(mask, "ndim", 1) > 1 else [mask] for mask in masks)
        return joined_columns(
            [mask_column(part, origin, where, is_truth, row) for part, row in zip(parts, rows, strict=True)]
        )
    column = written_column(list(masks), "masks", origin, rows)
    if (column.forms < COUNTS).all() and 0 < np.nanmax(column.numbers, initial=0) <= 1:
        raise InputError(
            "its masks are lists of numbers up to 1. Give polygons in pixels, and dense masks as an array.", where=where
        )
    return column
