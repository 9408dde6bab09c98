"""The shapes that YOLO rows hold beside or instead of a box."""

import numpy as np

from detmap.base.errors import InputError
from detmap.base.messages import Remedy
from detmap.data.origin import Origin
from detmap.data.shapes import WrittenColumn
from detmap.formats.yolo.rows import Rows, are_pixels
from detmap.kernels.flags import NUMBERS


def number_column(rows: Rows, first: int, trailing: int, kept: np.ndarray | slice = slice(None)) -> WrittenColumn:
    """Each row's values from place `first` on, less the last few. The numbers are shared."""
    ends = rows.width.cumsum(dtype=np.int64)
    spans = np.column_stack([ends - rows.width + first, ends - trailing])[kept]
    forms, sizes = np.full(len(spans), NUMBERS, np.uint8), np.full((len(spans), 2), np.nan)
    return WrittenColumn(forms, spans, sizes, rows.values, np.empty(0, np.uint8))


def held_shapes(is_polygon: np.ndarray) -> frozenset[str]:
    return frozenset(["mask"] if is_polygon.any() else [])


def require_polygons(rows: Rows, is_polygon: np.ndarray, origin: Origin, box_format: str | None) -> None:
    """For rows that are to be masks."""
    boxes = Remedy("geometry", "box", "to score boxes")
    if len(is_polygon) and not is_polygon.any():
        raise InputError("it holds no masks: its rows are boxes, not polygons.", boxes, where=origin.name)
    origin.refuse(
        ~is_polygon,
        "this row is a box among polygons, so it has no mask. Give it a polygon of three or more points, or remove it.",
        boxes,
    )
    in_pixels = origin.stating("cxcywh", "for polygons in pixels")
    if box_format not in (None, "cxcywh", "cxcywhn"):
        raise InputError(
            f"its rows are polygons, so the box format {box_format} does not apply.", *in_pixels, where=origin.name
        )
    if box_format != "cxcywh":
        reach = np.abs(rows.extent).max(axis=1)
        origin.refuse(
            reach > 3,
            lambda row: (
                f"YOLO polygons are fractions from 0 to 1, but this one reaches {reach[row]:g}. "
                "Divide pixels by the image's width and height."
            ),
            *(in_pixels if (reach > 3).all() else ()),
        )
    elif len(is_polygon) and not are_pixels(rows.extent):
        raise InputError(
            "its polygons are fractions of the image, not pixels.", *origin.stating("cxcywhn"), where=origin.name
        )
