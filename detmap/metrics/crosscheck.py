"""Run pycocotools on the same shapes, so that a sceptic can compare."""

import contextlib
import io
from importlib.metadata import version
from typing import Any

import numpy as np

from detmap.base.errors import InputError
from detmap.base.extras import require
from detmap.base.messages import Remedy
from detmap.data.scene import Found, Objects, Scene
from detmap.geometry import geometry_named
from detmap.geometry.interface import Geometry
from detmap.kernels.flags import CROWD, DIFFICULT
from detmap.matching.matches import Matches
from detmap.protocols.catalogue import COCO

_IOU_TYPES = ("bbox", "segm", "keypoints")  # all that pycocotools scores


def _dataset(scene: Scene, geometry: Geometry, table: Found | Objects, **fields: np.ndarray) -> Any:
    columns = {"image_id": table.image, "category_id": table.label, "bbox": table.boxes, **fields}
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    sizes = scene.truth.image_sizes.tolist()
    dataset = require("pycocotools.coco", "check").COCO()
    dataset.dataset = {
        "images": [
            {"id": image, "width": sizes[image][0], "height": sizes[image][1]} for image in scene.scored_images.tolist()
        ],
        "categories": [{"id": label} for label in scene.scored_classes.tolist()],
        "annotations": [
            dict(zip(columns, row, strict=True), id=at + 1, **geometry.record_fields(table, at))
            for at, row in enumerate(rows)
        ],
    }
    dataset.createIndex()
    return dataset


def against_pycocotools(matches: Matches, precision: np.ndarray, recall: np.ndarray) -> dict[str, Any]:
    """The largest difference over all precisions and recalls, and pycocotools' own mAP."""
    scene, protocol = matches.scene, matches.protocol
    objects, found, geometry = scene.objects, scene.found, geometry_named(protocol.geometry)
    if geometry.iou_type not in _IOU_TYPES:
        raise InputError(
            f"The check compares with pycocotools, which has no {geometry.name} geometry, so there is no reference. "
            "Leave the check out."
        )
    if protocol.name != COCO.name:
        raise InputError(
            f"The check compares with pycocotools, which has no {protocol.name} protocol.", Remedy("protocol", "coco")
        )
    found_areas = found.boxes[:, 2] * found.boxes[:, 3] if found.areas is None else found.areas
    with contextlib.redirect_stdout(io.StringIO()):
        areas = np.where(objects.flags & DIFFICULT, -1.0, objects.areas)  # outside every range, so ignored
        truth = _dataset(scene, geometry, objects, area=areas, iscrowd=objects.flags & CROWD)
        results = _dataset(scene, geometry, found, area=found_areas, score=found.scores)
        reference = require("pycocotools.cocoeval", "check").COCOeval(truth, results, geometry.iou_type)
        sizes = protocol.sizes[:1] if scene.truth.normalised else protocol.sizes
        reference.params.iouThrs, reference.params.maxDets = np.array(protocol.thresholds), list(protocol.caps)
        reference.params.areaRng = [list(size[1:]) for size in sizes]
        reference.params.kpt_oks_sigmas = np.array(protocol.sigmas or ())
        reference.evaluate()
        reference.accumulate()
    gaps = (
        np.abs(np.nan_to_num(ours[..., : len(sizes), :], nan=-1.0) - reference.eval[key]).max(initial=0)
        for key, ours in (("precision", precision), ("recall", recall))
    )
    theirs = reference.eval["precision"][..., 0, -1]
    return {
        "pycocotools": version("pycocotools"),
        "map": float(theirs[theirs > -1].mean()) if (theirs > -1).any() else np.nan,
        "largest_difference": float(max(gaps)),
    }
