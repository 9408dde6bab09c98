"""Where an image's entry holds each kind of shape beside its boxes, and how that is read."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from detmap.data.given_points import corner_columns, pose_columns
from detmap.data.origin import Origin
from detmap.data.shapes import WrittenColumn
from detmap.formats.segment_maps import SegmentMaps
from detmap.geometry.angles import UNITS

ImageShapes = Mapping[str, WrittenColumn]  # one image's, by their keys in COCO's records


class Spot(NamedTuple):
    """The image that is being read."""

    origin: Origin
    where: str
    first: int  # its first row in the origin
    size: tuple[int, int] | None  # height and width
    is_truth: bool
    angles: str | None  # of five-number boxes
    threads: int | None


class ShapeReader(NamedTuple):
    key: str
    read: Callable[[Any, Mapping[str, Any], Spot], ImageShapes]  # from the value, and its whole entry
    is_sound: Callable[[Any], bool]  # once read, only its size can be wrong
    noun: str = "mask"


def _masks(masks: Any, entry: Mapping[str, Any], spot: Spot) -> ImageShapes:
    from detmap.data.given_masks import mask_column

    if isinstance(masks, SegmentMaps):
        masks = masks.dense(spot.size, spot.where)
    return {"segmentation": mask_column(masks, spot.origin, spot.where, spot.is_truth, spot.first, spot.threads)}


def _poses(poses: Any, entry: Mapping[str, Any], spot: Spot) -> ImageShapes:
    return pose_columns(poses, spot.where, spot.is_truth, entry.get("num_keypoints"))


def _corners(boxes: Any, entry: Mapping[str, Any], spot: Spot) -> ImageShapes:
    unit = UNITS[spot.angles] if spot.angles else None
    return corner_columns(boxes, spot.where, unit, "truth_angles" if spot.is_truth else "angles")


READERS = {
    "mask": ShapeReader("masks", _masks, lambda masks: getattr(masks, "ndim", 1) > 1),
    "keypoints": ShapeReader("keypoints", _poses, lambda poses: False, "pose"),
    "rotated": ShapeReader("corners", _corners, lambda boxes: False, "box"),
}
