"""Shapes beside boxes: as a source writes them, and as a geometry keeps them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from detmap.data.origin import Origin
from detmap.kernels.flags import NOTHING, NUMBERS, STRING


class Shapes(NamedTuple):
    """One ragged column: row i has values[spans[i, 0]:spans[i, 1]]. What they mean is up to the geometry."""

    values: np.ndarray
    spans: np.ndarray
    boxes: np.ndarray  # that enclose them, as xywh
    areas: np.ndarray
    details: np.ndarray

    def take(self, rows: np.ndarray, axis: int = 0) -> "Shapes":
        """The values are shared."""
        return Shapes(self.values, *(column.take(rows, axis) for column in self[1:]))


class WrittenColumn(NamedTuple):
    """One key's value in each row, in any of the forms of `kernels.flags`."""

    forms: np.ndarray
    spans: np.ndarray  # in `text` for a string, and else in `numbers`
    sizes: np.ndarray  # the height and width that run lengths claim; meaningless in other rows
    numbers: np.ndarray
    text: np.ndarray

    def first_numbers(self) -> np.ndarray:
        """Of each row that holds numbers; else NaN."""
        numbers, rows = np.full(len(self.forms), np.nan), np.flatnonzero(self.forms == NUMBERS)
        numbers[rows] = self.numbers[self.spans[rows, 0]]
        return numbers

    def with_rows(self, rows: np.ndarray, other: "WrittenColumn") -> "WrittenColumn":
        """With these rows replaced by the other column's."""
        forms, spans, sizes = (column.copy() for column in self[:3])
        shifts = np.where(other.forms >= STRING, len(self.text), len(self.numbers))
        forms[rows], spans[rows], sizes[rows] = other.forms, other.spans + shifts[:, None], other.sizes
        used = int(self.spans[self.forms < STRING, 1].max(initial=0))
        spans[rows[other.forms < STRING]] -= len(self.numbers) - used
        text = np.concatenate([self.text, other.text]) if len(other.text) else self.text
        return WrittenColumn(forms, spans, sizes, np.concatenate([self.numbers[:used], other.numbers]), text)


def empty_column(count: int) -> WrittenColumn:
    """For a key that no row has. It takes no memory."""
    spans, sizes = np.broadcast_to(np.int64(0), (count, 2)), np.broadcast_to(np.nan, (count, 2))
    return WrittenColumn(np.full(count, NOTHING, np.uint8), spans, sizes, np.empty(0), np.empty(0, np.uint8))


def joined_columns(parts: Sequence[WrittenColumn]) -> WrittenColumn:
    """End to end. There is at least one."""
    forms, spans, sizes, numbers, text = map(np.concatenate, zip(*parts, strict=True))
    lengths = np.array([(len(part.numbers), len(part.text)) for part in parts])
    starts = (lengths.cumsum(axis=0) - lengths).repeat([len(part.forms) for part in parts], axis=0)
    return WrittenColumn(
        forms, spans + np.where(forms >= STRING, starts[:, 1], starts[:, 0])[:, None], sizes, numbers, text
    )


class Written(NamedTuple):
    """Shapes as they were read. A geometry makes sense of them once the images' sizes are known."""

    kind: str  # the geometry that they were read for
    columns: Mapping[str, WrittenColumn]  # by their keys in COCO's records
    origin: Origin
    has_boxes: bool = True  # every row has a box of its own too
    normalised: bool = False  # points are fractions of the image
    angles: str | None = None  # of five-number boxes, if the caller stated them


class Skeleton(NamedTuple):
    """What a dataset says of its keypoints."""

    points: int = 0  # 0 if it does not say
    values: int = 3  # of each point, in its files
    names: tuple[str, ...] = ()
    limbs: tuple[tuple[int, int], ...] = ()  # the points that a drawing joins, from 0
    sigmas: tuple[float, ...] | None = None
