"""Folders that YOLO writes with `save_txt`."""

import numpy as np

from detmap.base.errors import InputError, counted
from detmap.base.messages import Remedy
from detmap.data.box_formats import is_normalised
from detmap.data.detections import NO_SCORES, DetectionColumns, Detections, RunFacts, detections_from
from detmap.data.ground_truth import GroundTruth
from detmap.data.ids import Catalog, Ids
from detmap.data.origin import Origin
from detmap.data.shapes import Written
from detmap.formats.layouts import RunLayout, wanted_kind
from detmap.formats.yolo.arrangement import SCORE_AFTER_BOX
from detmap.formats.yolo.outlines import (
    CORNERS_WIDTH,
    held_shapes,
    number_column,
    outline_columns,
    require_corners,
    require_polygons,
)
from detmap.formats.yolo.pose_rows import BOX_WIDTH, predicted_columns, refuse_bare_boxes
from detmap.formats.yolo.rows import (
    Rows,
    are_pixels,
    centred_boxes,
    class_numbers,
    could_be_poses,
    refuse_pixels,
)
from detmap.formats.yolo.run_rows import read_run

_SAVE_CONFIDENCES = "Save them with save_txt=True save_conf=True (YOLOv5: --save-txt --save-conf), and conf=0.001."
_UNSCORED = f"the row has no confidence, so it cannot be ranked. {_SAVE_CONFIDENCES}"


def are_track_ids(values: np.ndarray) -> bool:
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
    origin.refuse(unscored, _UNSCORED, NO_SCORES)
    misfit = (width < 5) | (is_wide & bool(keypoint_values) & (width != 6 + (keypoint_values or 0)))
    origin.refuse(
        misfit,
        lambda row: f"a row is class, four box values and confidence, but this has {counted(width[row], 'value')}.",
    )
    return is_polygon, np.where(tracked, rows.head[:, 5], rows.last) if tracked.any() else rows.last


def _point_values(rows: Rows, origin: Origin, truth: GroundTruth) -> int:
    """How many values each keypoint has. Rows must be as wide as YOLO labels say, or else as a skeleton allows."""
    refuse_bare_boxes(rows, origin)
    counts, points = rows.width - BOX_WIDTH - 1, truth.skeleton.points
    usual = int(np.bincount(counts.clip(0), minlength=1).argmax())
    if truth.keypoint_values:
        expected = truth.keypoint_values
    elif points:
        expected = 2 * points if usual in (2 * points - 1, 2 * points) and points > 1 else 3 * points
    else:
        expected = -(-usual // 3) * 3
    origin.refuse(counts == expected - 1, _UNSCORED, NO_SCORES)
    origin.refuse(
        counts != expected,
        lambda row: (
            f"a row is a class, a box, {expected} keypoint values and a confidence: {expected + BOX_WIDTH + 1} "
            f"values. This row has {rows.width[row]}. Give every point of the ground truth's skeleton."
        ),
    )
    if points:
        return expected // points
    return 3 if expected % 3 == 0 else 2


def _written(
    rows: Rows, origin: Origin, layout: RunLayout, truth: GroundTruth
) -> tuple[Written | None, np.ndarray, np.ndarray]:
    """The shapes that were asked for, which rows are polygons, and each row's score."""
    kind, box_format = wanted_kind(layout.geometry), layout.box_format or "cxcywhn"
    is_polygon, scores = np.full(len(rows.width), kind == "rotated"), rows.last
    if kind == "keypoints":
        columns = predicted_columns(rows, origin, _point_values(rows, origin, truth), box_format)
        return Written(kind, columns, origin, True, is_normalised(box_format)), is_polygon, scores
    if kind == "rotated":
        origin.refuse(rows.width == CORNERS_WIDTH, _UNSCORED, NO_SCORES)
        require_corners(rows, origin, layout.box_format, is_scored=True)
    else:
        is_polygon, scores = _shapes(rows, origin, layout, truth.keypoint_values)
        if kind == "box":
            return None, is_polygon, scores
        has_two_points = rows.width == BOX_WIDTH + 1  # a few are outlines that enclose nothing; more are boxes
        are_strays = 10 * np.count_nonzero(has_two_points) <= len(has_two_points)
        require_polygons(rows, is_polygon | (has_two_points & are_strays), origin, layout.box_format)
    columns = outline_columns(kind, number_column(rows, 1, 1))
    return Written(kind, columns, origin, False, is_normalised(box_format)), is_polygon, scores


def _has_score_second(rows: Rows) -> bool:
    return bool(
        rows.head[:, 1].max() <= 1 < np.median(rows.last)
        and (rows.width == 6).all()
        and (rows.last.min() > 1 or are_pixels(rows.head[:, 2:5]))
    )


def detections(
    name: str, files: dict[str, str], layout: RunLayout, truth: GroundTruth, class_list: Catalog | None
) -> Detections:
    """`files` maps each path to the image that it names."""
    box_format, score_column = layout.box_format or "cxcywhn", layout.score_column
    rows, origin, arrangement = read_run(name, list(files), layout, truth)
    has_score_second = score_column == "first" and arrangement.score_place is None
    written, is_polygon, scores = _written(rows, origin, layout, truth)
    if has_score_second:
        scores = rows.head[:, 1]
    elif (
        score_column is None
        and box_format.endswith("n")
        and not layout.no_scores
        and are_track_ids(scores)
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
    if arrangement.score_place == SCORE_AFTER_BOX:
        notes.append("Each predicted row has its confidence straight after its box, and was read so.")
    if arrangement.box_layout is not None:
        notes.append("Each predicted row has a box before its polygon, and was read so.")
    elif is_polygon.any() and written is None:
        notes.append(
            f"Scored {counted(int(is_polygon.sum()), 'predicted polygon')} by the enclosing box, not by the outline."
        )
    boxes = centred_boxes(rows, is_polygon, 2 if has_score_second else 1)
    if layout.box_format is None and not is_polygon.any():
        refuse_pixels(boxes, origin)
    images, classes = Ids(rows.file, list(files.values())), Ids(class_numbers(rows, origin))
    facts = RunFacts(
        format_stated=score_column is not None,
        class_list=class_list,
        unscored_shapes=held_shapes(rows, is_polygon, bool((rows.width > 7).any())),
        notes=tuple(notes),
    )
    return detections_from(origin, DetectionColumns(images, classes, boxes, scores, box_format, written=written), facts)
