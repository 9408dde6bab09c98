"""Which classes are taken for which."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from detmap.data.scene import Scene
from detmap.matching.matches import Matches, match_scene
from detmap.protocols.rules import Protocol


def found_objects(partnered: Matches, hits: np.ndarray) -> np.ndarray:
    """For each object, whether one of these true positives is its match."""
    found = np.zeros(len(partnered.object_counts), bool)
    found[partnered.blocks[0].fates.partner[hits, 0]] = True
    return found


def without_classes(partnered: Matches, found: np.ndarray, objects: np.ndarray) -> tuple[Scene, Protocol]:
    """These rows as one class, and the rules by which they are paired."""
    scene = partnered.scene._replace(found_rows=None, object_rows=None).with_rows(found, objects).pooled()
    return scene, replace(partnered.protocol, matcher="greedy", crowds="plain", caps=(), federated=False)


def across_classes(partnered: Matches, strays: np.ndarray, missed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The false positives that lie on a missed object of another class, and those objects."""
    scene, rules = without_classes(partnered, strays, missed)
    assert scene.found_rows is not None and scene.object_rows is not None
    partner = match_scene(scene, rules, partnered.threads, partners=True).blocks[0].fates.partner[:, 0]
    rows, objects = scene.found_rows[partner >= 0], scene.object_rows[partner[partner >= 0]]
    differ = partnered.label[rows] != partnered.object_label[objects]  # without second choices, one class can be left
    return rows[differ], objects[differ]


class Confusion(NamedTuple):
    """The cells that are not zero, in order. Classes are places among the scored, with background last."""

    true: np.ndarray
    predicted: np.ndarray
    counts: np.ndarray
    size: int

    def matrix(self) -> np.ndarray:
        matrix = np.zeros((self.size, self.size), np.int64)
        matrix[self.true, self.predicted] = self.counts
        return matrix


def confusion_of(partnered: Matches, hits: np.ndarray, strays: np.ndarray, missed: np.ndarray) -> Confusion:
    """The diagonal is the protocol's own true positives. What they leave is matched again across classes."""
    rows, objects = across_classes(partnered, strays, missed)
    background = len(partnered.scene.scored_classes)
    size, place = background + 1, np.zeros(partnered.class_count, np.int64)
    place[partnered.scene.scored_classes] = np.arange(background)
    predicted, true = place[partnered.label], place[partnered.object_label]
    cells = (
        predicted[hits] * size + predicted[hits],
        true[objects] * size + predicted[rows],
        true[np.setdiff1d(missed, objects)] * size + background,
        background * size + predicted[np.setdiff1d(strays, rows)],
    )
    distinct, counts = np.unique(np.concatenate(cells), return_counts=True)
    return Confusion(*np.divmod(distinct, size), counts, size)
