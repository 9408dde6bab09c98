"""The labelled objects of a dataset."""

import copy
from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from detmap.base.errors import InputError, counted, shown
from detmap.base.hints import ArrayLike, BoxFormat, Id, IdColumn, ImageSizes, Listing, MaskList
from detmap.base.messages import Message, Note, Remedy
from detmap.data.arrays import as_array, as_column, as_numbers, frozen, take
from detmap.data.box_formats import box_rows, is_normalised, scaled, to_xywh
from detmap.data.given_shapes import given_shapes
from detmap.data.ids import Catalog, Ids, in_order, read_ids
from detmap.data.origin import Origin
from detmap.data.shapes import Shapes, Skeleton, Written
from detmap.kernels.flags import CROWD, DIFFICULT


class Objects(NamedTuple):
    image: np.ndarray  # positions in the catalogs, int32
    label: np.ndarray
    boxes: np.ndarray
    areas: np.ndarray
    flags: np.ndarray
    shapes: Shapes | None = None


class ImageLabels(NamedTuple):
    """What a federated dataset says of the classes in each image, beside its boxes."""

    image: np.ndarray
    label: np.ndarray
    verdicts: np.ndarray


NO_IMAGE_LABELS = ImageLabels(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, np.uint8))


class ObjectColumns(NamedTuple):
    """A reader's own columns, still unchecked."""

    images: Any
    classes: Any
    boxes: Any
    box_format: str = "xywh"
    areas: Any = None
    flags: np.ndarray | None = None
    written: Written | None = None


class DatasetFacts(NamedTuple):
    """What a source of labels says beside its objects. The first three are as for `GroundTruth`."""

    images: Any = None
    classes: Any = None
    image_sizes: Any = None
    protocol: str = "coco"  # the default
    verified: tuple[Ids, Ids, np.ndarray] | None = None  # images, classes and verdicts
    image_paths: Mapping[Any, str | None] | None = None  # by id
    frequencies: Mapping[Any, str | None] | None = None  # LVIS's r, c or f, by id
    placeholder: Id | None = None  # a class that models leave out, if no object has it
    keypoint_values: int | None = None  # after the box in a YOLO row; 0 where rows are polygons
    skeleton: Skeleton = Skeleton()
    crowd_indexes: Mapping[Any, float] | None = None  # CrowdPose's, by image id
    format_stated: bool = False
    converted_from: str | None = None  # the format that the caller wrote, if the columns are no longer in it
    unscored_shapes: frozenset[str] = frozenset()  # the geometries that the source has beside its boxes
    notes: tuple[Note, ...] = ()
    other_splits: tuple[str, ...] = ()  # that the same source offers
    box_doubt: Message | None = None  # why its boxes are scored only if the caller asks for boxes


class GroundTruth:
    """Labelled objects, one row each. The input is checked and copied, and can be scored against many times.

    Args:
        image_ids: (n) the image of each object: integers or strings.
        class_ids: (n) its class.
        boxes: (n, 4) in any numeric dtype.
        masks: (n, height, width), or a list of dense masks, COCO run lengths or polygons. Boxes may then be left out.
        keypoints: (n, points, 3) as x, y and v in pixels, or (n, points, 2); in place of masks.
        corners: (n, 4, 2) or (n, 8) of rotated boxes in pixels; in place of masks.
        box_format: `xywh` (if left out), `xyxy`, `cxcywh` or `yxyx`. With a final `n`, fractions of the image.
        areas: (n) for the size ranges, in pixels. Where left out or NaN, the box's own.
        crowd: (n) true for a region of many objects.
        difficult: (n) true for an object that need not be found.
        images: the ids of all images, those without objects included, or a mapping from id to file name.
        classes: the ids of all classes, or a mapping from id to name. Without it any class may be predicted.
        image_sizes: one (width, height) for all images, one for each of `images`, or a mapping from id.

    Raises:
        InputError: for a wrong shape, an unsound box, a repeated id, or an id that is not listed.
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
        box_format: BoxFormat | None = None,
        areas: ArrayLike | None = None,
        crowd: ArrayLike | None = None,
        difficult: ArrayLike | None = None,
        images: Listing | None = None,
        classes: Listing | None = None,
        image_sizes: ImageSizes | None = None,
    ) -> None:
        origin = Origin("GroundTruth", format_option=Remedy("box_format", purpose="to GroundTruth"))
        boxes, written, kinds = given_shapes(
            boxes, origin, is_truth=True, masks=masks, keypoints=keypoints, corners=corners
        )
        rows = box_rows(boxes, "GroundTruth: boxes")
        marks = _numbers(crowd, "crowd", len(rows), origin, 0), _numbers(difficult, "difficult", len(rows), origin, 0)
        flags = checked_flags(*marks, origin)
        columns = ObjectColumns(image_ids, class_ids, rows, box_format or "xywh", areas, flags, written)
        facts = DatasetFacts(images, classes, image_sizes, format_stated=box_format is not None, unscored_shapes=kinds)
        self._fill(origin, columns, facts)
        if self.normalised and keypoints is not None:
            raise InputError("its boxes are normalised and its keypoints in pixels. Give image_sizes.", where=self.name)

    def _fill(self, origin: Origin, columns: ObjectColumns, facts: DatasetFacts) -> None:
        self.name, self.kind, self.format_option = origin.name, origin.kind, origin.format_option
        self.protocol, self.keypoint_values, self.notes = facts.protocol, facts.keypoint_values, facts.notes
        self.box_format, self.lists_classes = facts.converted_from or columns.box_format, facts.classes is not None
        self.other_splits, self.skeleton = facts.other_splits, facts.skeleton
        self.format_stated, self.box_doubt = facts.format_stated, facts.box_doubt
        xywh = to_xywh(columns.boxes, columns.box_format, origin)
        count = len(xywh)
        image_ids = read_ids(columns.images, "image_ids", count, origin)
        class_ids = read_ids(columns.classes, "class_ids", count, origin)
        self.images, image, listed_images = _catalog(image_ids, facts.images, "image", origin)
        self.classes, label, listed_classes = _catalog(class_ids, facts.classes, "class", origin)
        self.listed_order = {"images": listed_images or self.images.ids, "classes": listed_classes or self.classes.ids}
        self.image_sizes = frozen(_image_sizes(facts.image_sizes, listed_images, self.images, self.name))
        self.from_fractions = is_normalised(columns.box_format)
        # Fractions stay fractions only where some image's size is unknown.
        self.normalised = self.from_fractions and bool(np.isnan(self.image_sizes).any())
        if self.from_fractions and not self.normalised:
            xywh = scaled(xywh, self.image_sizes, image)
        areas = checked_areas(_numbers(columns.areas, "areas", count, origin, np.nan), origin)
        if self.from_fractions and columns.areas is not None:
            areas = self._in_pixels(areas, image)
        self.lacks_area, self.written, self.unscored_shapes = np.isnan(areas), columns.written, facts.unscored_shapes
        self.own_boxes = xywh  # as its source gives them, whatever shapes stand in for them later
        self.shaped_for: str | None = None  # the kind of `objects.shapes`
        self.shaped_from: Written | None = None  # what those were made of
        self.derived: dict[object, GroundTruth] = {}  # the same labels with other shapes, once they were needed
        self.reread: Callable[[str], GroundTruth] | None = None  # from their file, for a kind of shape
        areas = np.where(self.lacks_area, xywh[:, 2] * xywh[:, 3], areas)
        flags = np.zeros(count, np.uint8) if columns.flags is None else columns.flags
        self.objects = Objects(frozen(image), frozen(label), frozen(xywh), frozen(areas), frozen(flags))

        # From here on, everything goes by position.
        self.image_labels = NO_IMAGE_LABELS if facts.verified is None else self._located(*facts.verified)
        self.image_paths = list(map((facts.image_paths or {}).get, self.images.ids))
        self.crowd_indexes = np.full(len(self.images), np.nan)
        if facts.crowd_indexes:
            self.crowd_indexes[:] = [facts.crowd_indexes.get(image, np.nan) for image in self.images.ids]
        self.frequencies = None if facts.frequencies is None else list(map(facts.frequencies.get, self.classes.ids))
        placeholder = None if facts.placeholder is None else self.classes.position(facts.placeholder)
        self.placeholder = None if placeholder is None or (label == placeholder).any() else placeholder
        self.has_verified_labels, self._placeholder_id = facts.verified is not None, facts.placeholder

    def _in_pixels(self, areas: np.ndarray, image: np.ndarray) -> np.ndarray:
        """Beside boxes in fractions, the stated areas may be in either unit."""
        if self.normalised or (areas > 1.5).any():
            return areas
        return areas * self.image_sizes.prod(axis=1)[image]

    def as_fractions(self) -> "GroundTruth":
        """A copy whose boxes were fractions of the image all along."""
        other, objects = copy.copy(self), self.objects
        other.box_format, other.from_fractions, other.derived = f"{self.box_format}n", True, {}
        other.normalised = bool(np.isnan(self.image_sizes).any())
        if not other.normalised:
            boxes = other.own_boxes = frozen(scaled(objects.boxes, self.image_sizes, objects.image))
            areas = np.where(self.lacks_area, boxes[:, 2] * boxes[:, 3], other._in_pixels(objects.areas, objects.image))
            other.objects = objects._replace(boxes=boxes, areas=frozen(areas))
        return other

    def with_shapes(self, kind: str | None, objects: Objects) -> "GroundTruth":
        """A copy with these objects, which are the same ones, row for row."""
        shaped = copy.copy(self)
        shaped.objects, shaped.shaped_for, shaped.written, shaped.derived = objects, kind, None, {}
        shaped.shaped_from = self.written
        return shaped

    def with_angles(self, angles: str | None) -> "GroundTruth":
        if angles is None or self.written is None:
            return self
        turned = copy.copy(self)
        turned.written, turned.derived = self.written._replace(angles=angles), {}
        return turned

    def with_source(self, reread: "Callable[[str], GroundTruth]") -> "GroundTruth":
        sourced = copy.copy(self)
        sourced.reread = reread
        return sourced

    def with_skeleton(self, skeleton: Skeleton) -> "GroundTruth":
        described = copy.copy(self)
        described.skeleton = skeleton
        return described

    def with_any_class_allowed(self) -> "GroundTruth":
        opened = copy.copy(self)
        opened.lists_classes = False
        return opened

    def with_labels_of(self, images: np.ndarray) -> "GroundTruth":
        """Built again with the labels of some images alone, by position. Every image stays listed."""
        objects = take(self.objects, np.flatnonzero(np.isin(self.objects.image, images)))
        labels = take(self.image_labels, np.flatnonzero(np.isin(self.image_labels.image, images)))
        ids, classes = self.images.ids, self.classes.ids
        class_ids = read_ids([classes[label] for label in objects.label.tolist()], "id", len(objects.label), Origin(""))
        box_format = "xywhn" if self.normalised else "xywh"
        verified = Ids(labels.image, ids), Ids(labels.label, classes), labels.verdicts
        truth = ground_truth_from(
            Origin(self.name, self.kind),
            ObjectColumns(Ids(objects.image, ids), class_ids, objects.boxes, box_format, objects.areas, objects.flags),
            DatasetFacts(
                images=self.images,
                classes=self.classes if self.lists_classes else None,
                image_sizes=self.image_sizes,
                verified=verified if self.has_verified_labels else None,
                frequencies=None if self.frequencies is None else dict(zip(classes, self.frequencies, strict=True)),
                placeholder=self._placeholder_id,
                skeleton=self.skeleton,
                crowd_indexes=dict(zip(ids, self.crowd_indexes.tolist(), strict=True)),
            ),
        )
        return truth.with_shapes(self.shaped_for, truth.objects._replace(shapes=objects.shapes))

    def _located(self, images: Ids, classes: Ids, verdicts: np.ndarray) -> ImageLabels:
        image, label = self.images.locate(images), self.classes.locate(classes)
        known = label >= 0  # a subset of the classes keeps the images' lists whole
        return ImageLabels(image[known], label[known], verdicts[known])

    def __len__(self) -> int:
        return len(self.objects.boxes)

    def __repr__(self) -> str:
        parts = counted(len(self), "object"), counted(len(self.images), "image"), counted(len(self.classes), "class")
        return f"<GroundTruth: {', '.join(parts)}>"


def ground_truth_from(origin: Origin, columns: ObjectColumns, facts: DatasetFacts) -> GroundTruth:
    """As the constructor, with all that a reader knows."""
    truth = GroundTruth.__new__(GroundTruth)
    truth._fill(origin, columns, facts)
    return truth


def listed_catalog(listed: Any, noun: str, name: str) -> tuple[Catalog, list[Id]]:
    """A catalog from ids, from a mapping of ids to names or from a reader's unsorted one; and the ids as given."""
    if isinstance(listed, Catalog):
        values, names = list(listed.ids), list(listed.names)
    elif isinstance(listed, Mapping):
        values, names = list(listed), [None if text is None else str(text) for text in listed.values()]
    else:
        values = (
            list(listed) if isinstance(listed, list | tuple | set | range) else as_array(listed, noun).ravel().tolist()
        )
        names = [None] * len(values)
    column = read_ids(values, "id", len(values), Origin(f"{name}: the {noun} list"))
    given = column.to_array().tolist()
    if len(set(given)) < len(given):
        repeated = Counter(given).most_common(1)[0][0]
        raise InputError(f"the {noun} id {shown(repeated)} is listed more than once. Give each its own id.", where=name)
    if column.vocabulary is None:
        order = column.values.argsort().tolist()
    else:
        order = list(map({value: place for place, value in enumerate(given)}.__getitem__, in_order(given)))
    return Catalog([given[place] for place in order], [names[place] for place in order]), given


def _catalog(column: Ids, listed: Any, noun: str, origin: Origin) -> tuple[Catalog, np.ndarray, list[Id] | None]:
    catalog, given = listed_catalog(set(column.coded()[1]) if listed is None else listed, noun, origin.name)
    positions = catalog.locate(column)
    if len(positions) and positions.min() < 0:
        row = int((positions < 0).argmax())
        raise InputError(
            f"the {noun} {shown(column.at(row))} is not among the "
            f"{counted(len(catalog), noun)} that the ground truth lists. Add it to that list, or remove the object.",
            where=origin.where(row),
        )
    return catalog, positions, None if listed is None else given


def _image_sizes(given: Any, listed: list[Id] | None, images: Catalog, name: str) -> np.ndarray:
    sizes, field = np.full((len(images), 2), np.nan), f"{name}: image_sizes"
    if given is None:
        return sizes
    if isinstance(given, Mapping):
        listed, given = list(given), list(given.values())
    values = as_numbers(given, field).astype(np.float64)
    if values.shape == (2,):
        sizes[:] = values
    elif listed is not None and (values.shape == (len(listed), 2) or not listed):
        positions = images.locate(read_ids(listed, "id", len(listed), Origin(field)))
        sizes[positions[positions >= 0]] = values.reshape(-1, 2)[positions >= 0]
    else:
        raise InputError(f"{field} must be one (width, height), one for each of `images`, or a mapping from image id.")
    is_known = (sizes > 0) & (sizes < 1e9)
    sizes[~(is_known[:, 0] & is_known[:, 1])] = np.nan  # labelling tools write 0 for unknown
    return sizes


def _numbers(given: Any, field: str, count: int, origin: Origin, default: float) -> np.ndarray:
    label = f"{origin.name}: {field}"
    return np.full(count, default) if given is None else as_column(as_numbers(given, label), label, count)


def _not_a_flag(field: str, values: np.ndarray, row: int) -> str:
    return f"{field} is {values[row]}, but it must be 0 or 1."


def checked_flags(crowd: np.ndarray, difficult: np.ndarray, origin: Origin) -> np.ndarray:
    flags = np.zeros(len(crowd), np.uint8)
    for field, values, flag in (("iscrowd", crowd, CROWD), ("difficult", difficult, DIFFICULT)):
        if marked := np.count_nonzero(values):
            if np.count_nonzero(is_set := values == 1) < marked:
                origin.refuse(values != is_set, partial(_not_a_flag, field, values))
            flags[is_set] |= flag
    return flags


def checked_areas(areas: np.ndarray, origin: Origin) -> np.ndarray:
    """NaN stands for the box's own area."""
    origin.refuse(
        (areas < 0) | (areas == np.inf),
        lambda row: f"the area is {areas[row]}. Give a finite area of 0 or more, or none.",
    )
    return areas.astype(np.float64, copy=False)
