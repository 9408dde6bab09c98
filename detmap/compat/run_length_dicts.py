"""pycocotools' dicts of `size` and `counts`, to and from columns of masks. Loaders call these for every object."""

from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any, TypeAlias

import numpy as np

from detmap.base.errors import InputError, shown
from detmap.data.dense_masks import blank_masks
from detmap.data.origin import Origin
from detmap.geometry import run_lengths
from detmap.geometry.run_lengths import LONGEST_SIDE, MOST_PIXELS, MOST_TEXT, MaskFault
from detmap.kernels.flags import PARTS
from detmap.kernels.masks import raster, strings
from detmap.kernels.masks.operations import store_edges
from detmap.kernels.masks.strings import MaskColumn

Rle: TypeAlias = dict[str, Any]
Size: TypeAlias = tuple[int, int]  # height and width
_UNMOVED = np.empty((0, 4))


def checked_size(height: Any, width: Any) -> Size:
    if not (0 <= height <= LONGEST_SIDE and 0 <= width <= LONGEST_SIDE and int(height) * int(width) <= MOST_PIXELS):
        run_lengths.refuse_sizes(np.array([[height, width]], np.float64), Origin("the masks"))
    return int(height), int(width)


def _refusal(fault: MaskFault, sizes: Sequence[Size]) -> InputError:
    return InputError(fault.cause(np.array(sizes)), where=f"mask {fault.row + 1}")


def _spans(lengths: Sequence[int]) -> np.ndarray:
    return np.array(list(pairwise(accumulate(lengths, initial=0))), np.int64).reshape(-1, 2)


def _column(sizes: Sequence[Size], text: np.ndarray, spans: np.ndarray) -> MaskColumn:
    return blank_masks(np.array(sizes, np.int64).reshape(-1, 2), text, spans)


def edge_room(masks: MaskColumn) -> np.ndarray:
    """For the edges of all these masks."""
    return np.empty(len(masks.text) + len(masks.areas), np.int32)


def read_masks(rles: Sequence[Mapping[str, Any]]) -> tuple[MaskColumn, list[Size]]:
    """Checked and measured."""
    try:
        sizes = [checked_size(*rle["size"]) for rle in rles]
        texts = [counts.encode() if isinstance(counts := rle["counts"], str) else counts for rle in rles]
        text = np.frombuffer(bytearray().join(texts), np.uint8)
    except (KeyError, TypeError, IndexError):
        raise InputError(
            f'Each mask needs a "size" and "counts" as a string, unlike {shown(rles)}. frPyObjects makes those from '
            "polygons and lists of counts."
        ) from None
    masks = _column(sizes, text, _spans(list(map(len, texts))))
    row, code = strings.check_strings(masks, np.arange(len(sizes)), edge_room(masks))
    if row >= 0:
        raise _refusal(MaskFault(row, code), sizes)
    return masks, sizes


def rles_of(text: np.ndarray, spans: np.ndarray, size: Size) -> list[Rle]:
    return [{"size": list(size), "counts": text[start:stop].tobytes()} for start, stop in spans.tolist()]


def rle_of_edges(edges: np.ndarray, count: int, size: Size) -> Rle:
    text = np.empty(strings.LONGEST_COUNT * (count + 1), np.uint8)
    masks = _column([size], text, np.empty((1, 2), np.int64))
    store_edges(edges, count if all(size) else 0, masks)
    return rles_of(text, masks.spans, size)[0]


def rle_of_counts(listed: Mapping[str, Any]) -> Rle:
    """From a list of runs, which are kept as they are."""
    try:
        size, runs = checked_size(*listed["size"]), np.fromiter(listed["counts"], np.float64)
        if isinstance(listed["counts"], str | bytes):
            raise TypeError
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, OverflowError):
        raise InputError(
            f'Run lengths to compress need a "size" and a list of "counts", not {shown(listed)}.'
        ) from None
    if not ((runs >= 0) & (runs == np.floor(runs))).all():
        raise _refusal(MaskFault(0, strings.BAD_RUN), [size])
    if excess := runs.sum() - size[0] * size[1]:
        raise _refusal(MaskFault(0, strings.TOO_LONG if excess > 0 else strings.TOO_SHORT), [size])
    return rle_of_edges(np.append(runs, 0).cumsum().astype(np.int32), len(runs), size)


def rles_of_polygons(polygons: Sequence[Any], size: Size) -> list[Rle]:
    """One mask for each polygon."""
    try:
        numbers = np.concatenate([np.asarray(polygon, np.float64) for polygon in polygons])
        if numbers.ndim != 1 or not np.isfinite(numbers).all():
            raise ValueError
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"Each polygon is a flat list of finite numbers, unlike {shown(polygons)}.") from None
    count = len(polygons)
    drawings = raster.Drawings(np.full(count, PARTS, np.uint8), numbers, _spans(list(map(len, polygons))), _UNMOVED)
    masks = _column([size] * count, np.empty(0, np.uint8), np.empty((count, 2), np.int64))
    try:
        text = run_lengths.draw_masks(drawings, masks, np.arange(count), MOST_TEXT)
    except MaskFault as fault:
        raise _refusal(fault, [size] * count) from None
    return rles_of(text, masks.spans, size)
