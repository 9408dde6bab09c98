"""Box formats. Inside detmap every box is float64 `x y width height`."""

from typing import Any

import numpy as np

from detmap.base import memory
from detmap.base.errors import MOST_FAULTS, InputError, shown
from detmap.base.threads import even_slices, run_all, thread_count
from detmap.data.arrays import as_array, as_column, as_numbers, native
from detmap.data.origin import Origin
from detmap.kernels import columns
from detmap.kernels.overlap.box_overlap import overlap_matrix

_LAYOUTS = {"xywh": columns.XYWH, "xyxy": columns.XYXY, "cxcywh": columns.CXCYWH}
_OTHER_FORMAT = "If that is the wrong box format, state the right one."
BOX_FORMATS = (*_LAYOUTS, *(f"{layout}n" for layout in _LAYOUTS))


def checked_format(box_format: str) -> str:
    if box_format not in BOX_FORMATS:
        raise InputError(
            f"The box format {shown(box_format)} is unknown. Use one of {', '.join(BOX_FORMATS)}; "
            "a final n means fractions of the image's size."
        )
    return box_format


def is_normalised(box_format: str) -> bool:
    return box_format.endswith("n")


def box_rows(boxes: Any, field: str) -> np.ndarray:
    """The boxes as an array of shape (n, 4), in their own dtype."""
    array = as_numbers(boxes, field)
    if array.size == 0 or array.shape == (4,):
        return array.reshape(-1, 4)
    if array.ndim != 2 or array.shape[1] != 4:
        raise InputError(f"{field} has shape {array.shape}, but boxes need the shape (n, 4).")
    return array


def box_fault(box: Any, box_format: str, other_format: str = _OTHER_FORMAT) -> str:
    """Why a box that the kernel refused is unsound, and the remedy."""
    if not np.isfinite(box).all():
        return (
            f"the box {shown(box)} is not finite. Correct or remove it; from a model, such boxes mean that it has "
            "diverged."
        )
    if sum(abs(float(value)) for value in box) > columns.LARGEST_COORDINATE:
        return f"the box {shown(box)} is past the limit of {columns.LARGEST_COORDINATE:g} pixels. Clip it to its image."
    return (
        f"the box {shown(box)} has a negative width or height when read as {box_format}. "
        f"Put its corners in order. {other_format}"
    )


def to_xywh(
    boxes: Any, box_format: str, origin: Origin, *, owned: bool = False, threads: int | None = None
) -> np.ndarray:
    """Check boxes and convert them. `owned` allows that to happen in place."""
    layout = _LAYOUTS[checked_format(box_format).removesuffix("n")]
    source = box_rows(boxes, f"{origin.name}: boxes")
    converted = native(source, np.float64) if owned else memory.empty(source.shape)

    def convert(part: slice) -> None:
        rows = native(source[part], np.float64)
        if (bad := columns.convert_boxes(rows, layout, converted[part])) >= 0:
            raise InputError(f"{origin.where(part.start + bad)}: {box_fault(rows[bad], box_format)}")

    threads = thread_count(threads, len(source) // 2)
    run_all(convert, even_slices(len(source), threads), threads)
    return converted


def unsound_rows(boxes: np.ndarray, box_format: str) -> np.ndarray:
    """Marks the first few rows that `to_xywh` would refuse."""
    layout, unsound = _LAYOUTS[box_format.removesuffix("n")], np.zeros(len(boxes), bool)
    start, faults, room = 0, 0, np.empty((min(len(boxes), 1 << 14), 4))
    while start < len(boxes) and faults < 2 * MOST_FAULTS:
        rows = native(boxes[start : start + len(room)], np.float64)
        if (bad := columns.convert_boxes(rows, layout, room)) >= 0:
            unsound[start + bad], faults = True, faults + 1
        start += len(rows) if bad < 0 else bad + 1
    return unsound


def scaled(boxes: np.ndarray, sizes: np.ndarray, image: np.ndarray) -> np.ndarray:
    """Multiply each box by its image's (width, height)."""
    factors = np.tile(sizes, 2).take(image, axis=0)
    return np.multiply(boxes, factors, out=factors)


def box_iou(first: Any, second: Any, *, box_format: str = "xyxy", crowd: Any = None) -> np.ndarray:
    """The IoU of every box of `first` (n, 4) with every box of `second` (m, 4), as an (n, m) array.

    Where `crowd` (m) is true, the value is the share of the first box that lies inside the second.

    >>> box_iou([[0, 0, 2, 2]], [[0, 0, 2, 1], [5, 5, 6, 6]]).tolist()
    [[0.5, 0.0]]
    """
    found, targets = to_xywh(first, box_format, Origin("first")), to_xywh(second, box_format, Origin("second"))
    regions = np.zeros(len(targets)) if crowd is None else as_column(as_array(crowd, "crowd"), "crowd", len(targets))
    is_region = (regions != 0).astype(np.uint8)
    overlaps = memory.empty((len(found), len(targets)))
    threads = thread_count(None, overlaps.size // 10)
    run_all(
        lambda part: overlap_matrix(found[part], targets, is_region, overlaps[part]),
        even_slices(len(found), threads),
        threads,
    )
    return overlaps
