"""List the pairs that may overlap enough, and have the geometry measure them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from detmap.base.threads import balanced_slices, run_all
from detmap.data.scene import Scene
from detmap.geometry import geometry_named
from detmap.geometry.interface import Candidates, PairRows
from detmap.kernels.score import match
from detmap.kernels.score.pairing import Pairing, list_pairs
from detmap.matching.arguments import empty_fates, grouped, matching_inputs, matching_rules, scratch_for
from detmap.protocols.rules import Protocol


class MeasuredPairs(NamedTuple):
    found: np.ndarray
    objects: np.ndarray
    overlaps: np.ndarray


def inputs_with_pairs(
    scene: Scene,
    protocol: Protocol,
    least: float,
    across_classes: bool,
    threads: int,
    known: match.ListedPairs | None = None,
) -> match.Inputs:
    """The matcher's inputs. Of the pairs, it can rely on those that overlap by `least`."""
    candidates = geometry_named(protocol.geometry).candidates(scene, protocol)
    inputs = matching_inputs(scene, protocol, candidates)
    if not candidates.are_listed:
        return inputs
    seats = np.empty(len(inputs.roles), np.int32)
    if known is not None:
        return inputs._replace(pairs=known._replace(seats=seats))
    found, objects, overlaps = _measured_pairs(scene, protocol, candidates, inputs, least, across_classes, threads)
    order, starts = grouped(found, len(inputs.scores))
    return inputs._replace(pairs=match.ListedPairs(starts, objects[order], overlaps[order], seats))


def overlapping_pairs(scene: Scene, protocol: Protocol, least: float, threads: int) -> MeasuredPairs:
    """Of any geometry, and whatever their classes."""
    candidates = geometry_named(protocol.geometry).candidates(scene, protocol)
    inputs = matching_inputs(scene, protocol, candidates)
    return _measured_pairs(scene, protocol, candidates, inputs, least, True, threads)


def _measured_pairs(
    scene: Scene,
    protocol: Protocol,
    candidates: Candidates,
    inputs: match.Inputs,
    least: float,
    across_classes: bool,
    threads: int,
) -> MeasuredPairs:
    geometry = geometry_named(protocol.geometry)
    rules = matching_rules(replace(protocol, pixels="continuous"), range(1), range(1))
    fates = empty_fates(len(inputs.scores), len(inputs.roles))
    areas, object_areas = (np.empty(0), np.empty(0)) if candidates.areas is None else candidates.areas

    def measured(images: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        scratch = scratch_for(inputs, len(scene.classes), images)
        room, count = -1, 8 * int(inputs.found.starts[images.stop] - inputs.found.starts[images.start])
        while count > room:
            room = count
            found, objects = np.empty((2, room), np.int32)
            pairing = Pairing(
                least if least > candidates.most_apart else 0.0, across_classes, areas, object_areas, found, objects
            )
            count = list_pairs(inputs, images.start, images.stop, rules, pairing, fates, scratch)
        rows = PairRows(found[:count], objects[:count], inputs.roles[objects[:count]] & match.REGION)
        overlaps = geometry.pair_overlaps(scene.found, scene.objects, rows, protocol, least)
        if protocol.pixels == "float32":
            overlaps = overlaps.astype(np.float32).astype(np.float64)
        kept = np.flatnonzero(overlaps >= least * (1 - 1e-6))
        return rows.found[kept], rows.objects[kept], overlaps[kept]

    parts = balanced_slices(inputs.found.starts + inputs.objects.starts, 1 if threads == 1 else 2 * threads)
    return MeasuredPairs(*map(np.concatenate, zip(*run_all(measured, parts, threads), strict=True)))
