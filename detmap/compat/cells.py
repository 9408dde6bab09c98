"""One evaluation by cell, that is by class and image, which is how pycocotools shows its work."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from detmap.base.hints import Id
from detmap.compat.annotations import RowIds
from detmap.compat.per_image import Fields, entry_fields
from detmap.data.arrays import take
from detmap.geometry import geometry_named
from detmap.matching.combining import taken
from detmap.matching.matches import Matches, match_scene
from detmap.matching.outcomes import Outcomes


class Axes(NamedTuple):
    """What was evaluated, by the names that entries give it."""

    images: list[Id]
    classes: list[Id]
    sizes: list[Any]
    cap: int


class Pairings(NamedTuple):
    """What an entry's dict says beyond the outcomes."""

    found_ids: list[Id]
    object_ids: list[Id]
    matched_rows: np.ndarray
    partners: np.ndarray  # [size range, threshold, matched row]: a place among the cell's objects, or -1


@dataclass(eq=False)
class Cells:
    """Those that hold anything. Cell c has the rows starts[c]:starts[c + 1] of the outcomes, best first."""

    axes: Axes
    places: np.ndarray  # class * images + image, rising
    starts: np.ndarray
    object_starts: np.ndarray
    outcomes: Outcomes
    source: "Pairings | MatchedCells"

    def __reduce__(self) -> tuple[Any, ...]:
        """The shapes stay behind."""
        return Cells, (self.axes, self.places, self.starts, self.object_starts, self.outcomes, self.pairings)

    @property
    def pairings(self) -> Pairings:
        return self.source if isinstance(self.source, Pairings) else self.source.pairings

    def spans(self, cell: int) -> tuple[slice, slice]:
        """Its detections, and its objects."""
        return slice(*self.starts[cell : cell + 2].tolist()), slice(*self.object_starts[cell : cell + 2].tolist())

    def fields(self, number: int) -> Fields:
        """The dict of the entry `cell * size ranges + size range`."""
        axes, pairings = self.axes, self.pairings
        cell, size = divmod(number, len(axes.sizes))
        (label, image), (rows, objects) = divmod(int(self.places[cell]), len(axes.images)), self.spans(cell)
        block = self.outcomes.block(0, size)
        bit = 1 << block.sizes.index(size)
        matched = slice(*pairings.matched_rows.searchsorted([rows.start, rows.stop]))
        partners = np.full((pairings.partners.shape[1], rows.stop - rows.start), -1)
        partners[:, pairings.matched_rows[matched] - rows.start] = pairings.partners[size, :, matched]
        return {
            "image_id": axes.images[image],
            "category_id": axes.classes[label],
            "aRng": axes.sizes[size],
            "maxDet": axes.cap,
            **entry_fields(
                (pairings.found_ids[rows], pairings.object_ids[objects]),
                self.outcomes.scores[rows].tolist(),
                partners,
                block.fates.state[rows] & bit == 0,
                block.fates.counted[objects] & bit == 0,
            ),
        }


@dataclass(eq=False)
class MatchedCells:
    """The scene behind some cells, for what only a reader of dicts or IoU tables needs."""

    matches: Matches
    ids: tuple[RowIds, RowIds]  # of the scene's detections and objects
    rows: np.ndarray  # in the order of the cells
    objects: np.ndarray
    object_places: np.ndarray  # each one's place in its cell, by its row in the scene

    @cached_property
    def pairings(self) -> Pairings:
        protocol = self.matches.protocol
        partners = np.empty((len(protocol.sizes), len(protocol.thresholds), len(self.rows)), np.int32)
        for thresholds, sizes, fates in match_scene(self.matches.scene, protocol, partners=True).blocks:
            grid = fates.partner[self.rows].T.reshape(len(sizes), len(thresholds), len(self.rows))
            partners[sizes.start : sizes.stop, thresholds.start : thresholds.stop] = grid
        matched = np.flatnonzero((partners >= 0).any(axis=(0, 1)))
        places = np.append(self.object_places, -1)[partners[..., matched]]
        small = places.astype(np.min_scalar_type(-int(places.max(initial=0)) - 1))
        return Pairings(self.ids[0].take(self.rows).listed(), self.ids[1].take(self.objects).listed(), matched, small)

    def overlaps(self, rows: slice, objects: slice) -> np.ndarray:
        scene, protocol = self.matches.scene, self.matches.protocol
        sides = take(scene.found, self.rows[rows]), take(scene.objects, self.objects[objects])
        return geometry_named(protocol.geometry).overlaps(*sides, protocol)


def cells_of(matches: Matches, ids: tuple[RowIds, RowIds], axes: Axes) -> Cells:
    def places_of(label: np.ndarray, image: np.ndarray) -> np.ndarray:
        return label.astype(np.int64) * len(axes.images) + image

    rows = matches.order[matches.rank[matches.order] >= 0]
    rows = rows[matches.label[rows].argsort(kind="stable")]
    found_places = places_of(matches.label[rows], matches.image[rows])
    object_places = places_of(matches.object_label, matches.object_image)
    objects = object_places.argsort(kind="stable")
    places = np.union1d(found_places, object_places)
    bounds, in_order = np.append(places, len(axes.classes) * len(axes.images)), object_places[objects]
    seats = np.empty(len(objects), np.int64)
    seats[objects] = np.arange(len(objects)) - in_order.searchsorted(in_order)
    return Cells(
        axes,
        places,
        found_places.searchsorted(bounds),
        in_order.searchsorted(bounds),
        taken(matches, rows, objects),
        MatchedCells(matches, ids, rows, objects, seats),
    )
