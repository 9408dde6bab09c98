"""YOLO ground truth."""

import os
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from detmap.base.errors import InputError, counted, some
from detmap.base.messages import Remedy
from detmap.data.box_formats import is_normalised, to_xywh
from detmap.data.file_names import stem, without_suffix
from detmap.data.ground_truth import DatasetFacts, GroundTruth, ObjectColumns, ground_truth_from
from detmap.data.ids import Catalog, Ids
from detmap.data.origin import TRUTH_FORMAT, Origin
from detmap.data.shapes import Skeleton, Written
from detmap.formats.files import read_bytes
from detmap.formats.image_files import image_sizes
from detmap.formats.layouts import TruthLayout, wanted_kind
from detmap.formats.yolo.arrangement import boxed_polygons, lack_boxes, own_corners
from detmap.formats.yolo.discovery import Dataset, Sample
from detmap.formats.yolo.outlines import held_shapes, number_column, outline_columns, require_corners, require_polygons
from detmap.formats.yolo.pose_rows import label_columns, label_skeleton
from detmap.formats.yolo.rows import (
    TOLERANCE,
    Mending,
    Reader,
    RowOrigin,
    Rows,
    centred_boxes,
    class_numbers,
    could_be_poses,
    read_rows,
    refuse_pixels,
)


def _image_ids(entries: list[Sample], name: str) -> list[str]:
    """Stems; with as much of the path as it takes where folders share one."""
    ids = [stem(entry.name) for entry in entries]
    for longer in (
        lambda entry: entry.name if "/" in entry.name else f"./{entry.name}",
        lambda entry: entry.image or entry.label or entry.name,
    ):
        if shared := {key for key, count in Counter(ids).items() if count > 1}:
            ids = [
                without_suffix(longer(entry)) if key in shared else key for key, entry in zip(ids, entries, strict=True)
            ]
    if len(set(ids)) < len(ids):
        twins = [entry.name for key, entry in zip(ids, entries, strict=True) if key in shared]
        raise InputError(
            f"the images {some(twins)} share a stem, and so a label file. Rename or remove one.", where=name
        )
    return ids


def _keypoint_values(rows: Rows, dataset: Dataset, name: str) -> int | None:
    if len(rows.width) and rows.flagged.all() and (rows.width == rows.width[0]).all():
        return int(rows.width[0]) - 5
    if dataset.description.keypoint_values is None and could_be_poses(rows):
        raise InputError(
            f"its rows of {rows.width[0]} values could be boxes with keypoints, or polygons. "
            "Pass the dataset's data.yaml, which has kpt_shape for keypoints.",
            where=name,
        )
    return dataset.description.keypoint_values or (0 if (rows.width > 6).any() else None)


def _without_leading_boxes(rows: Rows, read: Callable[[Mending], tuple[Rows, RowOrigin]], kind: str) -> Rows:
    """Some converters write each polygon's box before it. Where boxes are scored, that one counts."""
    if (arrangement := boxed_polygons(rows.sample, is_scored=False)) is None or arrangement.box_layout is None:
        return rows
    polygons, origin = read(Mending(rearranged=arrangement.as_polygons))
    corners = own_corners(rows, polygons, arrangement.box_layout)
    origin.refuse(
        lack_boxes(corners, polygons),
        "other rows have a box before their polygon, but here the first four numbers do not fit the rest. Write every "
        "row as a class and a polygon.",
    )
    return polygons._replace(extent=corners) if kind == "box" else polygons


def _polygon_rows(rows: Rows, origin: Origin, keypoint_values: int | None) -> np.ndarray:
    width = rows.width
    is_polygon = (width > 6) & (width % 2 == 1) & (not keypoint_values)
    other = f"a box with {keypoint_values} keypoint values" if keypoint_values else "a polygon of three or more points"

    def wrong_width(row: int) -> str:
        cause = f"a label is a class and then a box of four values or {other}, but this row has "
        cause += f"{counted(width[row], 'value')}."
        if width[row] % 2 == 0:
            cause += " If the last is a confidence, remove it, or swap the arguments: the ground truth comes first."
        return cause

    origin.refuse(~is_polygon & (width != 5) & (width != 5 + (keypoint_values or 0)), wrong_width)
    return is_polygon


def _boxes(rows: Rows, origin: Origin, is_polygon: np.ndarray, box_format: str | None) -> np.ndarray:
    boxes = centred_boxes(rows, is_polygon)
    if box_format is None:
        refuse_pixels(boxes, origin)
    elif not box_format.startswith("cxcywh"):
        origin.refuse(
            is_polygon,
            f"this row is a polygon, so the box format {box_format} does not apply.",
            *origin.stating("cxcywh", "for polygons in pixels"),
        )
    if box_format is None or is_normalised(box_format):
        # A polygon may cross the edge, as long as its box's centre and size are in range.
        written = np.where(is_polygon[:, None], rows.extent, boxes)
        origin.refuse(
            ~((boxes >= -TOLERANCE) & (boxes <= 1 + TOLERANCE)).all(axis=1),
            lambda row: (
                "YOLO labels are fractions from 0 to 1, but this row reaches "
                f"{written[row, np.abs(written[row] - 0.5).argmax()]:g}. "
                "Divide pixels by the image's width and height."
            ),
        )
    to_xywh(boxes, box_format or "cxcywhn", origin)  # while a fault can still be traced to its line
    return boxes


def _first_of_their_kind(table: np.ndarray) -> np.ndarray:
    """Whether each row differs from all before it. A cheap digest picks out the few that need comparing."""
    digests = (table * np.sqrt([2, 3, 5, 7, 11, 13, 17])).sum(axis=1)
    ranked = np.sort(digests)
    suspects = np.flatnonzero(np.isin(digests, ranked[1:][ranked[1:] == ranked[:-1]]))
    is_first = np.ones(len(table), bool)
    is_first[suspects] = False
    is_first[suspects[np.unique(table[suspects] + 0.0, axis=0, return_index=True)[1]]] = True
    return is_first


def ground_truth(
    dataset: Dataset, name: str, layout: TruthLayout, read: Reader = read_bytes, sizes: np.ndarray | None = None
) -> GroundTruth:
    """`read` and `sizes` are for a dataset whose labels and images are no files."""
    box_format, kind = layout.box_format, wanted_kind(layout.geometry)
    entries, names = dataset.entries, dataset.description.names
    labelled = {entry.label: place for place, entry in enumerate(entries) if entry.label}
    if not labelled:
        raise InputError(
            f"no label file was found for any of its {counted(len(entries), 'image')}. Each belongs in "
            f"{', '.join(map(os.path.normpath, dataset.label_places))}, named as its image with .txt. Check the path.",
            where=name,
        )
    ids = _image_ids(entries, name)
    read_all = partial(read_rows, name, list(labelled), read, box_format is not None, None, TRUTH_FORMAT, kind != "box")
    rows, origin = read_all()
    skeleton, keypoint_values = Skeleton(), dataset.description.keypoint_values
    if kind == "keypoints":
        skeleton = label_skeleton(rows, origin, dataset.description.read_skeleton(), keypoint_values is not None)
        keypoint_values = skeleton.points * skeleton.values
    elif kind != "rotated":
        keypoint_values = _keypoint_values(rows, dataset, name)
    elif keypoint_values:
        raise InputError("it holds no rotated boxes: it has kpt_shape.", Remedy("geometry", "keypoints"), where=name)
    if not keypoint_values:
        rows = _without_leading_boxes(rows, read_all, kind)
    if kind == "rotated":
        require_corners(rows, origin, box_format, is_scored=False)
    is_polygon = _polygon_rows(rows, origin, keypoint_values)
    if kind == "mask":
        require_polygons(rows, is_polygon, origin, box_format)
    boxes, labels = _boxes(rows, origin, is_polygon, box_format), class_numbers(rows, origin)
    if names is not None:
        origin.refuse(
            labels >= len(names),
            lambda row: (
                f"the class is {labels[row]}, but the dataset names only 0 to {len(names) - 1}. Correct the row or the "
                "names."
            ),
        )
    kept = _first_of_their_kind(np.column_stack([rows.file, labels, boxes, rows.digest]))
    notes = {
        "Left out {} that exactly repeated another label.": (len(kept) - int(kept.sum()), "row"),
        "No label file was found for {}, so every detection there counts as false.": (
            len(entries) - len(labelled),
            "image",
        ),
        "Left out {} for which no image was found.": (len(dataset.orphans), "label file"),
    }
    by_id = dict(zip(ids, entries, strict=True))
    facts = DatasetFacts(
        images=Catalog(ids, [entry.name if stem(entry.name) == key else key for key, entry in by_id.items()]),
        classes=None if names is None else dict(enumerate(names)),
        image_sizes=image_sizes([entry.image for entry in entries]) if sizes is None else sizes,
        image_paths={key: entry.image for key, entry in by_id.items()},
        keypoint_values=keypoint_values,
        skeleton=skeleton,
        unscored_shapes=held_shapes(rows, is_polygon, bool(keypoint_values) and bool((rows.width > 6).any())),
        other_splits=dataset.other_splits,
        notes=tuple(note.format(counted(*amount)) for note, amount in notes.items() if amount[0]),
    )
    images = Ids(np.array(list(labelled.values()))[rows.file[kept]], ids)
    columns = ObjectColumns(images, Ids(labels[kept]), boxes[kept], box_format or "cxcywhn")
    if kind != "box":
        if has_boxes := kind == "keypoints":
            shapes = label_columns(rows, origin, skeleton, columns.box_format, kept)
        else:
            shapes = outline_columns(kind, number_column(rows, 1, 0, kept))
        lines = replace(origin, kept=np.flatnonzero(kept))
        columns = columns._replace(written=Written(kind, shapes, lines, has_boxes, is_normalised(columns.box_format)))
    return ground_truth_from(Origin(name, "yolo", format_option=TRUTH_FORMAT), columns, facts)
