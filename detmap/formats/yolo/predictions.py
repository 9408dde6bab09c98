"""Folders that YOLO writes with `save_txt`."""

import numpy as np

from detmap.base.errors import InputError, counted
from detmap.base.messages import Remedy
from detmap.data.box_formats import is_normalised
from detmap.data.detections import DetectionColumns, Detections, RunFacts, detections_from
from detmap.data.ids import Catalog, Ids
from detmap.data.origin import PREDICTION_FORMAT, Origin
from detmap.data.shapes import Written
from detmap.formats.files import read_bytes
from detmap.formats.layouts import RunLayout, wanted_kind
from detmap.formats.yolo.outlines import held_shapes, number_column, require_polygons
from detmap.formats.yolo.rows import (
    Rows,
    are_pixels,
    centred_boxes,
    class_numbers,
    could_be_poses,
    read_rows,
    refuse_pixels,
)

_SAVE_CONFIDENCES = "Save them with save_txt=True save_conf=True (YOLOv5: --save-txt --save-conf), and conf=0.001."


def _are_track_ids(values: np.ndarray) -> bool:
    return len(values) > 0 and bool(values.max() > 1 and (values % 1 == 0).all() and values.min() >= 1)


def _shapes(
    rows: Rows, origin: Origin, layout: RunLayout, keypoint_values: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Which rows are polygons, and each row's score."""
    width, for_masks = rows.width, wanted_kind(layout.geometry) == "mask"
    stated = layout.box_format is not None and not for_masks
    tracked = (width == 7) & (rows.last % 1 == 0) & (rows.last >= 1) if width.max(initial=0) > 6 else width == 7
    if keypoint_values is None and not stated and not tracked.all() and could_be_poses(rows):
        raise InputError(
            f"its rows of {width[0]} values could be boxes with keypoints, or polygons. For polygons, score the run's "
            "predictions.json.",
            Remedy("geometry", "box", "for keypoints")
            if for_masks
            else Remedy("box_format", "cxcywhn", "for keypoints, with the confidence last"),
            where=origin.name,
        )
    is_wide = (width > 6) & ~tracked
    is_polygon = is_wide & (not stated and not keypoint_values)
    unscored = (width == 5) | (is_polygon & (width % 2 == 1)) | (is_wide & (width == 5 + (keypoint_values or 0)))
    origin.refuse(unscored, lambda row: f"the row has no confidence, so it cannot be ranked. {_SAVE_CONFIDENCES}")
    misfit = (width < 5) | (is_wide & bool(keypoint_values) & (width != 6 + (keypoint_values or 0)))
    origin.refuse(
        misfit,
        lambda row: f"a row is class, four box values and confidence, but this has {counted(width[row], 'value')}.",
    )
    return is_polygon, np.where(tracked, rows.head[:, 5], rows.last) if tracked.any() else rows.last


def _has_score_second(rows: Rows) -> bool:
    return bool(
        rows.head[:, 1].max() <= 1 < np.median(rows.last)
        and (rows.width == 6).all()
        and (rows.last.min() > 1 or are_pixels(rows.head[:, 2:5]))
    )


def detections(
    name: str, files: dict[str, str], layout: RunLayout, keypoint_values: int | None, class_list: Catalog | None
) -> Detections:
    """`files` maps each path to the image that it names."""
    box_format, score_column = layout.box_format or "cxcywhn", layout.score_column
    kind = wanted_kind(layout.geometry)
    rows, origin = read_rows(
        name,
        list(files),
        read_bytes,
        bool(layout.box_format or score_column),
        format_option=PREDICTION_FORMAT,
        whole=kind != "box",
    )
    is_polygon, scores = _shapes(rows, origin, layout, keypoint_values)
    written = None
    if kind == "mask":
        require_polygons(rows, is_polygon, origin, layout.box_format)
        written = Written(kind, {"segmentation": number_column(rows, 1, 1)}, origin, False, is_normalised(box_format))
    if score_column == "first":
        origin.refuse(rows.width != 6, "with the score first, a row has six values.")
        scores = rows.head[:, 1]
    elif (
        score_column is None
        and box_format.endswith("n")
        and _are_track_ids(scores)
        and not are_pixels(rows.head[:, 1:5])
    ):
        raise InputError(
            f"the last column holds whole numbers like a tracker's ids, not confidences. {_SAVE_CONFIDENCES}",
            Remedy("score_column", "last", "if they are scores"),
            where=name,
        )
    elif score_column is None and len(scores) and _has_score_second(rows):
        raise InputError(
            "the second column looks like the score, not the last.", Remedy("score_column", "first"), where=name
        )
    notes = []
    if is_polygon.any() and written is None:
        notes.append(
            f"Scored {counted(int(is_polygon.sum()), 'predicted polygon')} by the enclosing box, not by the outline."
        )
    boxes = centred_boxes(rows, is_polygon, 2 if score_column == "first" else 1)
    if layout.box_format is None and not is_polygon.any():
        refuse_pixels(boxes, origin)
    images, classes = Ids(rows.file, list(files.values())), Ids(class_numbers(rows, origin))
    facts = RunFacts(
        format_stated=score_column is not None,
        class_list=class_list,
        unscored_shapes=held_shapes(is_polygon),
        notes=tuple(notes),
    )
    return detections_from(origin, DetectionColumns(images, classes, boxes, scores, box_format, written=written), facts)
