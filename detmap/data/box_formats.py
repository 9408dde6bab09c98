"""Box formats. Inside detmap every box is float64 `x y width height`."""

from typing import Any, cast, get_args

import numpy as np

from detmap.base import memory
from detmap.base.errors import MOST_FAULTS, InputError, shown
from detmap.base.hints import BoxFormat
from detmap.base.messages import Remedy
from detmap.base.threads import run_on_rows
from detmap.data.arrays import as_numbers, native
from detmap.data.origin import Origin
from detmap.kernels import columns

LAYOUTS = {"xywh": columns.XYWH, "xyxy": columns.XYXY, "cxcywh": columns.CXCYWH, "yxyx": columns.YXYX}
BOX_FORMATS: tuple[BoxFormat, ...] = get_args(BoxFormat)


def checked_format(box_format: str) -> BoxFormat:
    if box_format not in BOX_FORMATS:
        raise InputError(
            f"The box format {shown(box_format)} is unknown. Use one of {', '.join(BOX_FORMATS)}; "
            "a final n means fractions of the image's size."
        )
    return cast(BoxFormat, box_format)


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


def box_fault(box: Any, box_format: str) -> str:
    """Why a box that the kernel refused is unsound."""
    if not np.isfinite(box).all():
        return (
            f"the box {shown(box)} is not finite. Correct or remove it; from a model, such boxes mean that it has "
            "diverged."
        )
    if sum(abs(float(value)) for value in box) > columns.LARGEST_COORDINATE:
        return f"the box {shown(box)} is past the limit of {columns.LARGEST_COORDINATE:g} pixels. Clip it to its image."
    return f"the box {shown(box)} has a negative width or height when read as {box_format}. Put its corners in order."


def _other_formats(rows: np.ndarray, box_format: str, origin: Origin) -> list[Remedy]:
    """Where many corners are out of order, the formats that would make sense of them."""
    if not box_format.startswith(("xyxy", "yxyx")) or not (rows[:, 2:] >= 0).all():
        return []
    if (rows[:, 2:] < rows[:, :2]).any(axis=1).mean() < 0.1:
        return []
    unit = "n" if rows.max() <= 1.5 else ""
    purposes = {"xywh": "if they are left, top, width, height", "cxcywh": "if they start with the centre"}
    return [remedy for layout, purpose in purposes.items() for remedy in origin.stating(layout + unit, purpose)]


def to_xywh(
    boxes: Any, box_format: str, origin: Origin, *, owned: bool = False, threads: int | None = None
) -> np.ndarray:
    """Check boxes and convert them. `owned` allows that to happen in place."""
    layout = LAYOUTS[checked_format(box_format).removesuffix("n")]
    source = box_rows(boxes, f"{origin.name}: boxes")
    converted = native(source, np.float64) if owned else memory.empty(source.shape)

    def convert(part: slice) -> None:
        rows = native(source[part], np.float64)
        if (bad := columns.convert_boxes(rows, layout, converted[part])) >= 0:
            remedies = _other_formats(rows[bad:], box_format, origin)
            raise InputError(box_fault(rows[bad], box_format), *remedies, where=origin.where(part.start + bad))

    run_on_rows(convert, len(source), threads, 2)
    return converted


def unsound_rows(boxes: np.ndarray, box_format: str) -> np.ndarray:
    """Marks the first few rows that `to_xywh` would refuse."""
    layout, unsound = LAYOUTS[box_format.removesuffix("n")], np.zeros(len(boxes), bool)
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


def corners_of(boxes: np.ndarray) -> np.ndarray:
    return np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])


def as_written(boxes: np.ndarray, box_format: str) -> np.ndarray:
    """From xywh back to the four numbers of a format, but for rounding."""
    layout = box_format.removesuffix("n")
    if layout == "cxcywh":
        return np.hstack([boxes[:, :2] + boxes[:, 2:] / 2, boxes[:, 2:]])
    if layout == "xywh":
        return boxes
    return corners_of(boxes) if layout == "xyxy" else corners_of(boxes)[:, [1, 0, 3, 2]].copy()


def read_if_sound(numbers: np.ndarray, box_format: str) -> np.ndarray | None:
    """As xywh; None if some row cannot be in this format."""
    boxes = np.empty(numbers.shape)
    layout = LAYOUTS[box_format.removesuffix("n")]
    return boxes if columns.convert_boxes(native(numbers, np.float64), layout, boxes) < 0 else None
