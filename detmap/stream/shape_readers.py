"""Where an image's entry holds each kind of shape beside its boxes, and how that is read."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from detmap.data.origin import Origin
from detmap.data.shapes import WrittenColumn
from detmap.formats.segment_maps import SegmentMaps

ImageShapes = Mapping[str, WrittenColumn]  # one image's, by their keys in COCO's records


class Spot(NamedTuple):
    """The image that is being read."""

    origin: Origin
    where: str
    first: int  # its first row in the origin
    size: tuple[int, int] | None  # height and width


class ShapeReader(NamedTuple):
    key: str
    read: Callable[[Any, Spot], ImageShapes]
    is_sound: Callable[[Any], bool]  # once read, only its size can be wrong


def _masks(masks: Any, spot: Spot) -> ImageShapes:
    from detmap.data.given_masks import mask_column

    if isinstance(masks, SegmentMaps):
        masks = masks.dense(spot.size, spot.where)
    return {"segmentation": mask_column(masks, spot.origin, spot.where, spot.first)}


READERS = {"mask": ShapeReader("masks", _masks, lambda masks: getattr(masks, "ndim", 1) > 1)}
