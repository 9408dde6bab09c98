"""One row for each image, detection or object."""

from typing import Any, NamedTuple

import numpy as np

from detmap.base.hints import Id
from detmap.data.arrays import take
from detmap.geometry import geometry_named
from detmap.geometry.interface import PairRows
from detmap.matching.matches import Matches
from detmap.metrics.breakdown import FALSE_KINDS
from detmap.metrics.confusion import across_classes
from detmap.metrics.operating import OperatingPoint


class ImageCounts(NamedTuple):
    image_id: Id
    file_name: str | None
    tp: int
    fp: int
    fn: int


def image_counts(point: OperatingPoint) -> list[ImageCounts]:
    matches = point.sweep.matches
    images, scored = matches.scene.truth.images, matches.scene.scored_images
    owners = *(matches.image[rows] for rows in point.rows), matches.object_image[matches.object_counts]
    tp, fp, objects = (np.bincount(image, minlength=len(images))[scored] for image in owners)
    rows = zip(scored.tolist(), tp.tolist(), fp.tolist(), (objects - tp).tolist(), strict=True)
    return [ImageCounts(images.ids[image], images.names[image], *counts) for image, *counts in rows]


def detection_columns(partnered: Matches, kinds: np.ndarray) -> dict[str, Any]:
    """`row` and `object` are places in the input, counted from 0."""
    scene, fates, verdicts = partnered.scene, partnered.blocks[0].fates, partnered.verdicts(0)
    rows = np.flatnonzero(np.isin(scene.found.image, scene.scored_images))
    partner = fates.partner[rows, 0].astype(np.int64)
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
        "iou": fates.partner_overlap[rows, 0],
        "error": np.array([*FALSE_KINDS, None], object)[kinds[rows]],
    }


def object_columns(point: OperatingPoint) -> dict[str, Any]:
    """Each object's fate at this point. `row` and `detection` are places in the input, counted from 0."""
    partnered, sweep = point.sweep.partnered, point.sweep
    scene, fates = partnered.scene, partnered.blocks[0].fates
    detection, overlap = np.full(len(scene.objects.image), -1), np.full(len(scene.objects.image), np.nan)
    hits = sweep.rows[sweep.hit]
    detection[fates.partner[hits, 0]], overlap[fates.partner[hits, 0]] = hits, fates.partner_overlap[hits, 0]
    outcome = np.where(partnered.object_counts, "found", "ignored").astype(object)
    outcome[point.missed] = np.where(detection[point.missed] >= 0, "low score", "missed")
    strays, confused = across_classes(partnered, point.rows.strays, point.missed)
    outcome[confused], detection[confused] = "confused", strays
    pairs = PairRows(strays.astype(np.int32), confused.astype(np.int32), np.zeros(len(strays), np.uint8))
    geometry = geometry_named(partnered.protocol.geometry)
    overlap[confused] = geometry.pair_overlaps(scene.found, scene.objects, pairs, partnered.protocol, 0.0)
    rows = np.flatnonzero(np.isin(scene.objects.image, scene.scored_images))
    detection, class_ids = detection[rows], np.array([*scene.classes.ids, None], object)
    return {
        "row": rows if scene.object_rows is None else scene.object_rows[rows],
        "image_id": np.array(scene.truth.images.ids, object)[scene.objects.image[rows]],
        "class_id": class_ids[scene.objects.label[rows]],
        **dict(zip(("x", "y", "width", "height"), scene.objects.boxes[rows].T, strict=True)),
        "outcome": outcome[rows],
        "detection": detection if scene.found_rows is None else np.append(scene.found_rows, -1)[detection],
        "predicted_class_id": class_ids[np.append(scene.found.label, -1)[detection]],
        "score": np.append(scene.found.scores, np.nan)[detection],
        "iou": overlap[rows],
    }


def overlap_tables(matches: Matches) -> dict[tuple[Id, Id], Any]:
    """For each image and class, IoU by [kept detection by falling score, object]; [] if either side is empty."""
    scene, objects, found = matches.scene, matches.scene.objects, matches.scene.found

    def by_pair(rows: np.ndarray, image: np.ndarray, label: np.ndarray) -> dict[tuple[int, int], list[int]]:
        groups: dict[tuple[int, int], list[int]] = {}
        for row, *pair in zip(rows.tolist(), image[rows].tolist(), label[rows].tolist(), strict=True):
            groups.setdefault(tuple(pair), []).append(row)
        return groups

    kept_rows = matches.order[matches.rank[matches.order] >= 0]
    sides = (
        by_pair(kept_rows, found.image, found.label),
        by_pair(np.arange(len(objects.image)), objects.image, objects.label),
    )
    images, classes, geometry = scene.truth.images.ids, scene.classes.ids, geometry_named(matches.protocol.geometry)
    tables: dict[tuple[Id, Id], Any] = {(image, label): [] for image in images for label in classes}
    for image, label in sides[0].keys() & sides[1].keys():
        kept, own = sides[0][image, label], sides[1][image, label]
        table = geometry.overlaps(take(found, np.array(kept)), take(objects, np.array(own)), matches.protocol)
        tables[images[image], classes[label]] = table
    return tables
