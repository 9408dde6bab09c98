"""Run pycocotools on the same boxes, so that a sceptic can compare."""

import contextlib
import io
from importlib.metadata import version
from typing import Any

import numpy as np

from detmap.base.errors import InputError
from detmap.base.extras import require
from detmap.base.messages import Remedy
from detmap.data.scene import Found, Objects, Scene
from detmap.kernels.flags import CROWD, DIFFICULT
from detmap.matching.matches import Matches
from detmap.protocols.catalogue import COCO


def _dataset(scene: Scene, table: Found | Objects, **fields: np.ndarray) -> Any:
    columns = {"image_id": table.image, "category_id": table.label, "bbox": table.boxes, **fields}
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    dataset = require("pycocotools.coco", "check").COCO()
    dataset.dataset = {
        "images": [{"id": image} for image in scene.scored_images.tolist()],
        "categories": [{"id": label} for label in scene.scored_classes.tolist()],
        "annotations": [dict(zip(columns, row, strict=True), id=number) for number, row in enumerate(rows, 1)],
    }
    dataset.createIndex()
    return dataset


def against_pycocotools(matches: Matches, precision: np.ndarray, recall: np.ndarray) -> dict[str, Any]:
    """The largest difference over all precisions and recalls, and pycocotools' own mAP."""
    scene, protocol = matches.scene, matches.protocol
    if protocol.name != COCO.name:
        raise InputError(
            f"The check compares with pycocotools, which has no {protocol.name} protocol.", Remedy("protocol", "coco")
        )
    objects, found = scene.objects, scene.found
    with contextlib.redirect_stdout(io.StringIO()):
        areas = np.where(objects.flags & DIFFICULT, -1.0, objects.areas)  # outside every range, so ignored
        truth = _dataset(scene, objects, area=areas, iscrowd=objects.flags & CROWD)
        results = _dataset(scene, found, area=found.boxes[:, 2] * found.boxes[:, 3], score=found.scores)
        reference = require("pycocotools.cocoeval", "check").COCOeval(truth, results, "bbox")
        sizes = protocol.sizes[:1] if scene.truth.normalised else protocol.sizes
        reference.params.iouThrs, reference.params.maxDets = np.array(protocol.thresholds), list(protocol.caps)
        reference.params.areaRng = [list(size[1:]) for size in sizes]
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
