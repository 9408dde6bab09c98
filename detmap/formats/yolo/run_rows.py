"""Read a run's rows into one order: the class, the box or polygon, any keypoints, and the score."""

from functools import partial

import numpy as np

from detmap.base.errors import InputError
from detmap.base.messages import Remedy
from detmap.data.ground_truth import GroundTruth
from detmap.data.origin import PREDICTION_FORMAT
from detmap.formats.files import read_bytes
from detmap.formats.layouts import RunLayout, wanted_kind
from detmap.formats.yolo.arrangement import (
    SCORE_FIRST,
    Arrangement,
    boxed_polygons,
    own_corners,
    pose_score_place,
    score_votes,
)
from detmap.formats.yolo.pose_rows import BOX_WIDTH
from detmap.formats.yolo.rows import Mending, RowOrigin, Rows, could_be_poses, read_rows

_SURE_VOTES = 20


def _lack_scores(truth: GroundTruth, kind: str, rows: Rows) -> np.ndarray:
    """Which rows end with their shape."""
    further, points = rows.width - BOX_WIDTH, truth.skeleton.points
    if truth.keypoint_values:
        return np.isin(further, (0, truth.keypoint_values))
    if kind == "keypoints":
        return np.isin(further, (0, 2 * points, 3 * points)) if points else further % 3 == 0
    is_tracked = (rows.width == 7) & (rows.last % 1 == 0) & (rows.last >= 1) & (kind == "box")
    return (further >= 0) & (further % 2 == 0) & ~is_tracked


def _are_poses(truth: GroundTruth, layout: RunLayout, rows: Rows) -> bool:
    kind = wanted_kind(layout.geometry)
    if kind == "box" and not truth.keypoint_values:
        return layout.box_format is not None or (truth.keypoint_values is None and could_be_poses(rows))
    return kind in ("box", "keypoints")


def _end_in_track_ids(truth: GroundTruth, layout: RunLayout, rows: Rows, before_last: np.ndarray) -> np.ndarray:
    """Rows of polygons or poses that are one value too wide, if all of those end in a confidence and an id."""
    further, points = rows.width - BOX_WIDTH - 2, truth.skeleton.points
    if not _are_poses(truth, layout, rows):
        too_wide = (further > 0) & (further % 2 == 0)
        is_sure = (further > 2) & (before_last != rows.head[:, 1])  # unscored corners can end in y = 1 too
    elif truth.keypoint_values:
        too_wide = is_sure = further == truth.keypoint_values
    elif points:
        too_wide = is_sure = (further == 3 * points) | ((further == 2 * points) & (points > 2))
    else:
        too_wide = (further > 0) & (further % 3 == 0) & (np.ptp(further) <= 1)
        is_sure = too_wide & (wanted_kind(layout.geometry) == "keypoints")
    ids, scores = rows.last[too_wide], before_last[too_wide]
    are_ids = ((ids >= 1) & (ids == np.floor(ids)) & (scores > 0) & (scores <= 1)).all()
    return too_wide & are_ids & (ids.max(initial=0) > 1 or is_sure[too_wide].all())


def _pose_arrangement(truth: GroundTruth, layout: RunLayout, rows: Rows) -> Arrangement:
    count, points = int(rows.width.max()) - BOX_WIDTH - 1, truth.skeleton.points
    strides = [values for values in (3, 2) if count % values == 0]
    if points and count in (2 * points, 3 * points):
        strides = [count // points]
    elif not _are_poses(truth, layout, rows):  # two values for each point could be a polygon
        strides = [3] if count % 3 == 0 and count >= 9 else []
    if not strides or (rows.width != rows.width[0]).any():
        return Arrangement()
    return Arrangement(pose_score_place(rows.sample, strides, layout.box_format or "cxcywhn"))


def _arrangement(name: str, truth: GroundTruth, layout: RunLayout, rows: Rows) -> Arrangement:
    """As the rows show it, or else as the caller says. A score that comes first has to be stated."""
    are_poses, is_sure = _are_poses(truth, layout, rows), True
    if are_poses or not (shown := boxed_polygons(rows.sample, is_scored=True)):
        may_be_poses = are_poses or (wanted_kind(layout.geometry) == "box" and truth.keypoint_values is None)
        shown = _pose_arrangement(truth, layout, rows) if may_be_poses else Arrangement()
    if not are_poses and shown == Arrangement():
        first, last, asked = score_votes(rows.sample)
        if first > 4 * last and first >= max(min(3, asked), asked / 10):
            shown, is_sure = Arrangement(SCORE_FIRST), first >= _SURE_VOTES
        elif layout.score_column == "first" and last > 4 * first and last >= _SURE_VOTES:
            cause = "the last column looks like the score, not the second."
            raise InputError(cause, Remedy("score_column", "last"), where=name)
    if layout.score_column == "first":
        return shown._replace(score_place=shown.score_place or SCORE_FIRST)
    if shown.score_place != SCORE_FIRST:
        return shown
    if layout.score_column == "last" and not is_sure:
        return Arrangement()
    raise InputError(
        "the second column looks like the score, not the last.",
        Remedy("score_column", "first"),
        *([] if is_sure else [Remedy("score_column", "last", "if the rows do end in it")]),
        where=name,
    )


def read_run(name: str, paths: list[str], layout: RunLayout, truth: GroundTruth) -> tuple[Rows, RowOrigin, Arrangement]:
    """Only rows in another order are read twice. Those of a box alone stay as they are."""
    kind = wanted_kind(layout.geometry)
    mending = Mending(
        ends_in_id=partial(_end_in_track_ids, truth, layout),
        lacks_score=partial(_lack_scores, truth, kind) if layout.no_scores else None,
    )
    is_stated = bool(layout.box_format or layout.score_column)
    read = partial(read_rows, name, paths, read_bytes, is_stated, None, PREDICTION_FORMAT, kind != "box")
    rows, origin = read(mending)
    if layout.score_column == "first":
        origin.refuse(rows.width == 7, "with the score first, the row of a box has six values.")
    arrangement = _arrangement(name, truth, layout, rows) if rows.sample else Arrangement()
    if arrangement.score_place is not None:
        rows, origin = read(mending._replace(rearranged=arrangement.in_usual_order))
    if arrangement.box_layout is not None:
        polygons, origin = read(mending._replace(rearranged=arrangement.as_polygons))
        corners = own_corners(rows, polygons, arrangement.box_layout) if kind == "box" else polygons.extent
        rows = polygons._replace(extent=corners)
    return rows, origin, arrangement
