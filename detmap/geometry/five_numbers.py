"""A few rotated boxes that were written as five numbers, to be turned in other ways."""

from typing import NamedTuple

import numpy as np

from detmap.data.shapes import Shapes, Written
from detmap.geometry.angles import UNITS
from detmap.geometry.rotated import FIVE_NUMBERS
from detmap.kernels.flags import NOTHING, NUMBERS
from detmap.kernels.overlap.quadrilaterals import CLIP_ROOM, quadrilateral_overlaps, turn_rectangles


class Turnable(NamedTuple):
    """One side's boxes, of which some or all are five numbers."""

    written: Written
    key: str

    @classmethod
    def of(cls, written: Written | None) -> "Turnable | None":
        if written is None or (written.columns["poly"].forms != NOTHING).all():
            return None
        return next((cls(written, key) for key in FIVE_NUMBERS if (written.columns[key].forms == NUMBERS).any()), None)

    @property
    def angles(self) -> str:
        """As they were read."""
        return self.written.angles or FIVE_NUMBERS[self.key]

    def corners(self, shapes: Shapes, rows: np.ndarray, unit: float) -> np.ndarray:
        """In pixels, as `unit` turns them. Other rows stay as they are."""
        column, corners = self.written.columns[self.key], corners_at(shapes, rows)
        is_own = (column.forms[rows] == NUMBERS) & (self.written.columns["poly"].forms[rows] == NOTHING)
        own = np.flatnonzero(is_own & (shapes.areas[rows] > 0))
        as_read, other = np.empty((2, len(own), 4, 2))
        for factor, table in ((UNITS[self.angles], as_read), (unit, other)):
            starts = column.spans[rows[own], 0]
            turn_rectangles(column.numbers, starts, factor, np.arange(len(own)), table.reshape(-1, 8))
        boxes = shapes.boxes[rows[own], None]
        scales = boxes[..., 2:] / np.ptp(as_read, axis=1, keepdims=True)  # out of any frame
        corners[own] = (boxes[..., :2] + (other - as_read.min(axis=1, keepdims=True)) * scales).reshape(-1, 8)
        return corners


def corners_at(shapes: Shapes, rows: np.ndarray) -> np.ndarray:
    return shapes.values[shapes.spans[rows, :1] + np.arange(8)]


def row_overlaps(corners: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The IoU of each row with the same row of the others."""
    rows, overlaps = np.arange(len(corners), dtype=np.int32), np.empty(len(corners))
    quadrilateral_overlaps(corners, rows, others, rows, np.zeros(len(rows), np.uint8), np.empty(CLIP_ROOM), overlaps)
    return overlaps
