"""Rows of polygons or poses whose parts stand in another order than Ultralytics', as a sample of them shows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from detmap.data.box_formats import corners_of, read_if_sound
from detmap.formats.yolo.pose_rows import BOX_WIDTH
from detmap.formats.yolo.rows import TOLERANCE, Rows, without_values

SCORE_FIRST, SCORE_AFTER_BOX = 1, BOX_WIDTH  # places in a row
BOXED_WIDTH = BOX_WIDTH + 6  # the shortest row with a box and then a polygon
_MOST_CELLS = 1 << 16  # of the sample as a table
_FEW = 5  # rows, which could fit a reading by chance


class Arrangement(NamedTuple):
    """The default is Ultralytics'."""

    score_place: int | None = None  # if it is not last
    box_layout: str | None = None  # of a box that stands before a polygon

    def in_usual_order(self, values: np.ndarray, widths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """With the score last. A box stays, so that `Rows.head` shows it."""
        if self.score_place is None:
            return values, widths
        ends = widths.cumsum()[is_wide := widths > BOX_WIDTH]
        scores = ends - widths[is_wide] + self.score_place
        return np.insert(np.delete(values, scores), ends - 1 - np.arange(len(ends)), values[scores]), widths

    def as_polygons(self, values: np.ndarray, widths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The same, without the box before each polygon."""
        values, widths = self.in_usual_order(values, widths)
        return without_values(values, widths, widths >= BOXED_WIDTH, np.arange(1, BOX_WIDTH))


def _table(sample: Sequence[np.ndarray], score_place: int | None) -> np.ndarray:
    """A row for each, filled up with NaN, without its class and the value at `score_place`, which may be -1."""
    rows = sorted(sample, key=len)
    rows = [row for count, row in enumerate(rows) if count * len(row) <= _MOST_CELLS]
    table = np.full((len(rows), len(rows[-1])), np.nan)
    for cells, row in zip(table, rows, strict=True):
        cells[: len(row) - (score_place == -1)] = row[:-1] if score_place == -1 else row
    table = table if score_place is None else np.delete(table, score_place, axis=1)
    return np.where(np.abs(table) < 1e9, table, np.nan)[:, 1:]


def _corners(numbers: np.ndarray, box_format: str) -> np.ndarray | None:
    boxes = read_if_sound(numbers, box_format)
    return None if boxes is None else corners_of(boxes)


def _overlaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """IoU of corners, row by row."""
    shared = (np.minimum(first[:, 2:], second[:, 2:]) - np.maximum(first[:, :2], second[:, :2])).clip(0).prod(axis=1)
    areas = sum((corners[:, 2:] - corners[:, :2]).prod(axis=1) for corners in (first, second))
    return shared / np.maximum(areas - shared, 1e-30)


def _box_fit(table: np.ndarray, layout: str) -> np.ndarray:
    """How well each row's first four numbers enclose the points after them."""
    if (corners := _corners(table[:, :4], layout)) is None:
        return np.zeros(len(table))
    axes = table[:, 4::2], table[:, 5::2]
    extents = np.column_stack([extreme.reduce(axis, axis=1) for extreme in (np.fmin, np.fmax) for axis in axes])
    return np.nan_to_num(_overlaps(corners, extents))


def boxed_polygons(sample: Sequence[np.ndarray], is_scored: bool) -> Arrangement | None:
    """How rows are arranged that hold a box and then the polygon in it. None for other rows."""
    if not (sample := [row for row in sample if len(row) >= BOXED_WIDTH and len(row) % 2 != is_scored]):
        return None
    for place in (-1, SCORE_AFTER_BOX, SCORE_FIRST) if is_scored else (None,):
        table = _table(sample, place)
        fits = {layout: _box_fit(table, layout) for layout in ("cxcywh", "xyxy", "xywh")}
        layout, fit = max(fits.items(), key=lambda item: item[1].sum())
        is_close = fit > 0.6
        is_few = len(fit) < _FEW
        if layout == "xywh" or is_few:  # two neighbouring points can pass for a place and a size that are about equal
            is_close &= np.abs(table[:, :2] - table[:, 2:4]).max(axis=1) > 0.25 * table[:, :4].max(axis=1)
        fits_loosely = is_close.mean() > 0.5 and (not is_few or (is_scored and layout == "cxcywh"))
        # Labels are checked row by row afterwards, so a few exact boxes among them are reason enough.
        if fits_loosely or (fit > 0.95).sum() >= max(min(_FEW, len(fit)), len(fit) / (2 if is_scored else 10)):
            return Arrangement(None if place == -1 else place, layout)
    return None


def own_corners(boxed: Rows, polygons: Rows, layout: str) -> np.ndarray:
    """The box of each row that has one before its polygon, and else the polygon's."""
    corners, has_box = np.array(polygons.extent), boxed.width >= BOXED_WIDTH
    first, second = boxed.head[has_box, 1:3], boxed.head[has_box, 3:5]
    first = first - second / 2 if layout == "cxcywh" else first
    corners[has_box] = np.hstack([first, second if layout == "xyxy" else first + second])
    return corners


def lack_boxes(corners: np.ndarray, polygons: Rows) -> np.ndarray:
    """Which rows' `own_corners` are far from their polygon. The margin is for shapes without area."""
    margin = TOLERANCE * np.array([-1, -1, 1, 1])
    return _overlaps(corners + margin, polygons.extent + margin) < 0.5


def score_votes(sample: Sequence[np.ndarray]) -> tuple[int, int, int]:
    """How many polygon rows show their score to be first, how many last, and how many were asked.

    The second value and the last fall on one axis. The one that is a coordinate is an ordinary step from the next.
    """
    if not (sample := [row for row in sample if len(row) >= 8 and len(row) % 2 == 0]):
        return 0, 0, 0
    others = np.concatenate([row[3:-1:2] for row in sample])
    starts = np.cumsum([0] + [len(row) // 2 - 2 for row in sample[:-1]])
    ends = np.array([(row[1], row[-1], row[3], row[-3]) for row in sample]).T
    with np.errstate(invalid="ignore", over="ignore"):
        steps = np.abs(np.diff(others, prepend=0))
        steps[starts] = 0
        first, last = np.abs(ends[:2] - ends[2:]) > 1.5 * np.maximum.reduceat(steps, starts) + TOLERANCE
    return int((first & ~last).sum()), int((last & ~first).sum()), len(sample)


def _stray_points(table: np.ndarray, values: int, box_format: str) -> np.ndarray:
    """For each of a pose's points, the share of rows in which it is well outside the box."""
    points = table[:, 4:].reshape(len(table), -1, values)[..., :2]
    if (corners := _corners(table[:, :4], box_format)) is None:
        return np.ones(points.shape[1])
    low, high = corners[:, None, :2], corners[:, None, 2:]
    margin = (high - low) / 4
    is_inside = ((points >= low - margin) & (points <= high + margin)).all(axis=2)
    return (~is_inside & (points > 0).any(axis=2)).mean(axis=0)


def pose_score_place(sample: Sequence[np.ndarray], strides: Sequence[int], box_format: str) -> int | None:
    """Where the score stands in pose rows of one width, if not last. Only then are the points in their boxes."""
    count = len(sample[0]) - BOX_WIDTH - 1

    def strays(place: int) -> np.ndarray:
        table = _table(sample, place)
        return min((_stray_points(table, values, box_format) for values in strides), key=np.mean)

    if count * len(sample) < 30 or (usual := strays(-1).mean()) < 0.15:
        return None
    for place in (SCORE_AFTER_BOX, SCORE_FIRST):
        # Pairs written as y, x also fit once they are shifted by one, but for the last.
        if 3 * (other := strays(place)).mean() + 0.1 < usual and (2 not in strides or other[-1] <= 0.5):
            return place
    return None
