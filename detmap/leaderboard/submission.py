"""Read a submission exactly as the competition says, and list what is wrong with it.

A message holds the submission's own values and the competition's rules, and nothing from the labels.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeGuard

import numpy as np

from detmap.base.errors import InputError, counted, shown, some
from detmap.base.messages import Fault, Message
from detmap.data.box_formats import box_fault, unsound_rows
from detmap.data.detections import DetectionColumns, Detections, RunFacts, detections_from, unrankable
from detmap.data.file_names import base_name
from detmap.data.ground_truth import GroundTruth
from detmap.data.ids import Catalog, Ids
from detmap.diagnosis.conventions import FEWEST_BOXES, own_suspicion, predicted_corners
from detmap.diagnosis.shape_conventions import like_fractions
from detmap.formats import dota
from detmap.formats.coco import dataset as coco
from detmap.formats.coco.records import Columns, Wanted
from detmap.formats.csv_tables import table_rows
from detmap.formats.dota_rows import FileSource
from detmap.formats.files import decoded
from detmap.formats.folders import row_files, with_suffix
from detmap.formats.json_document import Document
from detmap.formats.yolo.rows import class_numbers, read_rows
from detmap.geometry.rotated import has_five_numbers
from detmap.geometry.shaped import hold_fractions
from detmap.joining.class_maps import ClassReading
from detmap.joining.classes import classes_for_pooling, locate_classes
from detmap.joining.images import FileIndex
from detmap.joining.placement import Placement
from detmap.kernels.scan.numbers import PADDING
from detmap.leaderboard.archives import Member
from detmap.leaderboard.competition import Competition
from detmap.leaderboard.own_names import check_own_names, own_lists
from detmap.leaderboard.prediction_strings import LARGEST_IMAGE_TEXT, read_cells
from detmap.leaderboard.score_column import ids_as_scores, score_at_other_end, score_in_box

_LONGEST_LINE = 4096


class Submitted(NamedTuple):
    columns: Columns
    image_lines: dict[str, int] | None = None  # where the format has a row for every image


class Checked(NamedTuple):
    found: Detections
    placement: Placement
    remark: Message | None  # what looks wrong without being sure


def _only_file(members: dict[str, Member], suffix: str) -> tuple[str, bytearray]:
    names = list(members) if len(members) == 1 else with_suffix(list(members), suffix)
    if len(names) != 1:
        raise InputError(
            f"The submission must hold exactly one {suffix} file, but it holds {some(names or members) or 'nothing'}."
        )
    return names[0], members[names[0]].read()


def _read_coco(members: dict[str, Member], competition: Competition) -> Submitted:
    name, data = _only_file(members, ".json")
    data += bytes(PADDING)
    wanted = Wanted(False, competition.geometry.name)
    document = Document(np.frombuffer(data, np.uint8), name)
    content = coco.parse(document, wanted, most=competition.limits.detections, lists=False)
    columns = coco.result_columns(content, name, wanted.geometry)
    check_own_names(columns, own_lists(document) if isinstance(content, Mapping) else {}, competition)
    return Submitted(columns)


def _read_yolo(members: dict[str, Member], competition: Competition) -> Submitted:
    def read(path: str) -> bytes:
        return bytes(members[path].read())

    paths = sorted(row_files(list(members), "", read))
    if not paths:
        raise InputError(
            "The submission must hold one .txt file for each image, but it holds "
            f"{some(members) or 'nothing that is not hidden'}."
        )
    images: dict[str, str] = {}
    for path in paths:
        if members[path].size > LARGEST_IMAGE_TEXT:
            raise InputError(f"{path} is past the limit of {LARGEST_IMAGE_TEXT >> 20} MiB for one image's detections.")
        if images.setdefault(base_name(path)[:-4], path) != path:
            raise InputError(f"{images[base_name(path)[:-4]]} and {path} are for the same image. Send one run's files.")
    rows, origin = read_rows("The submission", paths, read, True, competition.limits.detections)
    layout = (
        "class, score and four box values"
        if competition.score_first
        else "class, four box values and score (save_conf=True)"
    )
    origin.refuse(rows.width != 6, lambda row: f"the row has {rows.width[row]} values, but it needs six: {layout}.")
    if competition.score_first:
        scores, boxes = rows.head[:, 1], rows.head[:, 2:]
    else:
        boxes, scores = rows.head[:, 1:5], rows.head[:, 5]
    return Submitted(
        Columns(
            origin, Ids(rows.file, list(images)), Ids(class_numbers(rows, origin)), boxes, scores, np.empty(0), None
        )
    )


def _check_lines(files: dict[str, bytes], most: int) -> None:
    """Before any is read, since an unusual line is costly. A file may have a header beside its rows."""
    if sum(max(data.count(b"\n"), data.count(b"\r")) for data in files.values()) > most + len(files):
        raise InputError(f"The submission is past the limit of {most:,} detections. Keep fewer, one on each line.")
    for path, data in files.items():
        if max(map(len, data.splitlines()), default=0) > _LONGEST_LINE:
            raise InputError(f"{path} has a line of over {_LONGEST_LINE:,} bytes. Write one detection on each line.")


def _read_dota(members: dict[str, Member], competition: Competition) -> Submitted:
    if not dota.first_task_files(paths := sorted(row_files(list(members)))):
        raise InputError(
            "The submission must hold a Task1_<class>.txt for each class, but it holds "
            f"{some(members) or 'nothing that is not hidden'}."
        )
    files = {path: bytes(members[path].read()) for path in paths}
    _check_lines(files, competition.limits.detections)
    source = FileSource(files.__getitem__, lambda path: len(files[path]))
    origin, rows = dota.result_columns("The submission", paths, competition.geometry.name, None, source)
    return Submitted(
        Columns(origin, rows.images, rows.classes, rows.boxes, rows.scores, np.empty(0), None, written=rows.written)
    )


def from_cells(cells: Iterable[tuple[int, str, str]], name: str, competition: Competition) -> Submitted:
    assert competition.layout is not None
    return Submitted(*read_cells(cells, name, competition.layout, competition.limits.detections))


def _read_kaggle(members: dict[str, Member], competition: Competition) -> Submitted:
    assert competition.layout is not None
    name, data = _only_file(members, ".csv")
    rows = table_rows(decoded(data), name, competition.layout[:2])
    return from_cells(((line, image, text) for line, (image, text) in rows), name, competition)


def read_submission(members: dict[str, Member], competition: Competition) -> Submitted:
    readers = {"coco": _read_coco, "yolo": _read_yolo, "dota": _read_dota, "kaggle": _read_kaggle}
    return readers[competition.format](members, competition)


def _locate_images(images: Ids, known: Catalog, competition: Competition) -> np.ndarray:
    return FileIndex(known).locate(*images.coded()) if competition.by_file_name else known.locate(images)


def _row_faults(submitted: Submitted, known: Catalog, competition: Competition) -> list[Fault]:
    """In a format with a row for every image: rows for no image, two for one, and images without one."""
    if (lines := submitted.image_lines) is None:
        return []
    name, images = submitted.columns.origin.name, list(lines)
    positions, seen, faults = _locate_images(Ids(np.arange(len(images)), images), known, competition), set(), []
    for image, position in zip(images, positions.tolist(), strict=True):
        if position < 0 or position in seen:
            cause = (
                "is not one of the competition's. Check its id" if position < 0 else "has a row already. Merge the two"
            )
            faults.append((-1, Message(f"the image {shown(image)} {cause}.", where=f"{name}, line {lines[image]}")))
        seen.add(position)
    if not faults and not submitted.columns.faults and len(seen) < len(known):
        missing = counted(len(known) - len(seen), "image")
        faults.append(
            (-1, Message(f"{name} lacks a row for {missing}. Give every test image one, even if it has no boxes."))
        )
    return faults


def _convention_remark(found: Detections, competition: Competition, frames: Callable[[slice], Any]) -> Message | None:
    """Refuse what the boxes show by themselves and by the image sizes, without the labels."""
    if len(found) < FEWEST_BOXES:
        return None
    doubts = [own_suspicion(found, frames, lambda: True), predicted_corners(found, frames), score_in_box(found)]
    if competition.format == "yolo":
        doubts += [score_at_other_end(found, competition.score_first), ids_as_scores(found)]
    if not (suspicion := max(filter(None, doubts), key=lambda doubt: doubt.is_sure, default=None)):
        return None
    unit = "fractions of the image" if found.normalised else "pixels"
    order = f", as {' '.join(competition.layout.fields)}" if competition.layout else ""
    asked = f"This competition takes {competition.box_format.removesuffix('n')} in {unit}{order}."
    message = Message(f"{suspicion.message.cause} {asked}", where=suspicion.message.where)
    if suspicion.is_sure:
        raise InputError([message])
    return message


def can_check_shapes(known: GroundTruth | None, competition: Competition) -> TypeGuard[GroundTruth]:
    return known is not None and not (competition.needs_sizes and np.isnan(known.image_sizes).any())


def _shaped(found: Detections, competition: Competition, known: GroundTruth | None, image: np.ndarray) -> Detections:
    """Check and draw the shapes. Of `known`, only the images' sizes and the number of points play a part."""
    geometry, name, limit = competition.geometry, found.origin.name, competition.limits.outline_pixels
    if competition.protocol.size_by == "box" and found.written is not None and not found.written.has_boxes:
        raise InputError('this competition sizes detections by their boxes. Give every record a "bbox".', where=name)
    if found.written is not None and hold_fractions(found.written):
        raise InputError(f"{like_fractions(found.written)} This competition takes them in pixels.", where=name)
    if not can_check_shapes(known, competition):
        return found
    if geometry.outline_pixels(found, known.image_sizes.max(initial=0)) > limit:
        raise InputError(
            f"its polygons are past the limit of {limit:,} pixels of outline. Keep fewer, or send run lengths.",
            where=name,
        )
    if competition.angles and found.written is not None and has_five_numbers(found.written):
        found = found.with_angles(competition.angles)
    shaped = geometry.detections_for(found, known, image, None, competition.protocol, None)
    return shaped.with_written(None)  # so that they are not drawn again


def checked(
    submitted: Submitted, competition: Competition, known: GroundTruth | None, reading: ClassReading | None
) -> Checked:
    """Check every row, against the images and classes of `known` if given. Without a reading, any class will do."""
    columns, box_format = submitted.columns, competition.box_format
    origin, is_read = columns.origin, np.ones(len(columns.boxes), bool)
    if submitted.image_lines is None:
        is_read[[row for row, _ in columns.faults]] = False
    unsound, remedy = unsound_rows(columns.boxes, box_format), f"This competition takes {box_format}."
    faults = [
        *columns.faults,
        *origin.faults(unsound & is_read, lambda row: f"{box_fault(columns.boxes[row], box_format)} {remedy}"),
        *origin.faults(~np.isfinite(columns.measures) & is_read, lambda row: unrankable(columns.measures[row])),
    ]
    image = label = np.zeros(len(is_read), np.int32)
    classes = Catalog([0]) if known is None else known.classes
    if known is not None:
        image, key = (
            _locate_images(columns.images, known.images, competition),
            "file name" if competition.by_file_name else "id",
        )
        faults += _row_faults(submitted, known.images, competition) or origin.faults(
            (image < 0) & is_read,
            lambda row: (
                f"the image {shown(columns.images.at(row))} is not one of the competition's. Name each test image by "
                f"its {key}."
            ),
        )
    if known is not None and competition.class_agnostic:
        classes, label = classes_for_pooling(known, columns.classes)
    elif known is not None and reading is not None:
        classes, label, _ = locate_classes(known, columns.classes, reading)
        faults += origin.faults(
            (label < 0) & is_read,
            lambda row: (
                f"the class {shown(columns.classes.at(row))} is not one of the competition's. Give the classes as "
                "its rules say."
            ),
        )
    if faults:
        raise InputError.listing(faults)
    rows = DetectionColumns(
        columns.images, columns.classes, columns.boxes, columns.measures, box_format, written=columns.written
    )
    found = detections_from(origin, rows, RunFacts(format_stated=competition.score_first))
    remark = None
    if competition.protocol.size_by == "box":  # else boxes play no part
        remark = _convention_remark(
            found, competition, lambda rows: np.nan if known is None else known.image_sizes[image[rows]]
        )
    if competition.geometry.record_keys:
        found = _shaped(found, competition, known, image)
    return Checked(found, Placement(image, classes, label), remark)
