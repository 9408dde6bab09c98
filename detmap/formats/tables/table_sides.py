"""A table as ground truth or as predictions."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from detmap.base import memory
from detmap.base.errors import InputError
from detmap.base.messages import Remedy
from detmap.data.detections import DetectionColumns, Detections, RunFacts, detections_from
from detmap.data.ground_truth import DatasetFacts, GroundTruth, ObjectColumns, checked_flags, ground_truth_from
from detmap.data.ids import Catalog, Ids
from detmap.formats.csv_tables import column_key
from detmap.formats.files import read_text, suffix_of
from detmap.formats.layouts import RunLayout, TruthLayout
from detmap.formats.named_boxes import one_spelling
from detmap.formats.tables.cells import Sheet
from detmap.formats.tables.column_roles import Side, Stated
from detmap.formats.tables.object_rows import ObjectRows
from detmap.formats.tables.text_sheets import csv_sheet, json_lines_sheet
from detmap.kernels.flags import IGNORE

_OPEN_IMAGES = {"imageid", "labelname", "xmin", "ymin", "xmax", "ymax"}


def open_sheet(source: Any, name: str, stated: Stated | None, threads: int | None) -> Sheet | None:
    """Of a path or a frame. None for Open Images' CSV, which has rules of its own."""
    suffix = suffix_of(source) if isinstance(source, str) else None
    if suffix in (None, ".parquet", ".pq"):
        from detmap.formats.tables import arrow_sheets

        return arrow_sheets.parquet_sheet(source, threads) if suffix else arrow_sheets.frame_sheet(source, name)
    if suffix in (".jsonl", ".ndjson"):
        return json_lines_sheet(read_text(source), name)
    sheet = csv_sheet(read_text(source), name, stated)
    return None if stated is None and {*map(column_key, sheet.columns)} >= _OPEN_IMAGES else sheet


def _is_named(names: Ids) -> np.ndarray:
    return np.array([name != "" for name in names.vocabulary or ()], bool)[names.values]


def _paired(ids: Ids, names: Ids | None) -> Catalog | None:
    """Each id with its name; None if one has several."""
    if names is None:
        return None
    codes, distinct = ids.coded()
    chosen = np.zeros(len(distinct), np.int64)
    chosen[codes], is_named = names.values, _is_named(names)
    codes, given = codes[is_named], names.values[is_named]
    chosen[codes] = given
    if not np.array_equal(chosen[codes], given):
        return None
    return Catalog(distinct, [str(name) or None for name in Ids(chosen, names.vocabulary).to_array()])


def _classes(sheet: Sheet, rows: ObjectRows) -> tuple[Ids, Catalog | None]:
    if listed := sheet.class_names.get(rows.names[rows.class_role]):
        return rows.classes, Catalog(range(len(listed)), listed)
    if rows.classes.vocabulary is not None and column_key(rows.names.get("class_name", "name")) == "name":
        return rows.classes, None
    names = rows.texts("class_name", rows.class_role)
    catalog = _paired(rows.classes, names)
    if names is None or catalog is not None:
        return rows.classes, catalog
    # One number may have several names, as from a model that is prompted with text.
    rows.origin.refuse(~_is_named(names), "the class's name is missing, and its number has several. Add it.")
    return names, None


def _image_sizes(rows: ObjectRows, images: Ids) -> np.ndarray | None:
    if not rows.cells.keys() >= {"image_width", "image_height"}:
        return None
    codes, distinct = images.coded()
    given = np.column_stack([rows.numbers("image_width"), rows.numbers("image_height")]).astype(np.float64)
    sizes, is_given = np.zeros((len(distinct), 2)), (given > 0).all(axis=1)
    sizes[codes[is_given]] = given[is_given]
    # Where they vary within an image, they are the sizes of its boxes.
    return sizes if np.array_equal(sizes[codes[is_given]], given[is_given]) else None


def ground_truth(sheet: Sheet, layout: TruthLayout) -> GroundTruth:
    side = Side(True, layout.columns, layout.box_format, layout.states_geometry, layout.angles is not None)
    rows = ObjectRows(sheet, side, layout.asked_geometry)
    boxes, box_format, written = rows.boxes()
    images, (classes, class_list) = rows.ids(rows.image_role), _classes(sheet, rows)
    notes: tuple[str, ...] = ()
    if class_list is None and classes.vocabulary is not None:
        names = list(map(str, classes.vocabulary))
        merged, notes = one_spelling(Counter(dict(zip(names, np.bincount(classes.values).tolist(), strict=True))))
        codes = Catalog(kept := sorted(set(merged.values()))).locate(
            Ids(classes.values, list(map(merged.__getitem__, names)))
        )
        classes = Ids(codes.astype(np.int64), kept)
    distinct = images.coded()[1]
    image_list = _paired(images, rows.texts("file", rows.image_role)) or Catalog(
        distinct, [image if isinstance(image, str) else None for image in distinct]
    )
    crowd, difficult, ignored = (
        np.nan_to_num(rows.numbers(role)) if role in rows.cells else np.zeros(rows.count)
        for role in ("iscrowd", "difficult", "ignore")
    )
    flags = checked_flags(crowd, difficult, rows.origin)
    flags[ignored != 0] |= IGNORE
    facts = DatasetFacts(
        images=image_list,
        classes=class_list,
        image_sizes=_image_sizes(rows, images),
        format_stated=layout.box_format is not None,
        unscored_shapes=rows.held,
        notes=notes,
    )
    areas = rows.numbers("area") if "area" in rows.cells else None
    columns = ObjectColumns(rows.of_objects(images), classes, boxes, box_format, areas, flags, written)
    is_named = class_list is None and classes.vocabulary is not None
    return ground_truth_from(replace(rows.origin, kind="named" if is_named else "coco"), columns, facts)


def detections(sheet: Sheet, layout: RunLayout) -> Detections:
    side = Side(False, layout.columns, layout.box_format, layout.geometry is not None, layout.angles is not None)
    rows = ObjectRows(sheet, side, layout.geometry)
    boxes, box_format, written = rows.boxes()
    if "score" not in rows.cells and not layout.no_scores:
        fault = rows.roles.lacking("score", "score=NAME")
        raise InputError(fault.cause, *fault.remedies, Remedy("no_scores", True, "if the model gives none"))
    # A copy, since the caller may change the frame later.
    scores = np.ones(rows.count) if layout.no_scores else memory.copied(rows.numbers("score"), np.float64)
    files, (classes, class_list) = rows.texts("file", rows.image_role), _classes(sheet, rows)
    images = rows.of_objects(rows.ids(rows.image_role))
    if images.vocabulary is not None and rows.origin.owners is not None:
        codes, used = Ids(images.values).coded()  # an image without detections is not looked for
        images = Ids(codes, [images.vocabulary[int(place)] for place in used])
    facts = RunFacts(
        format_stated=layout.box_format is not None,
        file_names=images if rows.image_role == "file" and images.vocabulary else files and rows.of_objects(files),
        class_list=class_list,
        unscored_shapes=rows.held,
    )
    columns = DetectionColumns(images, classes, boxes, scores, box_format, written=written)
    return detections_from(rows.origin, columns, facts)
