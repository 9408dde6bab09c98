"""faster-coco-eval's `_evalImgs_cpp`. Its entries are opaque, so one token serves all those of an image in a batch.

An object for each cell would outlive its batch, and enough of those make the garbage collector walk the whole program.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from detmap.base.errors import InputError
from detmap.base.hints import Id
from detmap.compat.cells import Cells
from detmap.compat.entries import entries_of
from detmap.matching.combining import concatenated, taken
from detmap.matching.outcomes import Outcomes
from detmap.protocols.rules import Protocol


@dataclass(eq=False, slots=True)
class ImageToken:
    cells: Cells
    place: int  # among the images of its batch

    @property
    def image_id(self) -> Id:
        return self.cells.axes.images[self.place]


def _row_count(cells: Cells) -> int:
    return len(cells.axes.classes) * len(cells.axes.sizes)


def tokens_of(cells: Cells) -> list[ImageToken]:
    """By class, size range and image."""
    return [ImageToken(cells, place) for place in range(len(cells.axes.images))] * _row_count(cells)


def image_tokens(entries: Sequence[Any], rows: int) -> list[ImageToken]:
    """Each image's first token; none unless the entries are tokens alone, in whole columns."""
    first_row = list(entries[: len(entries) // max(rows, 1)])
    if set(map(type, first_row)) != {ImageToken} or list(entries) != first_row * rows:
        return []
    firsts: dict[Id, ImageToken] = {}
    for token in first_row:
        firsts.setdefault(token.image_id, token)
    return list(firsts.values())


def joined_outcomes(tokens: Sequence[ImageToken], classes: list[Id], protocol: Protocol) -> Outcomes | None:
    """Those of these images, in this order; None if a batch was matched for other classes or by other rules."""
    batches = dict.fromkeys(token.cells for token in tokens)
    for cells in batches:
        own = cells.outcomes.protocol
        if (cells.axes.classes, own.thresholds, own.sizes) != (classes, protocol.thresholds, protocol.sizes):
            return None
    left_out = len(tokens)
    columns = {cells: np.full(len(cells.axes.images), left_out, np.int32) for cells in batches}
    for column, token in enumerate(tokens):
        columns[token.cells][token.place] = column
    whole = concatenated(
        [
            replace(cells.outcomes, image=moved[cells.outcomes.image], object_image=moved[cells.outcomes.object_image])
            for cells, moved in columns.items()
        ]
    )
    kept = taken(whole, np.flatnonzero(whole.image != left_out), np.flatnonzero(whole.object_image != left_out))
    return replace(kept, protocol=protocol, class_count=len(classes))


def without_tokens(entries: Sequence[Any], rows: int) -> Sequence[Any]:
    """With each token replaced by the entry of `evalImgs` that it stands for in its row."""
    if ImageToken not in set(map(type, entries)):
        return entries
    views = {cells: entries_of(cells) for cells in {entry.cells for entry in entries if type(entry) is ImageToken}}
    if any(_row_count(cells) != rows for cells in views) or len(entries) % rows:
        raise InputError(
            "_evalImgs_cpp does not have the classes and size ranges of _paramsEval. Join batches by image only."
        )
    width = len(entries) // rows
    return [
        views[entry.cells][place // width * len(entry.cells.axes.images) + entry.place]
        if type(entry) is ImageToken
        else entry
        for place, entry in enumerate(entries)
    ]
