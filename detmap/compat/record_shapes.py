"""The shapes of COCO records, for the parts of the drop-in that work on dicts or on some rows alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from detmap.base.hints import Id
from detmap.compat.per_image import Fields
from detmap.data.ground_truth import DatasetFacts, GroundTruth, ObjectColumns, Objects, ground_truth_from
from detmap.data.origin import Origin
from detmap.data.scene import Found
from detmap.data.shape_values import written_column
from detmap.data.shapes import Shapes, Skeleton, Written, WrittenColumn
from detmap.formats.coco.dict_lists import columns_from_dicts
from detmap.formats.coco.records import RecordOrigin, Wanted, has_box
from detmap.geometry import geometry_named
from detmap.geometry.interface import Geometry
from detmap.geometry.keypoints import points_of
from detmap.geometry.run_lengths import string_of
from detmap.geometry.shaped import Setting, ShapeGeometry
from detmap.geometry.skeletons import sigmas_for
from detmap.kernels.flags import CROWD, UNLABELLED
from detmap.kernels.masks.strings import HEIGHT, WIDTH
from detmap.protocols.catalogue import COCO
from detmap.protocols.rules import Protocol


@dataclass(kw_only=True)
class _SomeRows(Origin):
    whole: Origin
    rows: np.ndarray

    def where(self, row: int) -> str:
        return self.whole.where(int(self.rows[row]))


def written_rows(written: Written, rows: np.ndarray) -> Written:
    """Some rows, which messages still name by their places in the whole."""
    columns = {
        key: WrittenColumn(column.forms[rows], column.spans[rows], column.sizes[rows], column.numbers, column.text)
        for key, column in written.columns.items()
    }
    whole = written.origin
    return written._replace(columns=columns, origin=_SomeRows(whole.name, whole.kind, whole=whole, rows=rows))


def written_from(records: Sequence[Fields], geometry: Geometry, origin: Origin) -> Written:
    keys = geometry.record_keys
    columns = {key: written_column([record.get(key) for record in records], key, origin) for key in keys}
    return Written(geometry.kind, columns, origin)


def image_size(images: Mapping[Id, Any], image: Id) -> tuple[float, float]:
    """Width and height, or zeros."""
    entry = images.get(image, {})
    return entry.get("width") or 0, entry.get("height") or 0


def shapes_of(
    records: Sequence[Fields], geometry: Geometry, images: Mapping[Id, Any], name: str, is_truth: bool = False
) -> Shapes:
    assert isinstance(geometry, ShapeGeometry)
    ids, boxes = [record["image_id"] for record in records], np.zeros((len(records), 4))
    sizes = {image: image_size(images, image) for image in ids}
    places = GroundTruth(image_ids=ids, class_ids=[0] * len(ids), boxes=boxes, image_sizes=sizes)
    written = written_from(records, geometry, RecordOrigin(name, "coco", records))
    return geometry.shapes(
        written, Setting(places, places.objects.image, None, None, is_truth=is_truth), geometry.adapted(COCO)
    )


def _with_area(record: Fields, shape_area: float | None = None) -> Fields:
    if record.get("area") is not None:
        return record
    is_sized_by_box = shape_area is None or ("score" in record and has_box(record))
    return {**record, "area": record["bbox"][2] * record["bbox"][3] if is_sized_by_box else shape_area}


def prepared(records: Sequence[Fields], geometry: Geometry, images: Mapping[Id, Any], name: str) -> list[Fields]:
    """Each with an area, and any mask that is scored as compressed run lengths. The originals stay unchanged."""
    if not (records and geometry.record_keys):
        return list(map(_with_area, records))
    shapes = shapes_of(records, geometry, images, name)
    sized = list(map(_with_area, records, shapes.areas.tolist()))
    if not geometry.is_raster:
        return sized
    return [
        {**record, "segmentation": {"size": size, "counts": string_of(shapes, row)}}
        for row, (record, size) in enumerate(zip(sized, shapes.details[:, [HEIGHT, WIDTH]].tolist(), strict=True))
    ]


def prepared_poses(records: Sequence[Fields], geometry: Geometry) -> list[Fields]:
    """Objects with the area that scales their OKS, and `ignore` set for crowds and for those without points."""
    if not records:
        return []
    read = columns_from_dicts(records, Wanted(True, geometry.name), "the ground truth")
    columns = ObjectColumns(read.images, read.classes, read.boxes, "xywh", read.measures, read.flags, read.written)
    objects = geometry.truth_for(
        ground_truth_from(read.origin, columns, DatasetFacts()), geometry.adapted(COCO), None
    ).objects
    return [
        {**record, "area": area, "ignore": bool(flags & (CROWD | UNLABELLED))}
        for record, area, flags in zip(records, objects.areas.tolist(), objects.flags.tolist(), strict=True)
    ]


def overlaps_of(
    found: Sequence[Fields], objects: Sequence[Fields], protocol: Protocol, images: Mapping[Id, Any]
) -> np.ndarray:
    """By [detection, object], for the prepared records of one image."""
    geometry = geometry_named(protocol.geometry)
    own = shapes_of(found, geometry, images, "the results")
    targets = shapes_of(objects, geometry, images, "the ground truth", is_truth=True)
    first, object_first = np.zeros(len(found), np.int32), np.zeros(len(objects), np.int32)
    areas = np.array([record["area"] for record in objects], np.float64)
    flags = np.array([CROWD if record.get("iscrowd") else 0 for record in objects], np.uint8)
    if geometry.has_points:
        boxes = np.array([record["bbox"] if has_box(record) else [0] * 4 for record in objects], np.float64)
        targets = targets._replace(boxes=boxes, areas=areas)
        point_counts = {len(points_of(shapes, 0)) for shapes in (own, targets)}
        for count in point_counts:
            protocol = replace(protocol, sigmas=sigmas_for(Skeleton(count), protocol, "the records"))
    return geometry.overlaps(
        Found(first, first, own.boxes, np.zeros(len(found)), own.areas, own),
        Objects(object_first, object_first, targets.boxes, areas, flags, targets),
        protocol,
    )
