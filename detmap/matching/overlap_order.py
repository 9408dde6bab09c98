"""An order for detections without scores, which follows from their shapes and never from their rows."""

import zlib
from dataclasses import replace

import numpy as np

from detmap.data.ground_truth import Objects
from detmap.data.scene import Found, Scene
from detmap.kernels.flags import DIFFICULT
from detmap.matching.arguments import roles_of
from detmap.matching.matches import match_scene
from detmap.protocols.rules import Protocol

_ANY_OVERLAP = 1e-6


def _best_overlaps(scene: Scene, protocol: Protocol, threads: int | None) -> np.ndarray:
    """Each detection's, with an object of its class that has to be found. No object is used up here."""
    due = scene.with_rows(np.arange(len(scene.found.scores)), np.flatnonzero(roles_of(scene.objects, protocol) == 0))
    due = due._replace(objects=due.objects._replace(flags=np.full_like(due.objects.flags, DIFFICULT)))
    rules = replace(protocol, thresholds=(_ANY_OVERLAP,), difficult="ignored repeatedly", federated=False)
    return np.nan_to_num(match_scene(due, rules, threads, partners=True).blocks[0].fates.partner_overlap[:, 0])


def _shape_keys(table: Found | Objects) -> list[np.ndarray]:
    """For `np.lexsort`: the box from left to right, and then whatever else tells shapes apart."""
    keys = list(table.boxes.T[::-1])
    if (shapes := table.shapes) is None:
        return keys
    digests = [zlib.crc32(shapes.values[start:end].tobytes()) for start, end in shapes.spans.tolist()]
    return [np.array(digests, np.int64), shapes.areas, *keys]


def best_overlap_first(scene: Scene, protocol: Protocol, threads: int | None) -> Scene:
    """Equal scores are matched in the order of the rows, so this order settles the matching."""
    found, objects = scene.found, scene.objects
    scene = scene._replace(found=found._replace(scores=np.ones(len(found.scores))))
    return scene.with_rows(
        np.lexsort([*_shape_keys(found), -_best_overlaps(scene, protocol, threads)]),
        np.lexsort([objects.flags, objects.areas, *_shape_keys(objects)]),
    )
