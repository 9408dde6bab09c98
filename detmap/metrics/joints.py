"""How well each point of a skeleton is placed."""

from typing import NamedTuple

import numpy as np

from detmap.base.errors import InputError
from detmap.base.messages import Remedy
from detmap.geometry import geometry_named
from detmap.geometry.keypoints import Keypoints, point_similarities
from detmap.geometry.skeletons import point_names
from detmap.metrics.counts import ratio
from detmap.metrics.operating import OperatingPoint

MISSED_UNDER = 0.5
_AT_ONCE = 1 << 20  # similarities


class KeypointResult(NamedTuple):
    """One point of the skeleton, over the matched objects that have it labelled. NaN if there are none."""

    name: str
    labelled: int
    similarity: float  # the mean of its term in OKS
    miss_rate: float  # how often that is under 0.5
    loss_share: float  # its part of all the OKS that the matched pairs fall short of 1


def keypoint_results(point: OperatingPoint) -> list[KeypointResult]:
    scene, protocol = point.sweep.matches.scene, point.sweep.matches.protocol
    if not isinstance(geometry := geometry_named(protocol.geometry), Keypoints):
        raise InputError(f"This result is for {geometry.noun}, not keypoints.", Remedy("geometry", "keypoints"))
    names, found, objects = point_names(geometry.skeleton(scene.truth)), scene.found.shapes, scene.objects.shapes
    assert found is not None and objects is not None
    totals, step = np.zeros((4, len(names))), _AT_ONCE // max(len(names), 1)
    for first in range(0, len(point.rows.hits), step):
        rows = point.rows.hits[first : first + step]
        targets = point.sweep.partnered.blocks[0].fates.partner[rows, 0].astype(np.int32)
        similarities = point_similarities(found, objects, rows, targets, protocol)
        is_labelled = ~np.isnan(similarities)
        losses = (1 - similarities) / np.maximum(is_labelled.sum(axis=1, keepdims=True), 1)
        totals += np.nansum([is_labelled, similarities, similarities < MISSED_UNDER, losses], axis=1)
    counts, sums, misses, lost = totals
    columns = counts.astype(int), ratio(sums, counts), ratio(misses, counts), ratio(lost, lost.sum())
    return list(map(KeypointResult._make, zip(names, *(column.tolist() for column in columns), strict=True)))
