"""The shapes that YOLO rows hold beside or instead of a box."""

import numpy as np

from detmap.base.errors import InputError, counted
from detmap.base.messages import Remedy
from detmap.data.origin import Origin
from detmap.data.shapes import WrittenColumn, empty_column
from detmap.formats.yolo.rows import Rows, are_pixels
from detmap.geometry import geometry_named
from detmap.kernels.flags import NUMBERS

CORNERS_WIDTH = 9  # the class and four pairs


def number_column(rows: Rows, first: int, trailing: int, kept: np.ndarray | slice = slice(None)) -> WrittenColumn:
    """Each row's values from place `first` on, less the last few. The numbers are shared."""
    ends = rows.width.cumsum(dtype=np.int64)
    spans = np.column_stack([ends - rows.width + first, ends - trailing])[kept]
    forms, sizes = np.full(len(spans), NUMBERS, np.uint8), np.full((len(spans), 2), np.nan)
    return WrittenColumn(forms, spans, sizes, rows.values, np.empty(0, np.uint8))


def outline_columns(kind: str, outlines: WrittenColumn) -> dict[str, WrittenColumn]:
    """Under the first of the geometry's keys, which is that of its points."""
    own, *others = geometry_named(kind).record_keys
    return {own: outlines} | dict.fromkeys(others, empty_column(len(outlines.forms)))


def held_shapes(rows: Rows, is_polygon: np.ndarray, has_keypoints: bool) -> frozenset[str]:
    """Four corners in every row may be masks or rotated boxes."""
    if not is_polygon.any():
        return frozenset(["keypoints"] if has_keypoints else [])
    return frozenset(["mask", "rotated"] if ((rows.width - 1) // 2 == 4).all() else ["mask"])


def require_corners(rows: Rows, origin: Origin, box_format: str | None, is_scored: bool) -> None:
    """For rows that are to be rotated boxes."""
    scores = 1 if is_scored else 0
    if len(rows.width) and rows.width.max() <= CORNERS_WIDTH - 2:
        raise InputError(
            f"it holds no rotated boxes: its rows have {counted(rows.width[0], 'value')}, too few for a class and four "
            "corners.",
            *([Remedy("geometry", "box", "to score boxes")] if (rows.width == 5 + scores).all() else []),
            where=origin.name,
        )
    parts = "a class, four corners and a confidence" if is_scored else "a class and four corners"
    width = CORNERS_WIDTH + scores

    def cause(row: int) -> str:
        words = f"a rotated box is {parts}: {width} values. This row has {rows.width[row]}."
        if rows.width[row] == CORNERS_WIDTH + 1:
            words += " If the last is a confidence, swap the arguments: the ground truth comes first."
        return words

    origin.refuse(rows.width != width, cause)
    _refuse_other_units(rows, origin, box_format)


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
    _refuse_other_units(rows, origin, box_format)


def _refuse_other_units(rows: Rows, origin: Origin, box_format: str | None) -> None:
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
    elif len(rows.width) and not are_pixels(rows.extent):
        raise InputError(
            "its polygons are fractions of the image, not pixels.", *origin.stating("cxcywhn"), where=origin.name
        )
