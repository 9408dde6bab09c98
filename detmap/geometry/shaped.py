"""What the geometries share whose rows have a shape beside their box."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from detmap.base.errors import InputError, shown
from detmap.base.messages import Message, Note, Remedy
from detmap.data.box_formats import scaled
from detmap.data.detections import Detections
from detmap.data.frames import Frame, restored
from detmap.data.ground_truth import GroundTruth, Objects
from detmap.data.shape_values import written_column
from detmap.data.shapes import Shapes, Written, WrittenColumn
from detmap.geometry import geometry_named
from detmap.geometry.interface import Geometry
from detmap.kernels.flags import NUMBERS, PARTS
from detmap.kernels.overlap.box_overlap import paired_overlaps
from detmap.protocols.rules import Protocol

_SAMPLED_ROWS = 64


class Setting(NamedTuple):
    """The images that some written shapes are in."""

    truth: GroundTruth
    image: np.ndarray  # each row's position; negative for one that is left out
    frame: Frame | None
    threads: int | None
    boxes: np.ndarray | None = None  # each row's own, as xywh; zeros if it has none
    is_truth: bool = False  # the rows are the ground truth's objects

    def sizes(self) -> np.ndarray:
        """Each row's image's width and height, or NaN."""
        return np.vstack([self.truth.image_sizes, np.full((2, 2), np.nan)]).take(self.image, axis=0)

    def canvases(self) -> np.ndarray:
        """For each row, a width and height in the proportion of what its fractions are fractions of."""
        sizes = np.nan_to_num(self.sizes(), nan=1.0)
        if self.frame is None or self.frame.kind == "shorter":
            return sizes
        return np.full_like(sizes, (self.frame.width, self.frame.height))

    def in_image(self, row: int) -> str:
        image = self.image[row]
        return "its image" if image < 0 else f"the image {shown(self.truth.images.ids[image])}"

    def to_pixels(self, written: Written) -> np.ndarray | None:
        """For each row, the two factors and two shifts that bring its points into its image's pixels."""
        if self.frame is None and not written.normalised:
            return None
        sizes = self.sizes()
        written.origin.refuse(
            np.isnan(sizes[:, 0]) & (self.image >= 0),
            lambda row: (
                f"its points must be scaled to {self.in_image(row)}, whose size is unknown. Put the images "
                "beside the labels, or give each one's width and height."
            ),
        )
        sizes = np.nan_to_num(sizes, nan=1.0)
        if self.frame is None:
            return np.hstack([sizes, np.zeros_like(sizes)])
        placing = self.frame.placing(sizes, written.normalised)
        return np.hstack([1 / placing[:, :2], -placing[:, 2:] / placing[:, :2]])


def sampled_rows(column: WrittenColumn) -> Iterator[np.ndarray]:
    """The numbers of a few rows that hold a list, evenly spread."""
    step = len(column.forms) // _SAMPLED_ROWS + 1
    forms = column.forms[::step]
    for row in np.flatnonzero((forms == NUMBERS) | (forms == PARTS)).tolist():
        numbers = column.numbers[slice(*column.spans[row * step])]
        yield numbers[~np.isnan(numbers)]


def _coordinates(numbers: np.ndarray) -> np.ndarray:
    """Without what may be an angle or a point's confidence."""
    if len(numbers) % 3 == 0:
        return numbers.reshape(-1, 3)[:, :2].ravel()
    return numbers[: len(numbers) // 2 * 2]


def hold_fractions(written: Written) -> bool:
    """Whether the shapes that are written as points all lie at the origin, as fractions of the image do.

    The first row in pixels settles it. Beside shapes in pixels, a key that is not scored may hold anything.
    """
    rows = []
    for key in geometry_named(written.kind).record_keys:
        for coordinates in map(_coordinates, sampled_rows(written.columns[key])):
            if np.abs(coordinates).max(initial=0) > 3:
                return False
            rows.append(coordinates)
        if any((row % 1).any() for row in rows):
            return bool(np.quantile(np.abs(np.concatenate(rows)), 0.9) <= 1.5)
    return False


def _in_stated_unit(written: Written, is_normalised: bool) -> Written:
    """A normalised box format holds for the other shapes too, unless those are plainly in pixels."""
    return written._replace(normalised=True) if is_normalised and hold_fractions(written) else written


class ShapeGeometry(Geometry):
    boxes_fit = False  # a record's box is the one around its shape

    def adapted(self, protocol: Protocol) -> Protocol:
        """Only a box's edges can be read as whole pixels."""
        pixels = "continuous" if protocol.pixels == "whole pixels" else protocol.pixels
        return replace(super().adapted(protocol), pixels=pixels)

    @abstractmethod
    def shapes(self, written: Written, setting: Setting, protocol: Protocol) -> Shapes:
        """Check the shapes of either side, and bring them into pixels."""

    def objects_with(self, shapes: Shapes, truth: GroundTruth, written: Written, protocol: Protocol) -> Objects:
        """An object keeps the area that its file gives."""
        areas = np.where(truth.lacks_area, shapes.areas, truth.objects.areas)
        return truth.objects._replace(boxes=shapes.boxes, areas=areas, shapes=shapes)

    def notes(self, protocol: Protocol, found: Detections) -> tuple[Note, ...]:
        return ()

    def how_written(self, normalised: bool, angles: str | None) -> str:
        return f"The {self.noun} are at their images' own sizes, and a bbox plays no part."

    def qualified(self, figure: str) -> str:
        return f"{self.name} {figure}"

    def _written_truth(self, truth: GroundTruth) -> tuple[GroundTruth, Written]:
        if truth.written is not None and truth.written.kind == self.kind:
            return truth, truth.written
        if truth.reread is not None:
            again = truth.reread(self.kind)
            may_join = truth.kind == "named"  # CVAT's grouped shapes are several boxes, but one mask
            if again.images.ids != truth.images.ids or (len(again) != len(truth) and not may_join):
                raise InputError("it has changed since it was loaded. Load it again.", where=truth.name)
            if again.written is not None:
                return again, again.written
        remedies = (
            () if truth.reread or truth.kind == "arrays" else (Remedy("geometry", self.name, "to load_ground_truth"),)
        )
        raise InputError(f"it holds no {self.noun}, only boxes.", *remedies, where=truth.name)

    def truth_for(self, truth: GroundTruth, protocol: Protocol, threads: int | None) -> GroundTruth:
        if truth.shaped_for == self.kind:
            return truth
        if (key := (self.kind, protocol.pose_scale, protocol.rotated_overlap)) not in truth.derived:
            source, written = self._written_truth(truth)
            setting = Setting(source, source.objects.image, None, threads, source.objects.boxes, is_truth=True)
            shapes = self.shapes(_in_stated_unit(written, source.from_fractions), setting, protocol)
            truth.derived[key] = source.with_shapes(self.kind, self.objects_with(shapes, source, written, protocol))
        return truth.derived[key]

    def detections_for(
        self,
        found: Detections,
        truth: GroundTruth,
        image: np.ndarray,
        frame: Frame | None,
        protocol: Protocol,
        threads: int | None,
    ) -> Detections:
        if found.written is None and found.shapes is not None:
            return found
        if (written := found.written) is None or written.kind != self.kind:
            if len(found):
                raise InputError(f"it holds no {self.noun}, only boxes.", BOXES, where=found.origin.name)
            nothing = {key: written_column([], key, found.origin) for key in self.record_keys}
            written = Written(self.kind, nothing, found.origin)
        written = _in_stated_unit(written, found.normalised)
        setting = Setting(truth, image, frame, threads, found.boxes)
        shapes, notes = self.shapes(written, setting, protocol), self.notes(protocol, found)
        if not written.has_boxes or protocol.size_by != "box":
            return found.with_shapes(shapes, shapes.areas if found.areas is None else found.areas, notes)
        boxes = found.boxes
        if frame is not None:
            boxes = restored(boxes, frame.placing(setting.sizes(), found.normalised))
        elif found.normalised:
            boxes = scaled(boxes, truth.image_sizes, np.maximum(image, 0))
        areas = boxes[:, 2] * boxes[:, 3] if found.areas is None else found.areas
        return found.with_shapes(shapes, areas, (*notes, *self._box_notes(boxes, shapes)))

    def _box_notes(self, boxes: np.ndarray, shapes: Shapes) -> tuple[Note, ...]:
        """Boxes in a wrong format change no overlap, only the figures by size."""
        rows = np.flatnonzero(shapes.areas[:: len(boxes) // 200 + 1]) * (len(boxes) // 200 + 1)
        inside = np.empty(len(rows))
        paired_overlaps(shapes.boxes[rows], boxes[rows], np.zeros(len(rows), np.uint8), inside)
        if not self.boxes_fit or len(rows) < 10 or np.median(inside) > 0.3:
            return ()
        cause = f"Most predicted boxes do not fit their {self.noun}, and they decide the figures by size."
        return (Message(cause, (Remedy("box_format", None, "with their format"), Remedy("size_by", "mask"))),)


BOXES = Remedy("geometry", "box", "to score those")
