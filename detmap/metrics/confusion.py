"""Which classes are taken for which."""

from dataclasses import replace

import numpy as np

from detmap.matching.matches import Matches, match_scene


def found_objects(partnered: Matches, hits: np.ndarray) -> np.ndarray:
    """For each object, whether one of these true positives is its match."""
    found = np.zeros(len(partnered.object_counts), bool)
    found[partnered.blocks[0].fates.partner[hits, 0]] = True
    return found


def _across_classes(partnered: Matches, strays: np.ndarray, missed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The false positives that lie on a missed object of another class, and those objects."""
    scene = partnered.scene._replace(found_rows=None, object_rows=None).with_rows(strays, missed).pooled()
    assert scene.found_rows is not None and scene.object_rows is not None
    rules = replace(partnered.protocol, matcher="greedy", crowds="plain", caps=(), federated=False)
    partner = match_scene(scene, rules, partnered.threads, partners=True).blocks[0].fates.partner[:, 0]
    rows, objects = scene.found_rows[partner >= 0], scene.object_rows[partner[partner >= 0]]
    differ = partnered.label[rows] != partnered.object_label[objects]  # without second choices, one class can be left
    return rows[differ], objects[differ]


def confusion_matrix(partnered: Matches, hits: np.ndarray, strays: np.ndarray, missed: np.ndarray) -> np.ndarray:
    """The diagonal is the protocol's own true positives. What they leave is matched again across classes."""
    rows, objects = _across_classes(partnered, strays, missed)
    size = len(partnered.scene.scored_classes)
    place = np.zeros(partnered.class_count, np.intp)
    place[partnered.scene.scored_classes] = np.arange(size)
    matrix = np.zeros((size + 1, size + 1), np.int64)
    np.add.at(matrix, (place[partnered.object_label[objects]], place[partnered.label[rows]]), 1)
    matrix[:-1, -1] = np.bincount(place[partnered.object_label[missed]], minlength=size) - matrix[:-1].sum(axis=1)
    matrix[-1, :-1] = np.bincount(place[partnered.label[strays]], minlength=size) - matrix[:, :-1].sum(axis=0)
    matrix[range(size), range(size)] = np.bincount(place[partnered.label[hits]], minlength=size)
    return matrix
