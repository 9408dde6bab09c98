"""The annotations of a `COCO` object as columns, and as the two sides to score."""

import json
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from detmap.api.sources import Sides
from detmap.base.errors import InputError, some
from detmap.base.hints import Id
from detmap.compat.mask import rectangle
from detmap.compat.record_shapes import image_size, shapes_of, written_rows
from detmap.data.arrays import as_numbers
from detmap.data.detections import DetectionColumns, Detections, RunFacts, detections_from
from detmap.data.ground_truth import DatasetFacts, GroundTruth, ObjectColumns, checked_areas, ground_truth_from
from detmap.data.ids import Catalog, Ids, in_order, loosely
from detmap.data.origin import Origin
from detmap.data.shapes import Written
from detmap.formats.coco import dataset as reader
from detmap.formats.coco.dict_lists import columns_from_dicts
from detmap.formats.coco.records import Wanted, has_box
from detmap.formats.json_document import Document
from detmap.geometry import geometry_named
from detmap.geometry.interface import Geometry
from detmap.joining.placement import Placement
from detmap.kernels.flags import NOTHING
from detmap.matching.arguments import grouped


def parsed(document: Document) -> Any:
    document.finish(end := document.skip(document.start))
    return json.loads(document.text[document.start : end].tobytes())


@dataclass
class FileIds:
    """The ids of a file's annotations. Scoring has no use for them, so they are read when asked for."""

    document: Document

    @cached_property
    def _ids(self) -> list[Id]:
        records = parsed(self.document).get("annotations", [])
        return [record.get("id", number) for number, record in enumerate(records, 1)]

    def __getitem__(self, row: int) -> Id:
        return self._ids[row]


class RowIds(NamedTuple):
    """The annotation ids of some rows."""

    stated: Sequence[Id] | FileIds | None = None  # None where rows count from 1
    rows: np.ndarray | None = None  # None for all

    def take(self, rows: np.ndarray | None) -> "RowIds":
        return self if rows is None else self._replace(rows=rows if self.rows is None else self.rows[rows])

    def listed(self) -> list[Id]:
        """Of the rows that were taken."""
        assert self.rows is not None
        return (self.rows + 1).tolist() if self.stated is None else [self.stated[row] for row in self.rows.tolist()]


@dataclass(frozen=True)
class Annotations:
    images: Ids
    classes: Ids
    boxes: np.ndarray
    areas: np.ndarray | None
    values: np.ndarray  # scores, or an object's flags
    listed: Mapping[str, Sequence[Id]] = field(default_factory=dict)  # the ground truth's ids, in file order
    sizes: dict[Id, Any] = field(default_factory=dict)
    written: Written | None = None
    ids: RowIds = field(default_factory=RowIds)

    @property
    def has_boxes(self) -> bool:
        return self.written is None or self.written.has_boxes

    @cached_property
    def _rows_by_image(self) -> dict[Id, list[tuple[Id, np.ndarray]]]:
        """Under each id however it is quoted, the ids as they are written and their rows."""
        codes, ids = self.images.coded()
        order, starts = grouped(codes.astype(np.int32), len(ids))
        index: dict[Id, list[tuple[Id, np.ndarray]]] = {}
        for image, start, stop in zip(ids, starts.tolist(), starts[1:].tolist(), strict=False):
            index.setdefault(loosely(image), []).append((image, order[start:stop]))
        return index

    def _of_images(self, images: Sequence[Id], written: Written | None) -> "Annotations":
        """With these shapes. A batch of the ground truth's images costs only its own rows."""
        table = replace(self, written=written)
        if 2 * len(images) >= len(self.sizes):
            return table
        groups = [group for key in dict.fromkeys(map(loosely, images)) for group in self._rows_by_image.get(key, ())]
        codes = np.arange(len(groups)).repeat([len(rows) for _, rows in groups])
        table = table.take(np.concatenate([np.empty(0, np.int32), *(rows for _, rows in groups)]))
        return replace(table, images=Ids(codes, [image for image, _ in groups]))

    def serving(self, geometry: Geometry, images: Sequence[Id]) -> "Annotations | None":
        """At least these images' rows, with the shapes that this geometry scores, if each row has one."""
        written, keys = self.written, geometry.record_keys
        if not keys:
            return self._of_images(images, None) if self.has_boxes else None
        if written is None or not set(keys) <= set(written.columns):
            return None
        if written.kind != geometry.kind and not written.has_boxes:  # another shape gives the areas
            return None
        columns = {key: written.columns[key] for key in keys}
        table = self._of_images(images, written._replace(kind=geometry.kind, columns=columns))
        assert table.written is not None
        return None if (table.written.columns[keys[0]].forms == NOTHING).any() else table

    def with_images(self, renamed: dict[Id, Id]) -> "Annotations":
        codes, ids = self.images.coded()
        return replace(self, images=Ids(codes, [renamed.get(image, image) for image in ids]))

    def take(self, rows: np.ndarray) -> "Annotations":
        images, classes = (Ids(column.values[rows], column.vocabulary) for column in (self.images, self.classes))
        areas = None if self.areas is None else self.areas[rows]
        written = None if self.written is None else written_rows(self.written, rows)
        return Annotations(
            images,
            classes,
            self.boxes[rows],
            areas,
            self.values[rows],
            self.listed,
            self.sizes,
            written,
            self.ids.take(rows),
        )

    def plain_dicts(self, extras: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
        """Results with their numbers and box areas. `extras` are the originals, for any further keys."""
        columns = (self.images.to_array(), self.classes.to_array(), self.boxes, self.values)
        return [
            {
                **(extras[row] if extras else {}),
                "image_id": image,
                "category_id": label,
                "bbox": box,
                "score": score,
                "area": box[2] * box[3],
                "id": row + 1,
                "iscrowd": 0,
            }
            for row, (image, label, box, score) in enumerate(zip(*(column.tolist() for column in columns), strict=True))
        ]

    def result_dicts(self, extras: Sequence[dict[str, Any]], images: Mapping[Id, Any]) -> list[dict[str, Any]]:
        """Results as `loadRes` completes them: boxes get a rectangle, and shapes without boxes are measured."""
        records = self.plain_dicts(extras)
        if self.written is None or self.written.has_boxes:
            for record in records:
                record.setdefault("segmentation", [rectangle(record["bbox"])])
            return records
        geometry = geometry_named(self.written.kind)
        shapes = shapes_of(records, geometry, images, self.written.origin.name)
        for record, original, box, area in zip(records, extras, shapes.boxes, shapes.areas.tolist(), strict=True):
            record["area"] = area
            if not has_box(original):
                record["bbox"] = box if geometry.is_raster else box.tolist()
        return records


def table_of_truth(truth: GroundTruth, document: Document) -> Annotations:
    objects = truth.objects
    images, classes = Ids(objects.image, truth.images.ids), Ids(objects.label, truth.classes.ids)
    sizes = dict(zip(truth.images.ids, truth.image_sizes.tolist(), strict=True))
    areas = np.where(truth.lacks_area, np.nan, objects.areas)
    ids = RowIds(FileIds(document))
    return Annotations(
        images, classes, objects.boxes, areas, objects.flags, truth.listed_order, sizes, truth.written, ids
    )


def table_of_results(found: Detections) -> Annotations:
    return Annotations(found.images, found.classes, found.boxes, None, found.scores, written=found.written)


def results_from_matrix(matrix: np.ndarray) -> Detections:
    if as_numbers(matrix, "the results").ndim != 2 or matrix.shape[1] != 7:
        raise InputError(
            "An array of results has rows of image id, x, y, width, height, score and class, not the shape "
            f"{matrix.shape}."
        )
    return Detections(image_ids=matrix[:, 0], class_ids=matrix[:, 6], boxes=matrix[:, 1:5], scores=matrix[:, 5])


def _stated_areas(records: Sequence[Any], found: Detections) -> np.ndarray | None:
    areas = checked_areas(np.array([record.get("area", np.nan) for record in records], np.float64), found.origin)
    if (is_missing := np.isnan(areas)).all():
        return None
    if found.geometry != "box":
        found.origin.refuse(is_missing, 'it has no "area", though other results do. Give each one, or none.')
    return np.where(is_missing, found.boxes[:, 2] * found.boxes[:, 3], areas)


def _is_its_box(record: Mapping[str, Any]) -> bool:
    parts = record.get("segmentation")
    is_one_polygon = type(parts) is list and len(parts) == 1 and type(parts[0]) is list
    return is_one_polygon and has_box(record) and parts == [rectangle(record["bbox"])]


def warn_of_rectangles(results: Sequence[Mapping[str, Any]], geometry: Geometry) -> None:
    """`loadRes` gives a result without a mask the polygon of its box, and so does pycocotools' own."""
    if geometry.is_raster and any(map(_is_its_box, results)):
        warnings.warn('Results without a "segmentation" are scored by their boxes.', stacklevel=2)


def _warn_of_unlisted(truth_set: Any, results: Annotations) -> None:
    listed = Catalog(list(dict.fromkeys(truth_set.getCatIds())))
    if unlisted := [label for label in results.classes.distinct() if listed.position(label) < 0]:
        warnings.warn(
            f"Results of classes that the ground truth does not list are left out: {some(in_order(unlisted))}. Check "
            "that both number their classes alike.",
            stacklevel=2,
        )


def _table(dataset: Any, images: list[Id], annotations: bool, geometry: Geometry) -> Annotations:
    """The dataset's own columns if they will do; else the rows of these images alone, from its dicts."""
    table = dataset.columns(geometry) if hasattr(dataset, "columns") else None
    if (
        table is not None
        and bool(table.listed) == annotations
        and (served := table.serving(geometry, images)) is not None
    ):
        return served
    records = [record for image in images for record in dataset.imgToAnns.get(image, ())]
    ids = RowIds([record.get("id", number) for number, record in enumerate(records, 1)])
    if annotations:
        read = columns_from_dicts(records, Wanted(True, geometry.name), "the ground truth")
        sizes = {image: image_size(dataset.imgs, image) for image in images}
        return Annotations(
            read.images, read.classes, read.boxes, read.measures, read.flags, {}, sizes, read.written, ids
        )
    warn_of_rectangles(records, geometry)
    found = reader.detections(records, "the results", None, geometry.name)
    return replace(table_of_results(found), areas=_stated_areas(records, found), ids=ids)


def _chosen(table: Annotations, images: Catalog, classes: Catalog) -> tuple[Annotations, np.ndarray, np.ndarray]:
    """The rows of these images and classes, with their positions."""
    image, label = images.locate(table.images), classes.locate(table.classes)
    if min(image.min(initial=0), label.min(initial=0)) < 0:
        rows = np.flatnonzero((image >= 0) & (label >= 0))
        return table.take(rows), image[rows], label[rows]
    return table, image, label


def sides_from(
    truth_set: Any,
    result_set: Any,
    image_ids: list[Id],
    class_ids: list[Id],
    pooled: bool,
    geometry: Geometry,
    verified: tuple[Ids, Ids, np.ndarray] | None = None,
) -> tuple[Sides, RowIds, RowIds]:
    """With the ids of the detections and of the objects.

    As in pycocotools, other images and classes are left out.
    """
    images, classes = Catalog(in_order(image_ids)), Catalog(list(dict.fromkeys(class_ids)))
    # Pooled classes break ties in the order of catIds, so their places stand for their ids.
    listed = tuple(range(len(classes))) if pooled else classes.ids
    objects, image, label = _chosen(_table(truth_set, image_ids, True, geometry), images, classes)
    sizes = np.array([objects.sizes.get(image, (0, 0)) for image in images.ids], np.float64).reshape(-1, 2)
    truth = ground_truth_from(
        Origin("the ground truth"),
        ObjectColumns(
            Ids(image, images.ids),
            Ids(label, listed),
            objects.boxes,
            "xywh",
            objects.areas,
            objects.values,
            objects.written,
        ),
        DatasetFacts(images, listed, sizes, verified=verified),
    )
    given = _table(result_set, image_ids, False, geometry)
    results, image, label = _chosen(given, images, classes)
    if results is not given and classes.locate(given.classes).min(initial=0) < 0:
        _warn_of_unlisted(truth_set, given)
    columns = DetectionColumns(
        results.images, results.classes, results.boxes, results.values, "xywh", results.areas, results.written
    )
    found = detections_from(Origin("the results"), columns, RunFacts(format_stated=False))
    return Sides(truth, found, Placement(image, truth.classes, label)), results.ids, objects.ids
