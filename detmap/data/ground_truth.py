"""The labelled objects of a dataset."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from detmap.base.errors import InputError, counted, shown
from detmap.data.arrays import as_array, as_column, as_numbers, frozen
from detmap.data.box_formats import is_normalised, scaled, to_xywh
from detmap.data.ids import Catalog, Id, Ids, in_order, read_ids
from detmap.data.origin import Origin
from detmap.kernels.flags import CROWD, DIFFICULT


class Objects(NamedTuple):
    image: np.ndarray  # positions in the catalogs, int32
    label: np.ndarray
    boxes: np.ndarray
    areas: np.ndarray
    flags: np.ndarray


class ImageLabels(NamedTuple):
    """What a federated dataset says of the classes in each image, beside its boxes."""

    image: np.ndarray
    label: np.ndarray
    verdicts: np.ndarray


NO_IMAGE_LABELS = ImageLabels(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, np.uint8))


class GroundTruth:
    """Labelled objects, one row each. The input is checked and copied, and can be scored against many times.

    Args:
        image_ids: (n) the image of each object: integers or strings.
        class_ids: (n) its class.
        boxes: (n, 4) in any numeric dtype.
        box_format: `xywh`, `xyxy` or `cxcywh` in pixels. With a final `n`, fractions of the image.
        areas: (n) for the size ranges, in pixels. Where left out or NaN, the box's own.
        crowd: (n) true for a region of many objects.
        difficult: (n) true for an object that need not be found.
        images: the ids of all images, those without objects included, or a mapping from id to file name.
        classes: the ids of all classes, or a mapping from id to name. Without it any class may be predicted.
        image_sizes: one (width, height) for all images, one for each of `images`, or a mapping from id.

    Raises:
        InputError: for a wrong shape, an unsound box, a repeated id, or an id that is not listed.
    """

    # What a file may say beside the columns.
    protocol = "coco"  # the default
    image_labels = NO_IMAGE_LABELS
    image_paths: Sequence[str | None] | None = None  # by position
    frequencies: Sequence[str] | None = None  # LVIS's r, c or f, by position
    unused_parent: int | None = None  # the position of a class that YOLO exports leave out
    keypoint_values: int | None = None  # after the box in a YOLO row; 0 where rows are polygons
    notes: tuple[str, ...] = ()

    def __init__(
        self,
        *,
        image_ids: Any,
        class_ids: Any,
        boxes: Any,
        box_format: str = "xywh",
        areas: Any = None,
        crowd: Any = None,
        difficult: Any = None,
        images: Any = None,
        classes: Any = None,
        image_sizes: Any = None,
        _origin: Origin | None = None,
        _flags: np.ndarray | None = None,
    ) -> None:
        origin = _origin or Origin("GroundTruth")
        self.name, self.kind = origin.name, origin.kind
        xywh = to_xywh(boxes, box_format, origin)
        count = len(xywh)
        self.lists_classes = classes is not None
        self.images, image, listed = _catalog(read_ids(image_ids, "image_ids", count, origin), images, "image", origin)
        self.classes, label, listed_classes = _catalog(
            read_ids(class_ids, "class_ids", count, origin), classes, "class", origin
        )
        self.image_sizes = frozen(_image_sizes(image_sizes, listed, self.images, self.name))
        self.from_fractions = is_normalised(box_format)
        # Fractions stay fractions only where some image's size is unknown.
        self.normalised = self.from_fractions and bool(np.isnan(self.image_sizes).any())
        if self.from_fractions and not self.normalised:
            xywh = scaled(xywh, self.image_sizes, image)
        if _flags is None:
            marks = _numbers(crowd, "crowd", count, origin, 0), _numbers(difficult, "difficult", count, origin, 0)
            _flags = checked_flags(*marks, origin)
        areas = checked_areas(_numbers(areas, "areas", count, origin, np.nan), origin)
        areas = np.where(np.isnan(areas), xywh[:, 2] * xywh[:, 3], areas)
        self.objects = Objects(*map(frozen, (image, label, xywh, areas, _flags)))
        self.listed_order = {"images": listed or self.images.ids, "classes": listed_classes or self.classes.ids}

    def __len__(self) -> int:
        return len(self.objects.boxes)

    def __repr__(self) -> str:
        parts = counted(len(self), "object"), counted(len(self.images), "image"), counted(len(self.classes), "class")
        return f"<GroundTruth: {', '.join(parts)}>"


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
    given = read_ids(values, "id", len(values), Origin(f"{name}: the {noun} list")).to_array().tolist()
    by_id = dict(zip(given, names, strict=True))
    if len(by_id) < len(given):
        repeated = Counter(given).most_common(1)[0][0]
        raise InputError(f"{name}: the {noun} id {shown(repeated)} is listed more than once. Give each its own id.")
    ids = in_order(by_id)
    return Catalog(ids, list(map(by_id.get, ids))), given


def _catalog(column: Ids, listed: Any, noun: str, origin: Origin) -> tuple[Catalog, np.ndarray, list[Id] | None]:
    catalog, given = listed_catalog(set(column.coded()[1]) if listed is None else listed, noun, origin.name)
    positions = catalog.locate(column)
    if len(positions) and positions.min() < 0:
        row = int((positions < 0).argmax())
        raise InputError(
            f"{origin.where(row)}: the {noun} {shown(column.at(row))} is not among the "
            f"{counted(len(catalog), noun)} that the ground truth lists. Add it to that list, or remove the object."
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
    sizes[~((sizes > 0) & (sizes < 1e9)).all(axis=1)] = np.nan  # labelling tools write 0 for unknown
    return sizes


def _numbers(given: Any, field: str, count: int, origin: Origin, default: float) -> np.ndarray:
    label = f"{origin.name}: {field}"
    return np.full(count, default) if given is None else as_column(as_numbers(given, label), label, count)


def checked_flags(crowd: np.ndarray, difficult: np.ndarray, origin: Origin) -> np.ndarray:
    flags = np.zeros(len(crowd), np.uint8)
    for field, values, flag in (("iscrowd", crowd, CROWD), ("difficult", difficult, DIFFICULT)):
        if values.any():
            is_set = values == 1
            origin.refuse(values != is_set, f"{field} is {{}}, but it must be 0 or 1.", values)
            flags[is_set] |= flag
    return flags


def checked_areas(areas: np.ndarray, origin: Origin) -> np.ndarray:
    """NaN stands for the box's own area."""
    origin.refuse((areas < 0) | (areas == np.inf), "the area is {}. Give a finite area of 0 or more, or none.", areas)
    return areas.astype(np.float64, copy=False)
