"""COCO and LVIS: ground truth and results, from JSON or from the same structure in Python."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from detmap.base.errors import InputError, shown, some
from detmap.data.detections import Detections
from detmap.data.ground_truth import GroundTruth, ImageLabels, listed_catalog
from detmap.data.ids import Catalog, as_id, read_ids
from detmap.data.origin import Origin
from detmap.formats.coco.records import Columns, RecordOrigin, columns_from_dicts
from detmap.formats.coco.scanning import read_records
from detmap.formats.json_document import Document
from detmap.kernels.flags import NOT_EXHAUSTIVE, VERIFIED
from detmap.kernels.scan.json_syntax import OPEN_OBJECT

LVIS_LISTS = {"neg_category_ids": VERIFIED, "not_exhaustive_category_ids": NOT_EXHAUSTIVE}


def parse(
    document: Document, annotations: bool, threads: int | None = None, most: int | None = None, lists: bool = True
) -> Any:
    """A file's content as `json.loads` gives it, but with records as columns and unwanted sections as None.

    `lists` says whether the images and categories are wanted.
    """

    def records(at: int) -> tuple[Any, int]:
        return read_records(document, at, annotations, threads, most)

    if document.text[document.start] == OPEN_OBJECT:
        return document.sections(
            {"annotations": records, **dict.fromkeys(("images", "categories") * lists, document.value)}
        )
    content, end = records(document.start)
    document.finish(end)
    return content


def _columns(records: Any, annotations: bool, name: str) -> Columns:
    if isinstance(records, Columns):
        return records
    if not isinstance(records, list | tuple):
        raise InputError(
            f"{name}: expected a list of {'annotations' if annotations else 'results'}, not {shown(records)}."
        )
    return columns_from_dicts(records, annotations, name)


def _whole(columns: Columns) -> Columns:
    if columns.faults:
        raise InputError.listing(columns.faults)
    return columns


def _entries(dataset: Mapping[str, Any], section: str, name: str) -> Sequence[Mapping[str, Any]]:
    entries = dataset.get(section)
    if not isinstance(entries, list | tuple):
        raise InputError(
            f'{name} has no "{section}" list, which COCO ground truth needs. Its keys: {some(dataset, 8)}.'
        )
    try:
        if len({entry["id"] for entry in entries}) == len(entries):
            return entries
    except (KeyError, TypeError, IndexError):
        row = next(
            row
            for row, entry in enumerate(entries)
            if not (isinstance(entry, Mapping) and isinstance(entry.get("id", []), Hashable))
        )
        raise InputError(
            f'{name}: entry {row + 1} of "{section}" needs an "id", but it is {shown(entries[row])}.'
        ) from None
    # Merged datasets repeat whole entries, which is harmless. Different entries with one id are refused later.
    by_id = {entry["id"]: entry for entry in entries}
    return list(by_id.values()) if all(by_id[entry["id"]] == entry for entry in entries) else entries


def _catalog(entries: Sequence[Mapping[str, Any]], key: str) -> Catalog:
    names = [entry.get(key) for entry in entries]
    if key == "file_name" and None in names:
        names = [entry.get(key) or entry.get("coco_url") for entry in entries]
    return Catalog([entry["id"] for entry in entries], [None if name is None else str(name) for name in names])


def _image_sizes(images: Sequence[Mapping[str, Any]], name: str) -> np.ndarray:
    try:
        return np.array(
            [[image.get(key) or 0 for image in images] for key in ("width", "height")], np.float64
        ).T.reshape(len(images), 2)
    except (ValueError, TypeError, OverflowError):
        raise InputError(f'{name}: the "width" and "height" of each image must be numbers, or be left out.') from None


def _image_labels(images: Sequence[Mapping[str, Any]], truth: GroundTruth) -> ImageLabels:
    positions = truth.images.locate(read_ids([image["id"] for image in images], "id", len(images), Origin(truth.name)))
    parts = []
    for key, verdict in LVIS_LISTS.items():
        lists = [image.get(key) or [] for image in images]
        if not set(map(type, lists)) <= {list, tuple}:
            raise InputError(f'{truth.name}: each image\'s "{key}" must be a list of category ids.')
        flat = [label for labels in lists for label in labels]
        label = truth.classes.locate(read_ids(flat, "id", len(flat), Origin(f'{truth.name}: "{key}"')))
        known = label >= 0  # a subset of LVIS's categories keeps the images' lists whole
        image = positions.repeat(list(map(len, lists)))[known]
        parts.append((image, label[known], np.full(len(image), verdict, np.uint8)))
    return ImageLabels(*map(np.concatenate, zip(*parts, strict=True)))


def _unused_parent(categories: Sequence[Mapping[str, Any]], truth: GroundTruth) -> int | None:
    """Roboflow lists the project as a first category that is the parent of all others."""
    parents = [str(category.get("supercategory")) for category in categories]
    is_parent = len(parents) > 1 and parents.count(truth.classes.name(0)) == len(parents) - 1 and "none" in parents
    return 0 if is_parent and not (truth.objects.label == 0).any() else None


def ground_truth(dataset: Any, name: str) -> GroundTruth:
    if not isinstance(dataset, Mapping):
        raise InputError(
            f"{name} is not COCO ground truth, an object with images, annotations and categories. "
            "If it holds predictions, swap the two: the ground truth comes first."
        )
    images, categories = (_entries(dataset, section, name) for section in ("images", "categories"))
    if dataset.get("annotations") is None:
        raise InputError(f'{name} has no "annotations" list. A test set\'s image list cannot be scored against.')
    columns = _whole(_columns(dataset["annotations"], True, name))
    if len(columns.boxes) and not categories:
        raise InputError(f'{name} has annotations, but its "categories" list is empty. List each class there.')
    truth = GroundTruth(
        image_ids=columns.images,
        class_ids=columns.classes,
        boxes=columns.boxes,
        areas=columns.measures,
        images=_catalog(images, "file_name"),
        classes=_catalog(categories, "name"),
        image_sizes=_image_sizes(images, name),
        _origin=columns.origin,
        _flags=columns.flags,
    )
    truth.unused_parent = _unused_parent(categories, truth)
    if images and "neg_category_ids" in images[0]:
        frequencies = {as_id(category["id"]): str(category.get("frequency")) for category in categories}
        truth.protocol, truth.image_labels = "lvis", _image_labels(images, truth)
        truth.frequencies = [frequencies[label] for label in truth.classes.ids]
    return truth


def result_columns(content: Any, name: str) -> Columns:
    """From a list of results, or a dataset that has them under `annotations`."""
    if isinstance(content, Mapping) and "annotations" not in content:
        raise InputError(
            f"{name} must be a list of results, each with image_id, category_id, bbox and score, or hold one under "
            f'"annotations". It is an object with the keys {some(content)}.'
        )
    return _columns(content["annotations"] if isinstance(content, Mapping) else content, False, name)


def detections(content: Any, name: str, box_format: str | None) -> Detections:
    columns, dataset = _whole(result_columns(content, name)), content if isinstance(content, Mapping) else {}
    origin = RecordOrigin(name, "coco")
    found = Detections.adopt(
        origin,
        columns.images,
        columns.classes,
        columns.boxes,
        columns.measures,
        box_format or "xywh",
        box_format is not None,
    )
    found.file_names = columns.files
    if dataset.get("images"):
        found.image_list = listed_catalog(_catalog(_entries(dataset, "images", name), "file_name"), "image", name)[0]
    if dataset.get("categories"):
        found.class_list = listed_catalog(_catalog(_entries(dataset, "categories", name), "name"), "class", name)[0]
    return found
