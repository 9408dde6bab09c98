"""A detector's output."""

import copy
from typing import Any, NamedTuple

import numpy as np

from detmap.base import memory
from detmap.base.hints import ArrayLike, BoxFormat, IdColumn, MaskList
from detmap.base.messages import Note, Remedy
from detmap.data.arrays import as_column, as_numbers, frozen, native
from detmap.data.box_formats import is_normalised, to_xywh
from detmap.data.given_shapes import given_shapes
from detmap.data.ids import Catalog, Ids, read_ids
from detmap.data.origin import Origin
from detmap.data.shapes import Shapes, Written

NO_SCORES = Remedy("no_scores", True, "for P, R and F1 without scores")


def unrankable(score: float) -> str:
    return f"the score is {score}, which cannot be ranked. Give every box a finite score."


def check_scores(scores: np.ndarray, origin: Origin) -> np.ndarray:
    origin.refuse(~np.isfinite(scores), lambda row: unrankable(scores[row]))
    return scores


class DetectionColumns(NamedTuple):
    """A reader's own columns, still unchecked."""

    images: Any
    classes: Any
    boxes: Any
    scores: Any
    box_format: str
    areas: np.ndarray | None = None  # for the size ranges, where they are not the boxes' own
    written: Written | None = None


class RunFacts(NamedTuple):
    """What a source of predictions says beside its columns."""

    format_stated: bool = True
    converted_from: str | None = None  # the format that the caller wrote, if the columns are no longer in it
    file_names: Ids | None = None  # of each row's image; empty text where a row has none
    image_list: Catalog | None = None
    class_list: Catalog | None = None
    unscored_shapes: frozenset[str] = frozenset()  # the geometries that the source has beside its boxes
    notes: tuple[Note, ...] = ()


class Detections:
    """Detections for a whole dataset, one row each and in any order. The input is checked and copied.

    Args:
        image_ids: (n) the image of each box: integers or strings, as in the ground truth.
        class_ids: (n) its class: an id or a name.
        boxes: (n, 4) in any numeric dtype.
        masks: (n, height, width), or a list of dense masks, COCO run lengths or polygons. Boxes may then be left out.
        keypoints: (n, points, 3) as x, y and v in pixels, or (n, points, 2); in place of masks.
        corners: (n, 4, 2) or (n, 8) of rotated boxes in pixels; in place of masks.
        scores: (n) finite numbers, higher for more confident. Without them, evaluate with `no_scores`.
        box_format: `xywh` (if left out), `xyxy` or `cxcywh` in pixels. With a final `n`, fractions of the image.

    Raises:
        InputError: for a wrong shape, a number that is not finite, or a negative size.
    """

    def __init__(
        self,
        *,
        image_ids: IdColumn,
        class_ids: IdColumn,
        boxes: ArrayLike | None = None,
        masks: MaskList | None = None,
        keypoints: ArrayLike | None = None,
        corners: ArrayLike | None = None,
        scores: ArrayLike | None = None,
        box_format: BoxFormat | None = None,
    ) -> None:
        origin = Origin("Detections", format_option=Remedy("box_format", purpose="to Detections"))
        boxes, written, kinds = given_shapes(
            boxes, origin, is_truth=False, masks=masks, keypoints=keypoints, corners=corners
        )
        columns = DetectionColumns(image_ids, class_ids, boxes, scores, box_format or "xywh", written=written)
        self._fill(origin, columns, RunFacts(format_stated=box_format is not None, unscored_shapes=kinds), owned=False)

    def _fill(self, origin: Origin, columns: DetectionColumns, facts: RunFacts, owned: bool) -> None:
        self.origin, self.facts, self.areas = origin, facts, columns.areas
        self.written: Written | None = columns.written
        self.shapes: Shapes | None = None
        self.box_format = facts.converted_from or columns.box_format
        self.boxes = frozen(to_xywh(columns.boxes, columns.box_format, origin, owned=owned))
        self.images = read_ids(columns.images, "image_ids", len(self), origin)
        self.classes = read_ids(columns.classes, "class_ids", len(self), origin)
        field = f"{origin.name}: scores"
        self.has_scores = columns.scores is not None
        given = (
            as_column(as_numbers(columns.scores, field), field, len(self)) if self.has_scores else np.ones(len(self))
        )
        self.scores = frozen(native(given, np.float64) if owned else memory.copied(given, np.float64))
        check_scores(self.scores, origin)

    def with_shapes(self, shapes: Shapes, areas: np.ndarray, notes: tuple[Note, ...] = ()) -> "Detections":
        """A copy whose boxes are those that enclose the shapes, in pixels."""
        shaped = copy.copy(self)
        shaped.shapes, shaped.boxes, shaped.areas, shaped.box_format = shapes, shapes.boxes, areas, "xywh"
        shaped.facts = self.facts._replace(format_stated=True, notes=(*self.facts.notes, *notes))
        return shaped

    def as_fractions(self, note: Note) -> "Detections":
        """A copy whose boxes were fractions of the image all along."""
        other = copy.copy(self)
        other.box_format, other.areas = f"{self.box_format}n", None
        other.facts = self.facts._replace(notes=(*self.facts.notes, note))
        return other

    def with_angles(self, angles: str | None) -> "Detections":
        if angles is None or self.written is None:
            return self
        return self.with_written(self.written._replace(angles=angles))

    def with_written(self, written: Written | None) -> "Detections":
        rewritten = copy.copy(self)
        rewritten.written = written
        return rewritten

    @property
    def geometry(self) -> str:
        """What is scored by default: boxes, unless there are only other shapes."""
        return "box" if self.written is None or self.written.has_boxes else self.written.kind

    @property
    def normalised(self) -> bool:
        return is_normalised(self.box_format)

    @property
    def image_ids(self) -> np.ndarray:
        return self.images.to_array()

    @property
    def class_ids(self) -> np.ndarray:
        return self.classes.to_array()

    def __len__(self) -> int:
        return len(self.boxes)

    def __repr__(self) -> str:
        return f"<Detections: {len(self):,} boxes>"


def detections_from(origin: Origin, columns: DetectionColumns, facts: RunFacts | None = None) -> Detections:
    """Build on a reader's own arrays, which are not copied."""
    found = Detections.__new__(Detections)
    found._fill(origin, columns, facts or RunFacts(), owned=True)
    return found
