"""COCO and LVIS: ground truth and results, from JSON or from the same structure in Python."""

import dataclasses
import re
from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from detmap.base.errors import InputError, shown, some
from detmap.base.hints import Id
from detmap.base.messages import Message, Remedy
from detmap.data.detections import DetectionColumns, Detections, RunFacts, detections_from
from detmap.data.ground_truth import (
    DatasetFacts,
    GroundTruth,
    ObjectColumns,
    ground_truth_from,
    listed_catalog,
)
from detmap.data.ids import Catalog, Ids, as_id, read_ids
from detmap.data.origin import PREDICTION_FORMAT, TRUTH_FORMAT, Origin
from detmap.data.shapes import Skeleton
from detmap.formats.coco.image_list import CROWD_INDEX, LVIS_KEY, ImageList, read_images
from detmap.formats.coco.records import Columns, RecordOrigin, Wanted
from detmap.formats.coco.scanning import read_records
from detmap.formats.json_document import Document
from detmap.formats.known import PREDICTION_FORMATS, TRUTH_FORMATS
from detmap.kernels.flags import NOT_EXHAUSTIVE, VERIFIED
from detmap.kernels.scan.json_syntax import OPEN_OBJECT

LVIS_LISTS = {LVIS_KEY: VERIFIED, "not_exhaustive_category_ids": NOT_EXHAUSTIVE}
_BACKGROUND = re.compile(
    r"[\W_]*(back[ _-]?ground([ _-]?class)?|bg|no[ _-]?object|none|n/a|unlabell?ed|void)[\W_]*", re.IGNORECASE
)
_UNTURNED = Message(
    'some objects have a "rotation", and their "bbox" is the box before that turn.',
    (
        Remedy("geometry", "rotated", "to score them as they were drawn"),
        Remedy("geometry", "box", "to ignore the turn"),
    ),
)


def parse(
    document: Document, wanted: Wanted, threads: int | None = None, most: int | None = None, lists: bool = True
) -> Any:
    """A file's content as `json.loads` gives it, but with records as columns and unwanted sections as None.

    `lists` says whether the images and categories are wanted.
    """

    def records(at: int) -> tuple[Any, int]:
        return read_records(document, at, wanted, threads, most)

    if document.text[document.start] == OPEN_OBJECT:
        images = partial(read_images, document) if wanted.annotations else document.value
        others = {"images": images, "categories": document.value} if lists else {}
        return document.sections({"annotations": records, **others})
    content, end = records(document.start)
    document.finish(end)
    return content


def _columns(records: Any, wanted: Wanted, name: str) -> Columns:
    if isinstance(records, Columns):
        return records
    if not isinstance(records, list | tuple):
        raise InputError(
            f"expected a list of {'annotations' if wanted.annotations else 'results'}, not {shown(records)}.",
            where=name,
        )
    from detmap.formats.coco.dict_lists import columns_from_dicts

    return columns_from_dicts(records, wanted, name)


def _whole(columns: Columns) -> Columns:
    if columns.faults:
        raise InputError.listing(columns.faults)
    return columns


def _entries(dataset: Mapping[str, Any], section: str, name: str) -> Sequence[Mapping[str, Any]]:
    entries = dataset.get(section)
    if not isinstance(entries, list | tuple):
        raise InputError(
            f'{name} has no "{section}" list, which COCO ground truth needs. Its keys: {some(dataset, 8)}. '
            + TRUTH_FORMATS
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
            f'entry {row + 1} of "{section}" needs an "id", but it is {shown(entries[row])}.', where=name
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
        raise InputError(
            'the "width" and "height" of each image must be numbers, or be left out.', where=name
        ) from None


def _crowd_indexes(images: Sequence[Mapping[str, Any]]) -> dict[Id | None, float]:
    """One that is no number counts as missing, since most protocols never read it."""
    given = ((image["id"], image[CROWD_INDEX]) for image in images if CROWD_INDEX in image)
    return {as_id(image): index for image, index in given if isinstance(index, int | float) and abs(index) < 1e300}


def verified_labels(images: Sequence[Mapping[str, Any]], name: str) -> tuple[Ids, Ids, np.ndarray]:
    """The classes that LVIS lists for each image."""
    ids = read_ids([image["id"] for image in images], "id", len(images), Origin(name))
    owners, labels, verdicts = [], list[Any](), []
    for key, verdict in LVIS_LISTS.items():
        lists = [image.get(key) or [] for image in images]
        if not set(map(type, lists)) <= {list, tuple}:
            raise InputError(f'each image\'s "{key}" must be a list of category ids.', where=name)
        owners.append(ids.values.repeat(list(map(len, lists))))
        labels += chain.from_iterable(lists)
        verdicts.append(np.full(len(owners[-1]), verdict, np.uint8))
    classes = read_ids(labels, "id", len(labels), Origin(f"{name}: the images' lists of categories"))
    return Ids(np.concatenate(owners), ids.vocabulary), classes, np.concatenate(verdicts)


def _placeholder(categories: Sequence[Mapping[str, Any]]) -> Id | None:
    """A category for the background, or Roboflow's first one, which is the parent of all others."""
    for category in categories:
        if _BACKGROUND.fullmatch(str(category.get("name", ""))) and len(categories) > 1:
            return as_id(category["id"])
    parents = [str(category.get("supercategory")) for category in categories]
    if len(parents) < 2 or "none" not in parents:
        return None
    root = categories[parents.index("none")]
    return as_id(root["id"]) if parents.count(str(root.get("name"))) == len(parents) - 1 else None


def _skeleton(categories: Sequence[Mapping[str, Any]]) -> Skeleton:
    """That of the first category with one. Its limbs are only drawn, so broken ones are passed over."""
    for category in categories:
        if isinstance(names := category.get("keypoints"), list | tuple) and names:
            try:
                limbs = np.array(category.get("skeleton") or [], np.int64).reshape(-1, 2)
            except (TypeError, ValueError, OverflowError):
                limbs = np.empty((0, 2), np.int64)
            limbs -= limbs.all()  # COCO counts from 1, and some tools from 0
            sound = limbs[(limbs >= 0).all(axis=1)].tolist()
            return Skeleton(len(names), names=tuple(map(str, names)), limbs=tuple(map(tuple, sound)))
    return Skeleton()


def ground_truth(dataset: Any, name: str, box_format: str | None = None, geometry: str | None = "box") -> GroundTruth:
    if not isinstance(dataset, Mapping):
        raise InputError(
            f"{name} is not COCO ground truth, an object with images, annotations and categories. "
            f"If it holds predictions, swap the two: the ground truth comes first. {TRUTH_FORMATS}"
        )
    listed = dataset.get("images")
    images = () if isinstance(listed, ImageList) else _entries(dataset, "images", name)
    categories = _entries(dataset, "categories", name)
    if dataset.get("annotations") is None:
        raise InputError(f'{name} has no "annotations" list. A test set\'s image list cannot be scored against.')
    columns = _whole(_columns(dataset["annotations"], Wanted(True, geometry), name))
    if len(columns.boxes) and not categories:
        raise InputError(f'{name} has annotations, but its "categories" list is empty. List each class there.')
    if not isinstance(listed, ImageList):
        listed = ImageList(_catalog(images, "file_name"), _image_sizes(images, name))
    facts = DatasetFacts(
        images=listed.catalog,
        classes=_catalog(categories, "name"),
        image_sizes=listed.sizes,
        format_stated=box_format is not None,
        placeholder=_placeholder(categories),
        skeleton=_skeleton(categories),
        box_doubt=_UNTURNED._replace(where=name) if columns.is_turned and geometry is None else None,
        crowd_indexes=_crowd_indexes(images),
        unscored_shapes=columns.held_shapes,
    )
    if images and LVIS_KEY in images[0]:
        frequencies = {as_id(category["id"]): str(category.get("frequency")) for category in categories}
        facts = facts._replace(protocol="lvis", verified=verified_labels(images, name), frequencies=frequencies)
    objects = ObjectColumns(
        columns.images,
        columns.classes,
        columns.boxes,
        box_format or "xywh",
        columns.measures,
        columns.flags,
        columns.written,
    )
    return ground_truth_from(dataclasses.replace(columns.origin, format_option=TRUTH_FORMAT), objects, facts)


def result_columns(content: Any, name: str, geometry: str | None = "box", no_scores: bool = False) -> Columns:
    """From a list of results, or a dataset that has them under `annotations`."""
    if isinstance(content, Mapping) and "annotations" not in content:
        raise InputError(
            f"{name} must be a list of results, each with image_id, category_id, bbox and score, or hold one under "
            f'"annotations". It is an object with the keys {some(content)}. {PREDICTION_FORMATS}'
        )
    return _columns(
        content["annotations"] if isinstance(content, Mapping) else content,
        Wanted(False, geometry, no_scores=no_scores),
        name,
    )


def _classes_by_own_names(columns: Columns) -> tuple[Ids, Catalog | None]:
    """The class of each result, and what its records call each class."""
    if columns.class_names is None:
        return columns.classes, None
    (codes, ids), (name_codes, names) = columns.classes.coded(), columns.class_names.coded()
    pairs = (divmod(int(pair), len(names)) for pair in Ids(codes.astype(np.int64) * len(names) + name_codes).coded()[1])
    named = {(ids[code], str(names[name])) for code, name in pairs if names[name]}
    if len(by_id := dict(named)) == len(named):
        return columns.classes, Catalog(list(by_id), list(by_id.values()))
    # One number has several names, as from a model that is prompted with text.
    columns.origin.refuse(
        np.array([not name for name in names])[name_codes],
        'it has no "category_name", which the other records need to tell their classes apart. Add it.',
    )
    return columns.class_names, None


def detections(
    content: Any, name: str, box_format: str | None, geometry: str | None = "box", no_scores: bool = False
) -> Detections:
    columns, dataset = (
        _whole(result_columns(content, name, geometry, no_scores)),
        content if isinstance(content, Mapping) else {},
    )

    def own_list(section: str, key: str, noun: str) -> Catalog | None:
        if not dataset.get(section):
            return None
        return listed_catalog(_catalog(_entries(dataset, section, name), key), noun, name)[0]

    classes, named_classes = _classes_by_own_names(columns)
    facts = RunFacts(
        format_stated=box_format is not None,
        file_names=columns.files,
        unscored_shapes=columns.held_shapes,
        image_list=own_list("images", "file_name", "image"),
        class_list=named_classes or own_list("categories", "name", "class"),
    )
    rows = DetectionColumns(
        columns.images, classes, columns.boxes, columns.measures, box_format or "xywh", written=columns.written
    )
    return detections_from(RecordOrigin(name, "coco", format_option=PREDICTION_FORMAT), rows, facts)
