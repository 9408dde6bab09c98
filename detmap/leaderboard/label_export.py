"""Ground truth of any format as COCO JSON, so that a competition carries its labels in one file and needs no images."""

import math
from typing import Any

from detmap.base.hints import Id
from detmap.data.ground_truth import GroundTruth
from detmap.formats.coco.dataset import LVIS_LISTS
from detmap.geometry import geometry_named
from detmap.kernels.flags import CROWD, IGNORE
from detmap.protocols.rules import Protocol

Records = list[dict[str, Any]]


def _class_ids(truth: GroundTruth) -> list[Id]:
    """Names become numbers, since a name may hold a space and a Kaggle cell cannot."""
    ids = list(truth.classes.ids)
    return ids if all(isinstance(label, int) for label in ids) else list(range(1, len(ids) + 1))


def public_listing(truth: GroundTruth) -> dict[str, Records]:
    """The images, classes and skeleton, with nothing that comes from the labels."""
    images: Records = []
    for image, name, size in zip(truth.images.ids, truth.images.names, truth.image_sizes.tolist(), strict=True):
        images.append({"id": image} if name is None else {"id": image, "file_name": name})
        if not math.isnan(size[0]):
            width, height = (int(side) if side.is_integer() else side for side in size)
            images[-1] |= {"width": width, "height": height}
    shared = geometry_named(truth.shaped_for or "box").category_fields(truth)
    categories = [{"id": label, "name": truth.classes.name(at), **shared} for at, label in enumerate(_class_ids(truth))]
    return {"images": images, "categories": categories}


def _annotations(truth: GroundTruth, protocol: Protocol) -> Records:
    class_ids, records, geometry = _class_ids(truth), Records(), geometry_named(protocol.geometry)
    objects = truth.objects
    columns = objects.image, objects.label, objects.boxes, objects.flags
    for row, (image, label, box, flags) in enumerate(zip(*(column.tolist() for column in columns), strict=True)):
        record = {"id": row + 1, "image_id": truth.images.ids[image], "category_id": class_ids[label], "bbox": box}
        record |= {"area": geometry.stated_area(objects, row), "iscrowd": int(bool(flags & CROWD))}
        record |= geometry.record_fields(objects, row)
        if flags & IGNORE:
            record["ignore"] = 1
        # COCO has no mark for a difficult object, so it gets the one that this protocol scores alike.
        if flags & protocol.difficult_flags and protocol.difficult == "ignored":
            record["area"] = 2 * max(largest for _, _, largest in protocol.sizes)
        elif flags & protocol.difficult_flags:
            record["iscrowd"] = 1
        records.append(record)
    return records


def exported_labels(truth: GroundTruth, protocol: Protocol) -> dict[str, Records]:
    """Boxes are xywh, and stay fractions where the ground truth's are."""
    dataset, class_ids = public_listing(truth), _class_ids(truth)
    for record, index in zip(dataset["images"], truth.crowd_indexes.tolist(), strict=True):
        if not math.isnan(index):
            record["crowdIndex"] = index
    if truth.has_verified_labels:
        for record in dataset["images"]:
            record |= {key: [] for key in LVIS_LISTS}
        keys = {verdict: key for key, verdict in LVIS_LISTS.items()}
        for image, label, verdict in zip(*(column.tolist() for column in truth.image_labels), strict=True):
            dataset["images"][image][keys[verdict]].append(class_ids[label])
    for record, frequency in zip(dataset["categories"], truth.frequencies or (), strict=False):
        record["frequency"] = frequency
    return dataset | {"annotations": _annotations(truth, protocol)}
