"""CVAT's skeletons, as the keypoints of objects."""

from xml.etree.ElementTree import Element

from detmap.base.errors import InputError, shown
from detmap.formats.cvat_masks import listed_numbers
from detmap.formats.named_boxes import as_flag


def point_names(root: Element) -> dict[str, list[str]]:
    """By skeleton, in the order of the task's labels. A shape may list its points in another."""
    names: dict[str, dict[str, None]] = {}
    for label in root.iterfind("meta//labels/label[parent]"):
        names.setdefault(label.findtext("parent", "").strip(), {})[label.findtext("name", "").strip()] = None
    return {parent: list(own) for parent, own in names.items() if parent}


def keypoints(shape: Element, names: list[str], where: str) -> list[list[float]]:
    """Each point's x, y and v, as COCO has them."""
    points = {name: [0.0, 0.0, 0.0] for name in names}
    for point in shape.iterfind("points"):
        name, place = point.get("label", "").strip(), listed_numbers(point, "points", where).tolist()
        if name not in points or len(place) != 2:
            raise InputError(f"its point {shown(name)} needs one x,y and a label under <meta>.", where=where)
        if not as_flag(point.get("outside"), where, "outside"):
            points[name] = [*place, 1.0 if as_flag(point.get("occluded"), where, "occluded") else 2.0]
    return list(points.values())
