"""Rotated boxes that a reader has as four corners."""

import math
from collections.abc import Sequence

import numpy as np

from detmap.base.errors import InputError
from detmap.data.origin import Origin
from detmap.data.shapes import Written, empty_column
from detmap.geometry import geometry_named
from detmap.geometry.shaped import BOXES
from detmap.kernels.flags import NUMBERS
from detmap.kernels.overlap.quadrilaterals import turn_rectangles


def turned_corners(box: Sequence[float], degrees: float) -> list[float]:
    """Of a box with two corners that is turned clockwise about its centre."""
    (left, top, right, bottom), corners, first = box, np.empty((1, 8)), np.zeros(1, np.int64)
    numbers = np.array([(left + right) / 2, (top + bottom) / 2, right - left, bottom - top, degrees])
    turn_rectangles(numbers, first, math.pi / 180, first, corners)
    return corners[0].tolist()


def four_points(points: list[float], where: str) -> list[float]:
    if len(points) != 8:
        raise InputError(f"a rotated box has 4 corners, but this polygon has {len(points) / 2:g}.", BOXES, where=where)
    return points


def check_corners(corners: np.ndarray, origin: Origin) -> None:
    if not (is_finite := np.isfinite(corners)).all():
        origin.refuse(~is_finite.all(axis=1), "its corners must be finite numbers.")


def written_corners(corners: np.ndarray, origin: Origin) -> Written:
    """From a table with eight numbers in each row."""
    check_corners(corners, origin)
    count, unused = len(corners), empty_column(len(corners))
    starts = np.arange(0, 8 * count, 8)
    spans = np.column_stack([starts, starts + 8])
    polygons = unused._replace(forms=np.full(count, NUMBERS, np.uint8), spans=spans, numbers=corners.ravel())
    columns = dict.fromkeys(geometry_named("rotated").record_keys, unused) | {"poly": polygons}
    return Written("rotated", columns, origin, has_boxes=False)
