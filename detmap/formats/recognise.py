"""Pick the reader for a path or an object, from its name and content. A reader is imported when it is needed."""

import os
from collections.abc import Mapping
from functools import partial
from typing import Any

from detmap.base.errors import InputError, shown
from detmap.data.box_formats import checked_format
from detmap.data.detections import Detections
from detmap.data.ground_truth import GroundTruth
from detmap.formats import tool_files
from detmap.formats.coco import dataset as coco
from detmap.formats.coco.blocks import read_in_blocks
from detmap.formats.coco.records import Wanted
from detmap.formats.files import Unpacked, decoded, opened, read_start, suffix_of
from detmap.formats.frameworks import is_ultralytics_result
from detmap.formats.json_document import Document
from detmap.formats.layouts import RunLayout, TruthLayout, refuse_option
from detmap.formats.shard_files import one_run, shard_paths
from detmap.protocols.catalogue import named

_TABLES = (".csv", ".tsv", ".jsonl", ".ndjson", ".parquet", ".pq")


def is_frame(source: object) -> bool:
    """A table in memory: one with Arrow's C stream, or a Hugging Face dataset."""
    return hasattr(source, "__arrow_c_stream__") or hasattr(source, "with_format")


def _format_suffix(path: str, names_columns: bool) -> str:
    """Spreadsheets save a table with tabs as .txt."""
    if (suffix := suffix_of(path)) != ".txt" or not (isinstance(path, Unpacked) or os.path.isfile(path)):
        return suffix
    from detmap.formats.csv_tables import first_rows
    from detmap.formats.tables.column_roles import is_header

    return ".tsv" if names_columns or any(map(is_header, first_rows(decoded(read_start(path))))) else suffix


def _path(source: Any, expected: str) -> str:
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"Expected {expected}, not {shown(source)}.")
    if "\0" in (path := os.fsdecode(source)) or not path:
        raise InputError(f"{shown(path)} is not a path.")
    return path


def _read_again(typed: str, absolute: str, layout: TruthLayout, threads: int | None, geometry: str) -> GroundTruth:
    path = typed if os.path.abspath(typed) == absolute else absolute  # the working folder may have changed
    return _read_truth(path, layout._replace(geometry=geometry), threads).with_angles(layout.angles)


def read_truth(source: Any, layout: TruthLayout, threads: int | None = None) -> GroundTruth:
    """Shapes that are not asked for stay in their file, from which they can be read later."""
    truth = _read_truth(source, layout, threads).with_angles(layout.angles)
    if not isinstance(source, str | os.PathLike) or not (os.path.isfile(source) or os.path.isdir(source)):
        return truth
    return truth.with_source(partial(_read_again, os.fsdecode(source), os.path.abspath(source), layout, threads))


def _read_truth(source: Any, layout: TruthLayout, threads: int | None) -> GroundTruth:
    is_object = isinstance(source, GroundTruth | Mapping) or is_frame(source)
    path = "" if is_object else opened(_path(source, "a path, a COCO dict, a table or a GroundTruth"))
    suffix = _format_suffix(path, layout.columns is not None)
    name = path or "the ground truth"
    if layout.box_format is not None:
        checked_format(layout.box_format)
    if not (layout.image_labels or layout.hierarchy) and (own := tool_files.ground_truth(path, layout)) is not None:
        return own
    if suffix not in ("/", ".yaml", ".yml", ".xml"):
        refuse_option("split", layout.split, "only a data.yaml, a dataset's folder or a CVAT project has splits", name)
    extras = [None if extra is None else _path(extra, "a path") for extra in (layout.image_labels, layout.hierarchy)]
    if suffix in _TABLES or is_frame(source):
        from detmap.formats import open_images
        from detmap.formats.tables import table_sides

        if (sheet := table_sides.open_sheet(path or source, name, layout.columns, threads)) is None:
            refuse_option("box format", layout.box_format, "its columns say which edge is which", name)
            return open_images.ground_truth(path, *extras)
        if not any(extras):
            return table_sides.ground_truth(sheet, layout)
    if any(extras):
        raise InputError("Image labels and a hierarchy go with Open Images' CSV of boxes, which this is not.")
    refuse_option("naming of columns", layout.columns, "this is no table", name)
    if isinstance(source, GroundTruth):
        if layout.box_format != source.box_format:
            refuse_option("box format", layout.box_format, f"it was already read as {source.box_format}", source.name)
        return source
    if not path:
        return coco.ground_truth(source, name, layout.box_format, layout.asked_geometry)
    if suffix in ("/", ".yaml", ".yml", ".xml", ".txt"):
        from detmap.formats import on_disk

        return on_disk.ground_truth(path, suffix, layout)
    content = coco.parse(Document.read(path, threads), Wanted(True, layout.asked_geometry), threads)
    return coco.ground_truth(content, path, layout.box_format, layout.asked_geometry)


def read_predictions(
    source: Any, truth: GroundTruth | None, layout: RunLayout, threads: int | None = None
) -> Detections:
    """A JSON file can be read before the ground truth is at hand."""
    if not (paths := shard_paths(source)):
        return _read_one(source, truth, layout, threads)
    name = "the predictions" if isinstance(source, list | tuple) else os.fsdecode(source)
    return one_run([_read_one(path, truth, layout, threads) for path in paths], name)


def _read_one(source: Any, truth: GroundTruth | None, layout: RunLayout, threads: int | None) -> Detections:
    if layout.geometry is None and truth is not None and (implied := named(truth.protocol).geometry) != "box":
        layout = layout._replace(geometry=implied)
    is_object = isinstance(source, Detections | list | tuple | Mapping) or is_frame(source)
    path = "" if is_object else _path(source, "a path, a list of result dicts, or arrays wrapped in detmap.Detections")
    path, name = opened(path), path or "the predictions"
    if (suffix := _format_suffix(path, layout.columns is not None)) in _TABLES or is_frame(source):
        from detmap.formats import open_images
        from detmap.formats.tables import table_sides

        refuse_option("score column", layout.score_column, "the scores go by name here", name)
        sheet = table_sides.open_sheet(path or source, name, layout.columns, threads)
        return open_images.detections(path, layout) if sheet is None else table_sides.detections(sheet, layout)
    refuse_option("naming of columns", layout.columns, "this is no table", name)
    if suffix in ("/", ".txt"):
        from detmap.formats import on_disk

        assert truth is not None
        return on_disk.detections(path, layout, truth, threads)
    refuse_option("score column", layout.score_column, "the scores go by name here", name)
    if isinstance(source, Detections):
        if layout.box_format not in (None, source.box_format):
            raise InputError(
                f"These Detections were built as {source.box_format}.", *source.origin.stating(layout.box_format)
            )
        return source
    if isinstance(source, list | tuple) and source and is_ultralytics_result(source[0]):
        from detmap.formats import result_objects

        return result_objects.detections(source, layout, threads)
    if is_object:
        return coco.detections(source, "the predictions", layout.box_format, layout.geometry, layout.no_scores)
    if tool_files.is_darknet_result(path):
        from detmap.formats import darknet

        return darknet.detections(path, layout)
    wanted = Wanted(False, layout.geometry, no_scores=layout.no_scores)
    content = read_in_blocks(path, wanted, threads) or coco.parse(Document.read(path, threads), wanted, threads)
    return coco.detections(content, path, layout.box_format, layout.geometry, layout.no_scores)


def json_size(source: object) -> int:
    """Of a regular JSON file; else 0."""
    path = os.fsdecode(source) if isinstance(source, str | os.PathLike) else ""
    is_json = path.lower().endswith(".json") and os.path.isfile(path) and suffix_of(path) == ".json"
    return os.path.getsize(path) if is_json else 0
