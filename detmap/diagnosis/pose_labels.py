"""What pose labels show by themselves. OKS divides by an object's size, so a misread box or area moves every figure."""

from collections.abc import Iterator

import numpy as np

from detmap.base.errors import counted
from detmap.base.messages import Message
from detmap.data.box_formats import LAYOUTS, as_written, corners_of, read_if_sound
from detmap.data.ground_truth import GroundTruth
from detmap.data.origin import Origin
from detmap.diagnosis.conventions import AS_GIVEN, Suspicion
from detmap.geometry.keypoints import labelled_extents, unflagged_at_origin
from detmap.kernels.flags import CROWD, UNLABELLED
from detmap.protocols.rules import Protocol

_SAMPLE, _FEWEST = 256, 8
_SOME = 0.2  # of the objects
_SLACK = 0.1  # of a box's size, by which its points may lie outside it
_LEAST_FILL, _MOST_FILL = 0.005, 1.5  # an area, as a share of its box


def _off_centre(boxes: np.ndarray, extents: np.ndarray) -> float:
    gaps = extents[:, :2] - boxes[:, :2] + (extents[:, 2:] - boxes[:, 2:]) / 2
    shares = (np.abs(gaps) / np.maximum(boxes[:, 2:], 1e-9)).mean(axis=1)
    return float(np.sort(shares)[len(shares) // 2])


def _hold_their_points(boxes: np.ndarray, extents: np.ndarray) -> bool:
    outside = (corners_of(extents) - corners_of(boxes)) * [-1, -1, 1, 1]
    return bool((outside <= _SLACK * np.tile(boxes[:, 2:], 2)).all(axis=1).mean() >= 0.8)


def _other_layout(
    truth: GroundTruth, rows: np.ndarray, extents: np.ndarray, origin: Origin, uses_boxes: bool
) -> Suspicion | None:
    """One in which the boxes hold their points, and are far better centred on them."""
    has_box = truth.objects.boxes[rows].any(axis=1)
    rows, extents = rows[has_box], extents[has_box]
    if len(rows) < 2 or (given := _off_centre(boxes := truth.objects.boxes[rows], extents)) < 0.05:
        return None
    scale = np.tile(truth.image_sizes[truth.objects.image[rows]], 2) if truth.from_fractions else 1
    numbers = as_written(boxes / scale, truth.box_format)
    # Loose boxes hold their points off centre. Of misread ones, only corners that were taken for sizes still hold them.
    layouts = ["xyxy"] if _hold_their_points(boxes, extents) else LAYOUTS
    readings = {
        layout + ("n" if truth.from_fractions else ""): other * scale
        for layout in layouts
        if (other := read_if_sound(numbers, layout)) is not None and _hold_their_points(other * scale, extents)
    }
    fits = {name: _off_centre(other, extents) for name, other in readings.items()}
    if not fits or fits[best := min(fits, key=fits.__getitem__)] > given / 2:
        return None
    is_area_of_misread_box = truth.objects.areas[rows] > _MOST_FILL * readings[best][:, 2:].prod(axis=1)
    if not uses_boxes and is_area_of_misread_box.mean() <= _SOME:
        return None
    cause = (
        f"read as {truth.box_format}, its boxes do not fit their keypoints, but as {best} they do. OKS measures "
        "distances against an object's size."
    )
    return Suspicion(Message(cause, (*origin.stating(best), AS_GIVEN), truth.name), len(rows) >= _FEWEST)


def _misfit_areas(truth: GroundTruth, rows: np.ndarray, extents: np.ndarray) -> Suspicion | None:
    """Placeholders, fractions of the image, and areas that were worked out from two corners."""
    areas, box_areas = truth.objects.areas[rows], truth.objects.boxes[rows, 2:].prod(axis=1)
    spread = np.maximum(box_areas, extents[:, 2:].prod(axis=1))
    is_small = (areas < _LEAST_FILL * spread) | ((areas <= 1) & (spread > 10))
    is_wrong = is_small | ((areas > _MOST_FILL * spread) & (box_areas > 10))
    if is_wrong.sum() <= _SOME * len(rows):
        return None
    first = int(is_wrong.argmax())
    cause = (
        f"{is_wrong.sum()} of {counted(len(rows), 'sampled object')} have an area that cannot be theirs, such as "
        f"{areas[first]:.4g} for one that spans {spread[first]:,.0f} square pixels. OKS measures distances against "
        'it. Give "area" and "bbox" in pixels, or leave "area" out.'
    )
    return Suspicion(Message(cause, (AS_GIVEN,), truth.name), len(rows) >= _FEWEST)


def _unflagged_points(truth: GroundTruth, protocol: Protocol) -> Suspicion | None:
    if not (count := unflagged_at_origin(truth)):
        return None
    cause = (
        f"a keypoint is at (0, 0) or beyond in {counted(count, 'object')}, and nothing says whether it is labelled. "
        "Give each point a third value: 0 if it is not labelled, and else 1."
    )
    counts_them = truth.kind == "yolo" and protocol.unlabelled_poses == "missed"  # as Ultralytics does
    return Suspicion(Message(cause, () if counts_them else (AS_GIVEN,), truth.name), not counts_them)


def pose_suspicions(truth: GroundTruth, protocol: Protocol, origin: Origin) -> Iterator[Suspicion | None]:
    objects = truth.objects
    rows = np.flatnonzero(objects.flags & (CROWD | UNLABELLED) == 0)
    if objects.shapes is None or not len(rows):
        return
    if doubt := _unflagged_points(truth, protocol):
        yield doubt
        return
    # An object without points is matched by its box.
    uses_boxes = protocol.pose_scale == "box" or truth.lacks_area.any() or len(rows) < len(truth)
    rows = rows[:: len(rows) // _SAMPLE + 1]
    extents = labelled_extents(objects.shapes.take(rows))
    rows, extents = rows[has_points := extents[:, 2] >= 0], extents[has_points]
    yield _other_layout(truth, rows, extents, origin, uses_boxes) or _misfit_areas(truth, rows, extents)
