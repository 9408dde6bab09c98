"""One image's shapes from other libraries' objects, known by their attributes so that none is imported."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from detmap.base.errors import InputError, shown
from detmap.data.box_formats import checked_format
from detmap.data.given_points import TORCHVISION_ROTATED, stated_format
from detmap.formats.segment_maps import SegmentMaps

PIXEL_CORNERS, ANY_FORMAT = "xyxy", "any"
_HUGGING_FACE_KEYS = {"class_labels": "labels", "mask_labels": "masks"}  # of its image processors' targets


def _segments(item: Mapping[str, Any], where: str) -> dict[str, Any]:
    try:
        ids, labels, scores = ([entry[key] for entry in item["segments_info"]] for key in ("id", "label_id", "score"))
    except (KeyError, TypeError):
        raise InputError(f"{where}: each entry of segments_info needs an id, a label_id and a score.") from None
    return {"masks": SegmentMaps(item["segmentation"], ids), "labels": labels, "scores": scores}


def _supervision_poses(item: Any) -> dict[str, Any]:
    """A point is labelled if it is visible, or else if it has any confidence."""
    marks = item.keypoint_confidence if item.visible is None else item.visible
    return {
        "keypoints": item.xy if marks is None or not len(item.xy) else np.dstack([item.xy, marks]),
        "scores": item.detection_confidence,
        "labels": item.class_id,
    }


def is_ultralytics_result(item: object) -> bool:
    return hasattr(item, "orig_shape") and hasattr(item, "boxes")


def as_image_dict(item: Any, where: str) -> tuple[Mapping[str, Any], str | None]:
    """The item under torchmetrics' keys, and its box format where the object fixes that."""
    if isinstance(item, Mapping):
        if "image_id" in item and item.keys() <= {"image_id", "width", "height", "orig_size", "size", "file_name"}:
            return {**item, "boxes": ()}, ANY_FORMAT  # torchvision's target for an image without objects
        if "segments_info" in item and "segmentation" in item:
            return {**item, **_segments(item, where)}, ANY_FORMAT
        renamed = {**{key: item[theirs] for theirs, key in _HUGGING_FACE_KEYS.items() if theirs in item}, **item}
        if (stated := stated_format(item.get("boxes"))) in TORCHVISION_ROTATED:
            return {"corners": renamed.pop("boxes"), **renamed}, ANY_FORMAT
        return renamed, stated and checked_format(stated.lower())
    if is_ultralytics_result(item):
        if (boxes := getattr(item, "obb", None) if item.boxes is None else item.boxes) is None:
            raise InputError(f"{where} has no boxes. detmap scores objects, not whole images.")
        return {
            **({"corners": boxes.xyxyxyxy} if item.boxes is None else {"boxes": boxes.xyxy}),
            "masks": getattr(item, "masks", None),
            "keypoints": getattr(item, "keypoints", None),
            "scores": boxes.conf,
            "labels": boxes.cls,
            "height": item.orig_shape[0],
            "width": item.orig_shape[1],
            "names": item.names,
            "file_name": getattr(item, "path", None),
        }, PIXEL_CORNERS
    if hasattr(item, "xyxy") and hasattr(item, "class_id"):  # supervision's Detections
        return {
            "boxes": item.xyxy,
            "masks": getattr(item, "mask", None),
            "corners": getattr(item, "data", {}).get("xyxyxyxy"),
            "scores": item.confidence,
            "labels": item.class_id,
        }, PIXEL_CORNERS
    if hasattr(item, "xy") and hasattr(item, "detection_confidence"):  # supervision's KeyPoints
        return _supervision_poses(item), ANY_FORMAT
    raise InputError(
        f"{where} must be a dict with boxes and labels, Ultralytics Results or supervision Detections, not "
        f"{shown(item)}."
    )
