"""DOTA: a text file of labels for each image, and a file of results for each class."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from detmap.base import memory
from detmap.base.errors import InputError
from detmap.data.detections import DetectionColumns, Detections, RunFacts, detections_from
from detmap.data.file_names import base_name, is_image, stem
from detmap.data.ground_truth import DatasetFacts, GroundTruth, ObjectColumns, ground_truth_from
from detmap.data.ids import Ids
from detmap.data.origin import Origin
from detmap.data.shapes import Written
from detmap.formats.dota_rows import (
    LABELS,
    ON_DISK,
    RESULTS,
    DotaRows,
    FileSource,
    fields_of,
    read_dota_rows,
    split_worded,
)
from detmap.formats.fields import as_number
from detmap.formats.files import decoded, read_start
from detmap.formats.folders import child, files_under
from detmap.formats.four_corners import check_corners, written_corners
from detmap.formats.image_files import image_sizes
from detmap.formats.layouts import RunLayout, TruthLayout, refuse_option, wanted_kind
from detmap.formats.named_boxes import NOT_UNICODE, one_spelling
from detmap.kernels.flags import DIFFICULT
from detmap.kernels.overlap.quadrilaterals import measure_quadrilaterals

LABEL_FOLDERS = ("labeltxt", "annfiles")  # how their names start
_TASK = re.compile(r"(?:task([12])_)?(.+)\.txt", re.IGNORECASE | re.DOTALL)
_HEADERS = ("imagesource:", "gsd:")
_CORNERS = "its rows hold four corners"
_ROTATED = frozenset(["rotated"])


def _first_lines(path: str) -> list[str]:
    return decoded(read_start(path)).splitlines()[:10]


def _first_rows(paths: Iterable[str]) -> Iterator[list[str]]:
    """Of a few files."""
    rows = (fields_of(line) for path in paths for line in _first_lines(path))
    return islice(filter(None, rows), 10)


def are_labels(folder: str, paths: list[str]) -> bool:
    """Rows whose classes are numbers could be YOLO's, so they need DOTA's headers or the name of its folder."""
    if any(line.startswith(_HEADERS) for path in paths[:1] for line in _first_lines(path)):
        return True
    is_named_so = os.path.basename(os.path.abspath(folder)).lower().startswith(LABEL_FOLDERS)
    return any(
        (row := split_worded(fields, LABELS))
        and (as_number(row[0].split()[0]) is None or (is_named_so and max(row[1][1:]) > 3))
        for fields in _first_rows(paths)
    )


def _task_and_class(path: str) -> tuple[str | None, str]:
    match = _TASK.fullmatch(base_name(path))
    return (match[1], match[2]) if match else (None, "")


def first_task_files(paths: list[str]) -> list[str]:
    return [path for path in paths if "task1_" in path.lower() and _task_and_class(path)[0] == "1"]


def are_results(paths: list[str]) -> bool:
    """Rows whose images are numbers could be YOLO's, so they need the name Task1 and corners in pixels."""
    of_task = first_task_files(paths)
    return any(
        (row := split_worded(fields, RESULTS)) and (as_number(fields[0]) is None or (of_task and max(row[1]) > 3))
        for fields in _first_rows(of_task or paths)
    )


def _enclosing(rows: DotaRows) -> np.ndarray:
    check_corners(rows.corners, rows.origin)
    count = len(rows.corners)
    boxes = memory.empty((count, 4))
    measure_quadrilaterals(rows.corners, boxes, memory.empty(count), np.empty(count, np.uint8))
    return boxes


def _shapes(rows: DotaRows, kinds: tuple[str, ...], geometry: str | None) -> Written | None:
    return written_corners(rows.corners, rows.origin) if wanted_kind(geometry or "rotated") in kinds else None


def _pictures_beside(folder: str) -> dict[str, str]:
    """By stem, from the folder `images` beside the labels, or from its subfolder for their split."""
    parent, own = os.path.split(os.path.abspath(folder))
    is_split = os.path.basename(parent).lower().startswith(LABEL_FOLDERS) and not own.lower().startswith(LABEL_FOLDERS)
    images = os.path.join(os.path.dirname(parent), "images", own) if is_split else child(parent, "images")
    if not images or not os.path.isdir(images):
        return {}
    return {stem(file): os.path.join(images, file) for file in files_under(images) if is_image(file)}


def ground_truth(
    folder: str, files: dict[str, str], pictures: dict[str, str], layout: TruthLayout, other_splits: tuple[str, ...]
) -> GroundTruth:
    """`files` maps each path to its image. `pictures` lie among them, and are background without a label file."""
    refuse_option("box format", layout.box_format, _CORNERS, folder)
    rows = read_dota_rows(folder, list(files), LABELS, threads=1)  # small files gain nothing from more
    flags, (codes, names) = rows.measures, rows.names.coded()
    rows.origin.refuse(
        ~np.isfinite(flags) | (flags != np.floor(flags)),
        lambda row: f"its difficult flag is {flags[row]:g}, not a whole number. The ground truth has no scores.",
    )
    rows.origin.refuse(np.array(["\\x" in str(name) for name in names], bool)[codes], NOT_UNICODE)
    usual, notes = one_spelling(Counter(dict(zip(map(str, names), np.bincount(codes).tolist(), strict=True))))
    images, beside = sorted({*files.values(), *pictures}), _pictures_beside(folder)
    paths = {image: pictures.get(image) or beside.get(base_name(image)) for image in images}
    columns = ObjectColumns(
        Ids(rows.origin.files, list(files.values())),
        Ids(codes, [usual[str(name)] for name in names]),
        _enclosing(rows),
        "xywh",
        flags=np.where(flags != 0, DIFFICULT, 0).astype(np.uint8),
        written=_shapes(rows, ("box", "rotated"), layout.geometry),  # `box` is also what no choice gives
    )
    facts = DatasetFacts(
        images={image: image for image in images},
        image_sizes=image_sizes(list(paths.values())),
        protocol="dota",
        format_stated=True,
        image_paths=paths,
        unscored_shapes=_ROTATED,
        notes=notes,
        other_splits=other_splits,
    )
    return ground_truth_from(rows.origin, columns, facts)


def _by_class(paths: list[str]) -> dict[str, str]:
    """Task 2, of upright boxes, may lie beside task 1."""
    named, by_class = {path: _task_and_class(path) for path in paths}, dict[str, str]()
    has_tasks = any(task for task, _ in named.values())
    for path, (task, label) in named.items():
        if has_tasks and task is None:
            raise InputError(f"{path} is not named like the result files beside it, Task1_<class>.txt. Move it away.")
        if task != "2" and by_class.setdefault(label, path) != path:
            raise InputError(f"{by_class[label]} and {path} are both for one class. Keep one run in the folder.")
    return by_class


def result_columns(
    name: str, paths: list[str], geometry: str | None, threads: int | None, source: FileSource = ON_DISK
) -> tuple[Origin, DetectionColumns]:
    by_class = _by_class(paths)
    rows = read_dota_rows(name, list(by_class.values()), RESULTS, threads, source)
    (codes, used), labels = Ids(rows.origin.files).coded(), list(by_class)  # an empty file predicts no class
    classes = Ids(codes, [labels[int(file)] for file in used])
    written = _shapes(rows, ("rotated",), geometry)
    return rows.origin, DetectionColumns(rows.names, classes, _enclosing(rows), rows.measures, "xywh", written=written)


def detections(name: str, paths: list[str], layout: RunLayout, threads: int | None) -> Detections:
    refuse_option("box format", layout.box_format, _CORNERS, name)
    if layout.score_column == "last":
        refuse_option("score column", layout.score_column, "DOTA's rows have the score second", name)
    return detections_from(*result_columns(name, paths, layout.geometry, threads), RunFacts(unscored_shapes=_ROTATED))
