"""Everything that an evaluator has seen, with each image once."""

from itertools import accumulate, compress
from typing import Any

import numpy as np

from detmap.base import memory
from detmap.base.errors import InputError, shown
from detmap.base.hints import Id
from detmap.data.box_formats import is_normalised
from detmap.stream.batch import Batch, ImageRows


class _Rows:
    """Columns that only grow, so that a view of them stays valid."""

    def __init__(self, *columns: tuple[Any, tuple[int, ...]]) -> None:
        self.counts: list[int] = []
        self.starts = [0]
        self.columns = [np.empty((0, *shape), dtype) for dtype, shape in columns]

    def append(self, part: ImageRows) -> None:
        start, stop = self.starts[-1], self.starts[-1] + len(part.columns[0])
        if stop > len(self.columns[0]):
            grown = [memory.empty((max(stop, 4 * start), *column.shape[1:]), column.dtype) for column in self.columns]
            for new, old in zip(grown, self.columns, strict=True):
                new[:start] = old[:start]
            self.columns = grown
        for column, values in zip(self.columns, part.columns, strict=True):
            column[start:stop] = values
        self.counts += part.counts
        self.starts[-1:] = accumulate(part.counts, initial=start)

    def whole(self) -> ImageRows:
        return ImageRows(list(self.counts), tuple(column[: self.starts[-1]] for column in self.columns))


def _only(part: ImageRows, kept: list[bool]) -> ImageRows:
    rows = np.repeat(kept, part.counts)
    return ImageRows(list(compress(part.counts, kept)), tuple(column[rows] for column in part.columns))


class Store:
    def __init__(self) -> None:
        self.places: dict[Id, int] = {}  # empty if images come without ids
        self.sizes: list[tuple[float, float]] = []
        self.found = _Rows((np.int64, ()), (np.float64, (4,)), (np.float64, ()))
        self.objects = _Rows((np.int64, ()), (np.float64, (4,)), (np.float64, ()), (np.uint8, ()))
        self.verified = _Rows((np.int64, ()), (np.uint8, ()))
        self.formats = ("xywh", "xywh")
        self.names: dict[int, str] = {}
        self.repeats = 0

    def add(self, batch: Batch, repeats: int = 0) -> None:
        """Every check comes before the first change."""
        if not batch.sizes:
            return
        if self.sizes and (batch.ids is None) != (not self.places):
            raise InputError("Some images have an image_id and some have none. Give one for every image, or for none.")
        if self.sizes and [*map(is_normalised, batch.formats)] != [*map(is_normalised, self.formats)]:
            raise InputError("These boxes are normalised where earlier ones were in pixels, or the other way round.")
        ids, sizes, parts = batch.ids or [], batch.sizes, batch[2:5]
        if len(set(ids)) < len(ids) or not self.places.keys().isdisjoint(ids):
            is_new = self._first_arrivals(ids, batch.objects)
            ids, sizes = list(compress(ids, is_new)), list(compress(sizes, is_new))
            parts = _only(parts[0], is_new), _only(parts[1], is_new), _only(parts[2], is_new)
        self.repeats += repeats + len(batch.sizes) - len(sizes)
        self.places.update(zip(ids, range(len(self.sizes), len(self.sizes) + len(ids)), strict=True))
        self.sizes += sizes
        for rows, part in zip((self.found, self.objects, self.verified), parts, strict=True):
            rows.append(part)
        self.formats = batch.formats
        self.names.update(batch.names)

    def _first_arrivals(self, ids: list[Id], objects: ImageRows) -> list[bool]:
        starts, first = list(accumulate(objects.counts, initial=0)), dict[Id, int]()

        def targets(columns: Any, starts: list[int], index: int) -> list[np.ndarray]:
            return [column[starts[index] : starts[index + 1]] for column in columns]

        is_new = []
        for index, image in enumerate(ids):
            if image in self.places:
                earlier = targets(self.objects.columns, self.objects.starts, self.places[image])
            else:
                earlier = targets(objects.columns, starts, first.setdefault(image, index))
            is_new.append(first.get(image) == index)
            pairs = zip(earlier, targets(objects.columns, starts, index), strict=True)
            if not is_new[-1] and not all(np.array_equal(*pair, equal_nan=True) for pair in pairs):
                raise InputError(
                    f"The image id {shown(image)} arrived twice with different targets. Give each image an id that is "
                    "unique across batches and ranks, and call reset() between epochs."
                )
        return is_new

    def whole(self) -> Batch:
        parts = self.found.whole(), self.objects.whole(), self.verified.whole()
        return Batch(list(self.places) or None, list(self.sizes), *parts, self.formats, dict(self.names))

    def __getstate__(self) -> tuple[Batch, int]:
        return self.whole(), self.repeats

    def __setstate__(self, state: tuple[Batch, int]) -> None:
        Store.__init__(self)
        self.add(*state)
