"""`evalImgs` as views into cells. Clients pass entries along batch by batch, and seldom read one."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress, repeat
from operator import attrgetter, is_, is_not
from typing import Any

import numpy as np

from detmap.compat.cells import Cells
from detmap.compat.lazy_dicts import filled_at_first_use
from detmap.compat.per_image import outcomes_from_entries
from detmap.matching.combining import by_rising_image, concatenated, of_size, taken
from detmap.matching.outcomes import Outcomes, lane_blocks
from detmap.protocols.rules import Protocol

# json's encoder writes an empty dict without asking for its items.
_NOT_EMPTY = {"image_id": None}


class ReadEntry(dict[str, Any]):
    """An entry that was read. It may have been edited since, so from here on only its items count."""

    __slots__ = ("cells", "number")
    cells: Cells
    number: int

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


@filled_at_first_use
class EntryView(ReadEntry):
    """It fills itself at first use. numpy would take any mapping but a dict for a sequence of its keys."""

    __slots__ = ()

    def __bool__(self) -> bool:
        return True

    def __reduce__(self) -> tuple[Any, ...]:
        return view_of, (self.cells, self.number)

    def _items_left(self) -> dict[str, Any]:
        return self.cells.fields(self.number)


def view_of(cells: Cells, number: int) -> EntryView:
    entry = EntryView(_NOT_EMPTY)
    entry.cells, entry.number = cells, number
    return entry


def entries_of(cells: Cells) -> list[EntryView | None]:
    """By class, size range and image."""
    images, classes, sizes = map(len, cells.axes[:3])
    label, image = np.divmod(cells.places, max(images, 1))
    places = (label * sizes * images + image)[:, None] + np.arange(sizes) * images
    entries: list[EntryView | None] = [None] * (classes * sizes * images)
    for number, place in enumerate(places.ravel().tolist()):
        entries[place] = entry = EntryView(_NOT_EMPTY)  # `view_of`, without the cost of a call
        entry.cells, entry.number = cells, number
    return entries


def _rows_between(starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every row of these spans, and each span's length."""
    counts = stops - starts
    return np.arange(counts.sum()) + (stops - counts.cumsum()).repeat(counts), counts


class _JoinedCells:
    """The cells of many batches, end to end."""

    def __init__(self, batches: Sequence[Cells]) -> None:
        self.outcomes = concatenated([cells.outcomes for cells in batches])
        self.firsts = np.cumsum([0, *(len(cells.places) for cells in batches)])
        self.starts, self.object_starts = (
            np.concatenate([[0], *(np.diff(getattr(cells, name)) for cells in batches)]).cumsum()
            for name in ("starts", "object_starts")
        )

    def placed(self, cells: np.ndarray, size: int, label: np.ndarray, image: np.ndarray) -> Outcomes:
        """These cells in one size range, each moved to the given class and image."""
        rows, counts = _rows_between(self.starts[cells], self.starts[cells + 1])
        objects, object_counts = _rows_between(self.object_starts[cells], self.object_starts[cells + 1])
        found_image = image.repeat(counts)
        return replace(
            taken(of_size(self.outcomes, size), rows, objects),
            image=found_image,
            label=label.repeat(counts),
            object_image=image.repeat(object_counts),
            object_label=label.repeat(object_counts),
            order=by_rising_image(found_image),
        )


def outcomes_by_size(
    grid: np.ndarray, sizes: Sequence[int], evaluated: Protocol, wanted: Protocol
) -> Iterator[Outcomes]:
    """For each of these size ranges of `grid`, which holds views, dicts or None by [class, size range, image]."""
    flat = grid.ravel().tolist()
    is_present = np.fromiter(map(is_not, flat, repeat(None)), bool, len(flat))
    entries = grid.ravel()[is_present]
    label, size_of, image = (axis.astype(np.int32) for axis in is_present.reshape(grid.shape).nonzero())
    is_view = np.fromiter(map(is_, map(type, entries.tolist()), repeat(EntryView)), bool, len(entries))
    views = entries[is_view].tolist()
    owners = list(map(attrgetter("cells"), views))
    lanes = attrgetter("thresholds", "sizes")
    batches = list(dict.fromkeys(owners))
    batches = list(compress(batches, (lanes(cells.outcomes.protocol) == lanes(evaluated) for cells in batches)))
    places = {cells: place for place, cells in enumerate(batches)}
    batch, number = np.full((2, len(entries)), -1)
    batch[is_view] = np.fromiter(map(places.get, owners, repeat(-1)), np.int64, len(views))
    number[is_view] = np.fromiter(map(attrgetter("number"), views), np.int64, len(views))
    cell, own_size = np.divmod(number, len(evaluated.sizes))
    # A view that was matched under other rules, or moved to another size range, is read like any dict.
    is_joined = (batch >= 0) & (own_size == size_of) & (wanted.thresholds == evaluated.thresholds)
    joined = _JoinedCells(batches) if is_joined.any() else None
    protocol = replace(wanted, sizes=wanted.sizes[:1])
    words = [part for part, own in lane_blocks(replace(wanted, sizes=evaluated.sizes)) if own.start == 0]
    for size in sizes:
        read, unread = (np.flatnonzero((size_of == size) & kind) for kind in (~is_joined, is_joined))
        parts = [outcomes_from_entries(entries[read].tolist(), label[read], image[read], protocol, words)]
        if joined is not None:
            parts.append(joined.placed(joined.firsts[batch[unread]] + cell[unread], size, label[unread], image[unread]))
        whole = concatenated(parts) if len(read) and joined else parts[-1]
        yield replace(whole, protocol=protocol, class_count=len(grid))
