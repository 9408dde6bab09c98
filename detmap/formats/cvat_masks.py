"""CVAT's polygons and masks, as the segmentations of whole objects."""

import re
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from detmap.base.errors import InputError, shown
from detmap.base.messages import Remedy
from detmap.data.shapes import WrittenColumn
from detmap.formats.fields import required_number
from detmap.geometry.run_lengths import LONGEST_SIDE, MOST_CROSSINGS
from detmap.kernels.flags import COUNTS, PARTS

OUTLINED = ("polygon", "mask")
MOST_RUNS = 1 << 28  # in one file, column by column
_BOXES = Remedy("geometry", "box", "to score boxes")


class Segmentation(NamedTuple):
    form: int
    numbers: np.ndarray
    size: tuple[float, float]  # height and width


def listed_numbers(shape: Element, name: str, where: str) -> np.ndarray:
    parts = re.split("[,;]", shape.get(name, ""))
    try:
        return np.array(parts, np.float64)
    except ValueError:  # to name the part at fault
        return np.array([required_number(part, where, name) for part in parts])


def _ring(shape: Element, where: str) -> np.ndarray:
    points = listed_numbers(shape, "points", where)
    if len(points) < 6 or len(points) % 2 or not np.isfinite(points).all():
        raise InputError(
            f"a polygon needs three or more finite x,y points, not {shown(shape.get('points'))}.", where=where
        )
    return np.append(points, np.nan)


def _crop(shape: Element, width: float, height: float, where: str) -> list[int]:
    if not all(1 <= side <= LONGEST_SIDE and side % 1 == 0 for side in (width, height)):
        raise InputError(
            f"a mask needs its image's width and height, as whole numbers from 1 to {LONGEST_SIDE:,}.", where=where
        )
    left, top, across, down = crop = [
        required_number(shape.get(name), where, name) for name in ("left", "top", "width", "height")
    ]
    if not (0 <= left < left + across <= width and 0 <= top < top + down <= height) or any(part % 1 for part in crop):
        raise InputError(
            f"its mask of {across:g}x{down:g} at {left:g},{top:g} must be whole pixels inside the image of "
            f"{width:g}x{height:g}.",
            where=where,
        )
    return list(map(int, crop))


def _column_runs(shape: Element, width: float, height: float, where: str, room: int) -> np.ndarray:
    """From runs along the rows of a crop to runs down the columns of its image."""
    (left, top, across, down), runs = _crop(shape, width, height, where), listed_numbers(shape, "rle", where)
    if not ((runs >= 0) & (runs <= across * down) & (runs == np.floor(runs))).all() or runs.sum() != across * down:
        raise InputError(
            f"its runs (the rle) must be whole numbers that add up to its {across}x{down} pixels. Export it again.",
            where=where,
        )
    edges = runs.cumsum().astype(np.int64)[: len(runs) & ~1]
    # A column's run ends wherever a pixel differs from the one above: where the mask differs from itself a row lower.
    starts, stops = np.sort(np.concatenate([edges, edges + across])).reshape(-1, 2).T
    lengths = stops - starts
    if (count := int(lengths.sum())) > min(MOST_CROSSINGS - 1, room):
        raise InputError(
            f"its mask is past the limit of {MOST_CROSSINGS // 2:,} runs, or of {MOST_RUNS // 2:,} in one file.",
            where=where,
        )
    y, x = np.divmod(np.arange(count) + (stops - lengths.cumsum()).repeat(lengths), across)
    return np.diff(np.sort((left + x) * height + top + y), prepend=0, append=width * height)


class Segmentations:
    """One for each object that is added."""

    def __init__(self) -> None:
        self.rows: list[Segmentation] = []
        self.room = MOST_RUNS

    def add(self, shapes: list[Element], size: list[float], where: str) -> None:
        """A box in a group only encloses the group's other shapes."""
        parts, (width, height) = [shape for shape in shapes if shape.tag != "box"], size
        if not parts or any(part.tag not in OUTLINED for part in parts):
            raise InputError(
                f"{'an ellipse' if parts else 'a box'} has no mask. Draw it as a polygon or a mask, or remove it.",
                _BOXES,
                where=where,
            )
        if all(part.tag == "polygon" for part in parts):
            rings = np.concatenate([_ring(part, where) for part in parts])
            self.rows.append(Segmentation(PARTS, rings, (np.nan, np.nan)))
        elif len(parts) == 1:
            self.rows.append(
                Segmentation(COUNTS, _column_runs(parts[0], width, height, where, self.room), (height, width))
            )
            self.room -= len(self.rows[-1].numbers)
        else:
            raise InputError(
                "a mask is grouped with another mask or a polygon. Join or ungroup them in CVAT, or export as COCO.",
                where=where,
            )

    def column(self) -> WrittenColumn:
        ends = np.cumsum([0, *(len(row.numbers) for row in self.rows)], dtype=np.int64)
        return WrittenColumn(
            np.array([row.form for row in self.rows], np.uint8),
            np.column_stack([ends[:-1], ends[1:]]),
            np.array([row.size for row in self.rows], np.float64).reshape(-1, 2),
            np.concatenate([np.empty(0), *(row.numbers for row in self.rows)]),
            np.empty(0, np.uint8),
        )
