"""Check one batch of per-image input and turn it into columns."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from operator import contains
from typing import Any, NamedTuple

import numpy as np

from detmap.base.errors import InputError, counted, shown
from detmap.base.hints import Id
from detmap.base.messages import Remedy
from detmap.data.arrays import as_array, as_column, as_numbers
from detmap.data.box_formats import box_rows, is_normalised, to_xywh
from detmap.data.detections import NO_SCORES, check_scores
from detmap.data.ground_truth import checked_areas, checked_flags
from detmap.data.ids import required_id
from detmap.data.origin import Origin
from detmap.formats.coco.dataset import LVIS_LISTS
from detmap.formats.frameworks import ANY_FORMAT, as_image_dict
from detmap.formats.shape_readers import READERS, ImageShapes, ShapeReader, Spot
from detmap.stream.sizes import UNKNOWN_SIZES, SizeOrder, TargetSpace, sizes_in
from detmap.stream.text_labels import are_texts, text_code

Image = Mapping[str, Any]
_SIZE_KEYS = frozenset(["width", "orig_size", "size"])
_SHAPE_KEYS = frozenset(reader.key for reader in READERS.values())
_NONE_VERIFIED = np.empty(0, np.int64), np.empty(0, np.uint8)
FORMAT_OPTIONS = {"predictions": Remedy("box_format"), "targets": Remedy("target_box_format")}


class ImageRows(NamedTuple):
    """Rows for a run of images, in their order."""

    counts: list[int]
    columns: tuple[np.ndarray, ...]
    shapes: Sequence[ImageShapes] = ()  # one for each image, where other shapes than boxes are scored


class Batch(NamedTuple):
    ids: list[Id] | None
    sizes: list[tuple[float, ...]]  # as `sizes_in` gives them
    found: ImageRows  # class, xywh, score
    objects: ImageRows  # class, xywh, area, flags
    verified: ImageRows  # class, verdict
    formats: tuple[str, str]  # that the predictions and the targets came in
    names: Mapping[int, str]
    kind: str = "box"  # of the shapes that were read
    unscored: tuple[frozenset[str], ...] = (frozenset(), frozenset())  # what else the predictions and targets held
    crowd_indexes: Sequence[float] = ()  # CrowdPose's, for each image; NaN where it has none
    file_names: Sequence[str | None] = ()  # for each image
    texts: Mapping[int, str] = {}  # the labels that came as strings, by their codes


class BatchReading(NamedTuple):
    """How batches are to be read."""

    box_format: str
    target_box_format: str
    kind: str | None = "box"  # None for boxes, unless an image has only other shapes
    size_order: SizeOrder = "hw"
    needs_boxes: bool = False  # beside other shapes
    angles: str | None = None
    truth_angles: str | None = None
    threads: int | None = None
    keeps_inverted: bool = False  # such boxes get a negative size, and are not refused
    no_scores: bool = False


@dataclass
class BatchSide(Origin):
    """The predictions or the targets of a batch."""

    images: Sequence[Image] = ()
    ids: list[Id] | None = None
    counts: list[int] = field(default_factory=list)
    noun: str = "box"
    is_checked: bool = True  # its shapes need no look from their geometry
    keeps_inverted: bool = False
    texts: dict[int, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.keys: set[str] = set().union(*self.images)  # so that no image is searched for a key that none has

    def image(self, index: int) -> str:
        return f"{self.name}[{index}]" + ("" if self.ids is None else f" (image {shown(self.ids[index])})")

    def where(self, row: int) -> str:
        index = int(np.cumsum(self.counts).searchsorted(row, "right"))
        return f"{self.image(index)}, {self.noun} {row - sum(self.counts[:index])}"

    def kinds(self, without_boxes: bool = False) -> frozenset[str]:
        """The other shapes that some image has."""
        if self.keys.isdisjoint(_SHAPE_KEYS):
            return frozenset()
        return frozenset(
            kind
            for kind, (key, *_) in READERS.items()
            if key in self.keys
            and any(
                image.get(key) is not None and not (without_boxes and image.get("boxes") is not None)
                for image in self.images
            )
        )

    def shapes(self, reader: ShapeReader, sizes: list[tuple[float, ...]], reading: BatchReading) -> list[ImageShapes]:
        """Also fills in the sizes that only the shapes tell."""
        parts, self.counts = [], [0] * len(self.images)
        self.noun, is_truth = reader.noun, self.name == "targets"
        angles = reading.truth_angles if is_truth else reading.angles
        known = TargetSpace(reading.size_order).image_sizes(np.reshape(sizes, (-1, 6))).tolist()
        for index, image in enumerate(self.images):
            is_empty = image.get(reader.key) is None and not _has_labels(image)
            width, height = known[index]
            first, self.counts[index] = sum(self.counts), sys.maxsize // 2  # any later row is this image's
            size = (int(height), int(width)) if width else None
            spot = Spot(self, self.image(index), first, size, is_truth, angles, reading.threads)
            parts.append(reader.read([] if is_empty else self._required(index, reader.key), image, spot))
            column = next(iter(parts[-1].values()))
            self.counts[index] = len(column.forms)
            is_misfit = bool(width and (column.sizes != (height, width)).any())
            self.is_checked &= is_empty or (reader.is_sound(image[reader.key]) and not is_misfit)
            if not width and len(told := column.sizes[(column.sizes > 0).all(axis=1)]):
                sizes[index] = (*told[0, ::-1].tolist(), *UNKNOWN_SIZES[2:])
        return parts

    def take_boxes_as_rotated(self) -> None:
        """Rotated boxes come under either key. Upright ones beside them play no part."""
        self.images = [
            {
                "corners" if key == "boxes" else key: value
                for key, value in image.items()
                if key != ("corners" if image.get("corners") is None else "boxes")
            }
            for image in self.images
        ]

    def boxes_beside(self, box_format: str, are_needed: bool) -> np.ndarray:
        """Those of the shapes that were read. An image without any gets NaN."""
        counts, images = self.counts, self.images
        is_absent = [image.get("boxes") is None and not are_needed for image in images]
        self.images = [
            {**image, "boxes": np.zeros((count, 4))} if absent else image
            for image, count, absent in zip(images, counts, is_absent, strict=True)
        ]
        boxes = self.boxes(box_format)
        for index, (own, count) in enumerate(zip(self.counts, counts, strict=True)):
            if own != count:
                raise InputError(f"{self.image(index)} has {counted(own, 'box')} but {counted(count, self.noun)}.")
        return np.where(np.repeat(is_absent, counts).astype(bool)[:, None], np.nan, boxes)

    def boxes(self, box_format: str) -> np.ndarray:
        parts = [image.get("boxes") for image in self.images]
        if (joined := _joined(parts)) is None or joined.shape[1:] != (4,):
            parts = [
                box_rows(self._required(index, "boxes"), f"{self.image(index)}: boxes") for index in range(len(parts))
            ]
            joined = np.concatenate([np.empty((0, 4)), *parts])
        self.counts = list(map(len, parts))  # type: ignore[arg-type]
        if not self.keeps_inverted:
            return to_xywh(joined, box_format, self, owned=True)
        numbers = joined.astype(np.float64)
        starts = numbers[:, :2] if box_format.startswith(("xyxy", "yxyx")) else 0
        is_inverted = numbers[:, 2:] < starts
        numbers[:, 2:] = np.where(is_inverted, 2 * starts - numbers[:, 2:], numbers[:, 2:])
        boxes = to_xywh(numbers, box_format, self, owned=True)
        boxes[:, 2:][is_inverted] *= -1
        return boxes

    def column(self, key: str, default: float | None = None) -> np.ndarray:
        """One number for each box. It is required, unless there is a default."""
        if default is not None and key not in self.keys:
            return np.full(sum(self.counts), default)
        parts = [image.get(key) for image in self.images]
        if (joined := _joined(parts)) is not None and joined.ndim == 1 and list(map(len, parts)) == self.counts:  # type: ignore[arg-type]
            return joined
        if default is not None and all(part is None for part in parts):
            return np.full(sum(self.counts), default)
        for index, count in enumerate(self.counts):
            if parts[index] is None and (default is not None or not count):
                parts[index] = np.full(count, default or 0)
            else:
                label = f"{self.image(index)}: {key}"
                parts[index] = as_column(as_numbers(self._required(index, key), label), label, count)
        return np.concatenate([np.empty(0, np.uint8), *(part for part in parts if len(part))])  # type: ignore[arg-type]

    def labels(self) -> np.ndarray:
        try:
            given = self.column("labels")
        except InputError:  # strings are looked for only now, so that numbers pay nothing
            if not any(are_texts(image.get("labels")) for image in self.images):
                raise
            self.images = [self._with_coded_labels(image) for image in self.images]
            given = self.column("labels")
        if given.dtype.kind == "f" and (odd := ~(np.abs(given) <= 2**53) | (given != np.floor(given))).any():
            raise InputError(f"the label {given[odd][0]} is not a whole number.", where=self.where(int(odd.argmax())))
        return given.astype(np.int64, copy=False)

    def _with_coded_labels(self, image: Image) -> Image:
        if not are_texts(labels := image.get("labels", ())):
            return image if _has_labels(image) else {**image, "labels": None}  # empty floats would round the codes
        codes = {text: text_code(text) for text in set(labels)}
        self.texts |= {code: str(text) for text, code in codes.items()}
        return {**image, "labels": np.array([codes[text] for text in labels], np.int64)}

    def _required(self, index: int, key: str) -> Any:
        if (value := self.images[index].get(key)) is None:
            keys = [name for name, held in self.images[index].items() if held is not None]
            remedies = [Remedy("geometry", kind) for kind in sorted(self.kinds()) if key == "boxes"]
            if key == "scores":
                remedies.append(NO_SCORES)
            raise InputError(f"{self.image(index)} has no {key}. Its keys are {shown(keys)}.", *remedies)
        return value


def _has_labels(image: Image) -> bool:
    return (labels := image.get("labels")) is not None and (are_texts(labels) or as_array(labels, "labels").size > 0)


def _joined(parts: list[Any]) -> np.ndarray | None:
    """A copy of arrays or tensors of one kind, end to end; None where they need a closer look."""
    kinds, torch = set(map(type, parts)), sys.modules.get("torch")
    try:
        if kinds == {np.ndarray}:
            joined = np.concatenate(parts)
        elif torch and kinds == {torch.Tensor} and len({part.dtype for part in parts}) == 1:
            joined = as_array(torch.cat(parts), "")  # one transfer from the device
        else:
            return None
    except (ValueError, TypeError, RuntimeError):
        return None
    return joined if joined.dtype.kind in "fiub" else None


def _are_plain_dicts(items: Sequence[Any]) -> bool:
    """torchvision's boxes are not, since they carry their format."""
    if set(map(type, items)) != {dict} or not all(map(contains, items, repeat("labels"))):
        return False
    boxes = list(map(dict.get, items, repeat("boxes")))
    return set(map(type, boxes)) == {np.ndarray} or not any(map(hasattr, boxes, repeat("format")))


def _side(items: Any, name: str, box_format: str) -> tuple[BatchSide, str]:
    items = list(items) if isinstance(items, Iterator) else items
    if not isinstance(items, list | tuple):
        raise InputError(f"{name} must be a list with one entry for each image, not {shown(items)}.")
    if _are_plain_dicts(items):
        return BatchSide(name, images=items, format_option=FORMAT_OPTIONS[name]), box_format
    adapted = [as_image_dict(item, f"{name}[{index}]") for index, item in enumerate(items)]
    if len(formats := {fixed or box_format for _, fixed in adapted} - {ANY_FORMAT}) > 1:
        raise InputError(f"{name} mixes boxes in {' and '.join(sorted(formats))}. Pass one format in a batch.")
    return BatchSide(
        name, images=[image for image, _ in adapted], format_option=FORMAT_OPTIONS[name]
    ), formats.pop() if formats else box_format


def _image_ids(given: Any, sides: tuple[BatchSide, BatchSide]) -> list[Id] | None:
    sources = [[image.get("image_id") for image in side.images] for side in sides if "image_id" in side.keys]
    if given is not None:
        sources.append(
            list(given) if isinstance(given, list | tuple | range) else as_array(given, "image_ids").ravel().tolist()
        )
    stated = [
        [
            value if type(value) is int else required_id(value, f"The image_id of entry {index}")
            for index, value in enumerate(source)
        ]
        for source in sources
        if any(value is not None for value in source) or (source is sources[-1] and given is not None)
    ]
    if any(ids != stated[0] or len(ids) != len(sides[0].images) for ids in stated):
        raise InputError(
            f"The predictions, targets and image_ids must name the same {len(sides[0].images)} images in one order, "
            f"not {shown(stated)}."
        )
    return stated[0] if stated else None


def _sizes(truth: BatchSide, found: BatchSide, index: int) -> tuple[float, ...]:
    for side in (truth, found):
        if not _SIZE_KEYS.isdisjoint(side.images[index]):
            return sizes_in(side.images[index], side.image(index))
    return UNKNOWN_SIZES


def _crowd_index(targets: BatchSide, index: int) -> float:
    if (given := targets.images[index].get("crowdIndex")) is None:
        return np.nan
    if (values := as_numbers(given, f"{targets.image(index)}: crowdIndex")).size != 1:
        raise InputError(f"{targets.image(index)}: crowdIndex must be one number, not {shown(given)}.")
    return float(values.item())


def _file_names(truth: BatchSide, found: BatchSide) -> list[str | None]:
    if "file_name" not in truth.keys and "file_name" not in found.keys:
        return [None] * len(truth.images)
    pairs = zip(truth.images, found.images, strict=True)
    return [str(target.get("file_name") or own.get("file_name") or "") or None for target, own in pairs]


def _verified(targets: BatchSide) -> ImageRows:
    counts, labels, verdicts = [0] * len(targets.images), list[int](), list[int]()
    if targets.keys.isdisjoint(LVIS_LISTS):
        return ImageRows(counts, _NONE_VERIFIED)
    for index, image in enumerate(targets.images):
        for key, verdict in LVIS_LISTS.items():
            listed = as_numbers(image.get(key, ()), f"{targets.image(index)}: {key}").ravel().tolist()
            labels += [int(required_id(label, f"{targets.image(index)}: an entry of {key}")) for label in listed]
            verdicts += [verdict] * len(listed)
            counts[index] += len(listed)
    return ImageRows(counts, (np.array(labels, np.int64), np.array(verdicts, np.uint8)))


def read_batch(
    predictions: Any, targets: Any, image_ids: Any, reading: BatchReading
) -> tuple[Batch, tuple[BatchSide, BatchSide]]:
    """Nothing in the batch shares memory with the input. The origins point at its predictions and its targets."""
    found, box_format = _side(predictions, "predictions", reading.box_format)
    if targets is None:  # they are in a file
        reading = reading._replace(target_box_format=box_format)
        targets = [{"boxes": np.empty((0, 4)), "labels": np.empty(0, np.int64)}] * len(found.images)
    truth, target_box_format = _side(targets, "targets", reading.target_box_format)
    if len(found.images) != len(truth.images):
        raise InputError(f"There are predictions for {len(found.images)} images but targets for {len(truth.images)}.")
    found.ids = truth.ids = _image_ids(image_ids, (truth, found))
    normalised = is_normalised(box_format), is_normalised(target_box_format)
    found.keeps_inverted = truth.keeps_inverted = reading.keeps_inverted
    places, has_sizes = range(len(truth.images)), not _SIZE_KEYS.isdisjoint(truth.keys | found.keys)
    sizes = [_sizes(truth, found, index) for index in places] if has_sizes else [UNKNOWN_SIZES] * len(places)
    held = found.kinds(), truth.kinds()
    kind = reading.kind or min(found.kinds(True) | truth.kinds(True) if any(held) else (), default="box")
    is_mixed = normalised[0] != normalised[1] if kind == "box" else kind == "keypoints" and normalised[1]
    if is_mixed and UNKNOWN_SIZES in sizes:
        raise InputError(
            "one side is normalised and the other in pixels, so the image's size is needed. "
            "Give the target a width and a height, or orig_size as (height, width).",
            where=truth.image(sizes.index(UNKNOWN_SIZES)),
        )
    if kind == "box":
        shapes, object_shapes = list[ImageShapes](), list[ImageShapes]()
        boxes, object_boxes = found.boxes(box_format), truth.boxes(target_box_format)
    else:
        if kind == "rotated":
            found.take_boxes_as_rotated()
            truth.take_boxes_as_rotated()
        object_shapes, shapes = (side.shapes(READERS[kind], sizes, reading) for side in (truth, found))
        boxes = found.boxes_beside(box_format, reading.needs_boxes)
        object_boxes = truth.boxes_beside(target_box_format, reading.needs_boxes)
    flags = checked_flags(truth.column("iscrowd", 0), truth.column("difficult", 0), truth)
    batch = Batch(
        found.ids,
        sizes,
        ImageRows(
            found.counts,
            (
                found.labels(),
                boxes,
                np.ones(len(boxes)) if reading.no_scores else check_scores(found.column("scores"), found),
            ),
            shapes,
        ),
        ImageRows(
            truth.counts,
            (truth.labels(), object_boxes, checked_areas(truth.column("area", np.nan), truth), flags),
            object_shapes,
        ),
        _verified(truth),
        (box_format, target_box_format),
        names if found.images and isinstance(names := found.images[0].get("names"), dict) else {},
        kind,
        held,
        [_crowd_index(truth, index) for index in places] if "crowdIndex" in truth.keys else [np.nan] * len(places),
        _file_names(truth, found),
        found.texts | truth.texts,
    )
    return batch, (found, truth)
