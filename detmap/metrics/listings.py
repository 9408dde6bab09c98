"""One row for each image, or for each detection."""

from typing import Any, NamedTuple

import numpy as np

from detmap.data.ids import Id
from detmap.matching import Matches
from detmap.metrics.breakdown import FALSE_KINDS
from detmap.metrics.operating import OperatingPoint


class ImageCounts(NamedTuple):
    image_id: Id
    file_name: str | None
    tp: int
    fp: int
    fn: int


def image_counts(point: OperatingPoint) -> list[ImageCounts]:
    sweep, scene = point.sweep, point.sweep.matches.scene
    images, scored = scene.truth.images, scene.scored_images
    kept = -sweep.doubts >= point.confidence
    owners = (
        scene.found.image[sweep.rows[kept & sweep.hit]],
        scene.found.image[sweep.rows[kept & ~sweep.hit]],
        scene.objects.image[sweep.matches.object_counts],
    )
    tp, fp, objects = (np.bincount(image, minlength=len(images))[scored] for image in owners)
    rows = zip(scored.tolist(), tp.tolist(), fp.tolist(), (objects - tp).tolist(), strict=True)
    return [ImageCounts(images.ids[image], images.names[image], *counts) for image, *counts in rows]


def detection_columns(partnered: Matches, kinds: np.ndarray) -> dict[str, Any]:
    """`row` and `object` are places in the input, counted from 0."""
    scene, outcome, verdicts = partnered.scene, partnered.blocks[0].outcome, partnered.verdicts(0)
    rows = np.flatnonzero(np.isin(scene.found.image, scene.scored_images))
    partner = outcome.partner[rows, 0]
    if scene.object_rows is not None:
        partner = np.append(scene.object_rows, -1)[partner]
    fate = np.select([verdicts.hit, verdicts.counts, partnered.rank >= 0], [0, 1, 2], 3)
    return {
        "row": rows if scene.found_rows is None else scene.found_rows[rows],
        "image_id": np.array(scene.truth.images.ids, object)[scene.found.image[rows]],
        "class_id": np.array(scene.classes.ids, object)[scene.found.label[rows]],
        "score": scene.found.scores[rows],
        **dict(zip(("x", "y", "width", "height"), scene.found.boxes[rows].T, strict=True)),
        "outcome": np.array(["tp", "fp", "ignored", "dropped"], object)[fate[rows]],
        "object": partner,
        "iou": outcome.partner_overlap[rows, 0],
        "error": np.array([*FALSE_KINDS, None], object)[kinds[rows]],
    }
