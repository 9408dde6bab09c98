"""Which classes are taken for which."""

from dataclasses import replace

import numpy as np

from detmap.matching.matches import Matches, match_scene


def found_objects(partnered: Matches, hits: np.ndarray) -> np.ndarray:
    """For each object, whether one of these true positives is its match."""
    found = np.zeros(len(partnered.object_counts), bool)
    found[partnered.blocks[0].fates.partner[hits, 0]] = True
    return found


def confusion_matrix(partnered: Matches, confidence: float) -> np.ndarray:
    """The diagonal is the protocol's own true positives. What they leave is matched again across classes."""
    scene, verdicts = partnered.scene, partnered.verdicts(0)
    kept = verdicts.counts & (scene.found.scores >= confidence)
    hits = np.flatnonzero(kept & verdicts.hit)
    strays = np.flatnonzero(kept & ~verdicts.hit)
    missed = np.flatnonzero(partnered.object_counts & ~found_objects(partnered, hits))

    leftovers = scene.with_rows(strays, missed)
    rules = replace(partnered.protocol, matcher="greedy", crowds="plain", caps=(), federated=False)
    partner = match_scene(leftovers.pooled(), rules, partnered.threads, partners=True).blocks[0].fates.partner[:, 0]
    predicted = leftovers.found.label[partner >= 0]
    true = leftovers.objects.label[partner[partner >= 0]]
    confused = predicted != true  # a matcher without second choices can leave a pair of one class

    size = len(scene.scored_classes)
    place = np.zeros(len(scene.classes), np.intp)
    place[scene.scored_classes] = np.arange(size)
    matrix = np.zeros((size + 1, size + 1), np.int64)
    np.add.at(matrix, (place[true[confused]], place[predicted[confused]]), 1)
    matrix[:-1, -1] = np.bincount(place[scene.objects.label[missed]], minlength=size) - matrix[:-1].sum(axis=1)
    matrix[-1, :-1] = np.bincount(place[scene.found.label[strays]], minlength=size) - matrix[:, :-1].sum(axis=0)
    matrix[range(size), range(size)] = np.bincount(place[scene.found.label[hits]], minlength=size)
    return matrix
