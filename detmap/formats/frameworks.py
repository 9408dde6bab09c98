"""One image's boxes from other libraries' objects, known by their attributes so that none is imported."""

from collections.abc import Mapping
from typing import Any

from detmap.base.errors import InputError, shown
from detmap.data.box_formats import checked_format

PIXEL_CORNERS, ANY_FORMAT = "xyxy", "any"


def as_image_dict(item: Any, where: str) -> tuple[Mapping[str, Any], str | None]:
    """The item under torchmetrics' keys, and its box format where the object fixes that."""
    if isinstance(item, Mapping):
        if "image_id" in item and item.keys() <= {"image_id", "width", "height", "orig_size", "size"}:
            return {**item, "boxes": ()}, ANY_FORMAT  # torchvision's target for an image without objects
        # Hugging Face's image processors call the targets' classes `class_labels`.
        renamed = {**item, "labels": item["class_labels"]} if "class_labels" in item and "labels" not in item else item
        stated = getattr(getattr(item.get("boxes"), "format", None), "name", None)  # torchvision's BoundingBoxes
        return renamed, stated and checked_format(stated.lower())
    if hasattr(item, "orig_shape") and hasattr(item, "boxes"):  # Ultralytics' Results
        if (boxes := item.boxes) is None:
            raise InputError(f"{where} has no boxes. detmap scores upright boxes, not rotated ones or whole images.")
        return {
            "boxes": boxes.xyxy,
            "scores": boxes.conf,
            "labels": boxes.cls,
            "height": item.orig_shape[0],
            "width": item.orig_shape[1],
            "names": item.names,
        }, PIXEL_CORNERS
    if hasattr(item, "xyxy") and hasattr(item, "class_id"):  # supervision's Detections
        return {"boxes": item.xyxy, "scores": item.confidence, "labels": item.class_id}, PIXEL_CORNERS
    raise InputError(
        f"{where} must be a dict with boxes and labels, Ultralytics Results or supervision Detections, not "
        f"{shown(item)}."
    )
