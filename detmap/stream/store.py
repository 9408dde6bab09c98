"""Everything that an evaluator has seen, with each image once."""

from collections.abc import Sequence
from itertools import accumulate, compress
from typing import Any, NamedTuple

import numpy as np

from detmap.base import memory
from detmap.base.errors import InputError, shown
from detmap.base.hints import Id
from detmap.base.messages import Remedy
from detmap.data.box_formats import is_normalised
from detmap.formats.shape_readers import ImageShapes
from detmap.stream.batch import Batch, ImageRows

_SOON_ROWS = 1 << 20
_NEW_PREDICTIONS = "the new predictions would not be scored by themselves. Call reset() between epochs."


class _Rows:
    """Columns that only grow, so that a view of them stays valid."""

    def __init__(self, *columns: tuple[Any, tuple[int, ...]]) -> None:
        self.counts: list[int] = []
        self.starts = [0]
        self.shapes: list[ImageShapes] = []
        self.columns = [np.empty((0, *shape), dtype) for dtype, shape in columns]

    def append(self, part: ImageRows) -> None:
        start, stop = self.starts[-1], self.starts[-1] + len(part.columns[0])
        if stop > len(self.columns[0]):
            room = max(stop, min(32 * start, _SOON_ROWS), 2 * start)  # only the pages that are written to take memory
            grown = [memory.empty((room, *column.shape[1:]), column.dtype) for column in self.columns]
            for new, old in zip(grown, self.columns, strict=True):
                new[:start] = old[:start]
            self.columns = grown
        for column, values in zip(self.columns, part.columns, strict=True):
            column[start:stop] = values
        if part.shapes or self.shapes:  # images without rows may have come as boxes
            self.shapes += [{}] * (len(self.counts) - len(self.shapes))
            self.shapes += part.shapes or [{}] * len(part.counts)
        self.counts += part.counts
        self.starts[-1:] = accumulate(part.counts, initial=start)

    def whole(self) -> ImageRows:
        return ImageRows(
            list(self.counts), tuple(column[: self.starts[-1]] for column in self.columns), list(self.shapes)
        )


def _only(part: ImageRows, kept: list[bool]) -> ImageRows:
    rows = np.repeat(kept, part.counts)
    return ImageRows(
        list(compress(part.counts, kept)),
        tuple(column[rows] for column in part.columns),
        list(compress(part.shapes, kept)),
    )


class Repeats(NamedTuple):
    images: int = 0  # that arrived again
    changed: int = 0  # of those, with other predictions

    def plus(self, other: "Repeats") -> "Repeats":
        return Repeats(self.images + other.images, self.changed + other.changed)


def _are_equal(first: list[np.ndarray], second: list[np.ndarray], tolerance: float = 0) -> bool:
    pairs = zip(first, second, strict=True)
    return len(first[0]) == len(second[0]) and all(np.allclose(*pair, tolerance, 0, equal_nan=True) for pair in pairs)


def _have_equal_shapes(first: Sequence[ImageShapes], index: int, second: Sequence[ImageShapes], place: int) -> bool:
    if not first or not second:
        return True
    columns = zip(first[index].values(), second[place].values(), strict=False)
    return all(np.array_equal(*pair, equal_nan=True) for one, other in columns for pair in zip(one, other, strict=True))


class Store:
    def __init__(self) -> None:
        self.places: dict[Id, int] = {}  # empty if images come without ids
        self.sizes: list[tuple[float, ...]] = []
        self.crowd_indexes: list[float] = []
        self.file_names: list[str | None] = []
        self.texts: dict[int, str] = {}
        self.found = _Rows((np.int64, ()), (np.float64, (4,)), (np.float64, ()))
        self.objects = _Rows((np.int64, ()), (np.float64, (4,)), (np.float64, ()), (np.uint8, ()))
        self.verified = _Rows((np.int64, ()), (np.uint8, ()))
        self.formats = ("xywh", "xywh")
        self.names: dict[int, str] = {}
        self.kind = "box"
        self.unscored: tuple[frozenset[str], ...] = (frozenset(), frozenset())
        self.repeats = Repeats()
        self.scored_at = 0  # how many images there were when a score was first computed

    def add(self, batch: Batch, repeats: Repeats | None = None) -> None:
        """Every check comes before the first change."""
        if not batch.sizes:
            return
        if self.sizes and (batch.ids is None) != (not self.places):
            raise InputError("Some images have an image_id and some have none. Give one for every image, or for none.")
        has_other_format = bool(self.sizes) and batch.formats != self.formats
        if has_other_format and [*map(is_normalised, batch.formats)] != [*map(is_normalised, self.formats)]:
            raise InputError("These boxes are normalised where earlier ones were in pixels, or the other way round.")
        had_rows = self.found.starts[-1] or self.objects.starts[-1]
        has_rows = any(batch.found.counts) or any(batch.objects.counts)
        if had_rows and has_rows and batch.kind != self.kind:
            remedy = Remedy("geometry", batch.kind if self.kind == "box" else self.kind, "to Evaluator")
            raise InputError("Some batches come with boxes and some with other shapes alone.", remedy)
        ids, sizes, parts = batch.ids or [], batch.sizes, batch[2:5]
        crowd_indexes, file_names = batch.crowd_indexes, batch.file_names
        if len(set(ids)) < len(ids) or not self.places.keys().isdisjoint(ids):
            is_new, changed = self._first_arrivals(ids, batch)
            ids, sizes = list(compress(ids, is_new)), list(compress(sizes, is_new))
            crowd_indexes, file_names = list(compress(crowd_indexes, is_new)), list(compress(file_names, is_new))
            parts = _only(parts[0], is_new), _only(parts[1], is_new), _only(parts[2], is_new)
            self.repeats = self.repeats.plus(Repeats(len(batch.sizes) - len(sizes), changed))
        if repeats is not None:
            self.repeats = self.repeats.plus(repeats)
        self.places.update(zip(ids, range(len(self.sizes), len(self.sizes) + len(ids)), strict=True))
        self.sizes += sizes
        self.crowd_indexes += crowd_indexes
        self.file_names += file_names
        self.texts.update(batch.texts)
        for rows, part in zip((self.found, self.objects, self.verified), parts, strict=True):
            rows.append(part)
        self.formats = batch.formats
        if not had_rows and (has_rows or self.kind == "box"):
            self.kind = batch.kind
        self.unscored = tuple(map(frozenset.union, self.unscored, batch.unscored))
        self.names.update(batch.names)

    def _first_arrivals(self, ids: list[Id], batch: Batch) -> tuple[list[bool], int]:
        """Which images are new, and how many of the others come with other predictions."""
        sides = [(rows.columns, list(accumulate(rows.counts, initial=0))) for rows in (batch.objects, batch.found)]
        stored = [(rows.columns, rows.starts) for rows in (self.objects, self.found)]

        def rows_of(tables: Any, index: int) -> list[list[np.ndarray]]:
            return [[column[starts[index] : starts[index + 1]] for column in columns] for columns, starts in tables]

        is_new, changed, first = [], 0, dict[Id, int]()
        for index, image in enumerate(ids):
            is_new.append(image not in self.places and first.setdefault(image, index) == index)
            if is_new[-1]:
                continue
            targets, found = rows_of(sides, index)
            place = self.places.get(image)
            earlier_targets, earlier_found = rows_of(sides, first[image]) if place is None else rows_of(stored, place)
            earlier = (batch.objects.shapes, first[image]) if place is None else (self.objects.shapes, place)
            if not _are_equal(targets, earlier_targets) or not _have_equal_shapes(
                batch.objects.shapes, index, *earlier
            ):
                raise InputError(
                    f"The image id {shown(image)} arrived twice with different targets. Give each image an id that is "
                    "unique across batches and ranks, and call reset() between epochs."
                )
            # The same model rounds otherwise in another batch, which can move a mask's pixels: the scores tell.
            if not _are_equal(found, earlier_found, 1e-3):
                if place is not None and place < self.scored_at:
                    raise InputError(f"The image {shown(image)} was scored already, and {_NEW_PREDICTIONS}")
                changed += 1
        return is_new, changed

    def check_one_epoch(self) -> None:
        """A sampler's padding repeats a few images. Without ids, a second epoch shows in its targets."""
        if self.repeats.changed and self.repeats.images > len(self.sizes) / 2:
            raise InputError(f"Most images arrived more than once, and {_NEW_PREDICTIONS}")
        count = self.objects.starts[self.scored_at]
        if (
            self.places
            or not count
            or len(self.sizes) < 2 * self.scored_at
            or self.objects.starts[2 * self.scored_at] != 2 * count
        ):
            return
        if self.kind == "box":
            marks = self.objects.columns[1][: 2 * count]
        else:
            images = self.objects.shapes[: 2 * self.scored_at]
            marks = np.array(
                [hash(tuple(part.tobytes() for column in image.values() for part in column)) for image in images]
            )
        earlier, later = (np.sort(half, axis=0) for half in np.split(marks, 2))
        if self.scored_at > 1 and np.array_equal(earlier, later) and len(np.unique(earlier, axis=0)) > len(earlier) / 2:
            raise InputError(f"The targets that were scored already have all arrived again, and {_NEW_PREDICTIONS}")

    def whole(self) -> Batch:
        parts = self.found.whole(), self.objects.whole(), self.verified.whole()
        return Batch(
            list(self.places) or None,
            list(self.sizes),
            *parts,
            self.formats,
            dict(self.names),
            self.kind,
            self.unscored,
            list(self.crowd_indexes),
            list(self.file_names),
            dict(self.texts),
        )

    def __getstate__(self) -> tuple[Batch, Repeats]:
        return self.whole(), self.repeats

    def __setstate__(self, state: tuple[Batch, Repeats]) -> None:
        Store.__init__(self)
        self.add(*state)
