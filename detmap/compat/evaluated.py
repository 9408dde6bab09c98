"""What one `evaluate` or `_prepare` matched. Later edits to the datasets do not reach it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from detmap.compat.annotations import RowIds
from detmap.compat.cells import Axes, Cells, MatchedCells, cells_of
from detmap.matching.matches import Matches


@dataclass(eq=False)
class Evaluated:
    truth: Any  # the two datasets, for `_gts` and `_dts`, which show their own dicts as in pycocotools
    results: Any
    params: Any  # a copy
    matches: Matches
    ids: tuple[RowIds, RowIds]
    axes: Axes
    _given: dict[int, tuple[Any, bytes]] = field(default_factory=dict)  # each IoU table, and what it held

    def __getstate__(self) -> dict[str, Any]:
        """Cells are pickled without their scene, so a copy makes its own."""
        return {name: value for name, value in vars(self).items() if name != "cells"}

    @cached_property
    def cells(self) -> Cells:
        return cells_of(self.matches, self.ids, self.axes)

    @cached_property
    def numbers(self) -> dict[tuple[Any, Any], int]:
        """Each cell's number, by the ids of its image and class."""
        images, classes = self.axes.images, self.axes.classes
        labels, places = (part.tolist() for part in np.divmod(self.cells.places, max(len(images), 1)))
        keys = zip(map(images.__getitem__, places), map(classes.__getitem__, labels), strict=True)
        return {key: cell for cell, key in enumerate(keys)}

    @cached_property
    def has_pairs(self) -> list[bool]:
        """Whether each cell has both detections and objects."""
        return ((np.diff(self.cells.starts) > 0) & (np.diff(self.cells.object_starts) > 0)).tolist()

    def overlaps(self, key: tuple[Any, Any]) -> np.ndarray | list[float]:
        cell = self.numbers.get(key)
        if cell is None or not self.has_pairs[cell]:
            return []
        assert isinstance(self.cells.source, MatchedCells)
        table = self.cells.source.overlaps(*self.cells.spans(cell))
        self._given[cell] = table, table.tobytes()
        return table

    def was_matched_by(self, cell: int, table: Any) -> bool:
        """Whether this is the cell's own IoU table, unedited."""
        given, content = self._given.get(cell, (None, b""))
        return table is given and table.tobytes() == content
