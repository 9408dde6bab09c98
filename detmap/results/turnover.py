"""The objects that one of two detectors finds and the other does not."""

import math
from typing import NamedTuple

import numpy as np

from detmap.base.hints import Id
from detmap.results.result import Result


class ChangedObject(NamedTuple):
    object: int  # its place in the ground truth, counted from 0
    class_id: Id
    box: list[float]  # x, y, width and height, around its shape
    old_score: float  # of the detection that matches it; NaN without one
    new_score: float


class ChangedImage(NamedTuple):
    image_id: Id
    file_name: str | None
    lost: list[ChangedObject]
    gained: list[ChangedObject]


def counted_rows(result: Result) -> np.ndarray:
    """The objects to find, in an order that is the same for all results of one task."""
    rows = np.flatnonzero(result.matches.object_counts)
    return rows[np.argsort(result.matches.scene.objects.image[rows], kind="stable")]


def _finding_scores(result: Result) -> np.ndarray:
    point = result.at(-math.inf)
    hits, scores = point.rows.hits, np.full(len(result.matches.object_counts), math.nan)
    np.fmax.at(scores, point.sweep.partnered.blocks[0].fates.partner[hits, 0], result.matches.scores[hits])
    return scores[counted_rows(result)]


class Turnover(NamedTuple):
    """For each object to find, the highest confidence at which each detector finds it; NaN if at none."""

    result: Result
    rows: np.ndarray  # in that result's scene
    old: np.ndarray
    new: np.ndarray

    @classmethod
    def of(cls, old: Result, new: Result) -> "Turnover":
        return cls(new, counted_rows(new), _finding_scores(old), _finding_scores(new))

    def at(self, confidence: float) -> tuple[np.ndarray, np.ndarray]:
        """Whether each is lost, and whether it is gained."""
        before, after = self.old >= confidence, self.new >= confidence
        return before & ~after, after & ~before

    def by_image(self, confidence: float) -> list[ChangedImage]:
        scene = self.result.matches.scene
        images, objects = scene.truth.images, scene.objects
        lost, gained = self.at(confidence)
        changed: dict[int, ChangedImage] = {}
        for place in np.flatnonzero(lost | gained).tolist():
            row = int(self.rows[place])
            image = int(objects.image[row])
            entry = changed.setdefault(image, ChangedImage(images.ids[image], images.names[image], [], []))
            scores = self.old[place], self.new[place]
            (entry.lost if lost[place] else entry.gained).append(
                ChangedObject(
                    row if scene.object_rows is None else int(scene.object_rows[row]),
                    scene.classes.ids[objects.label[row]],
                    objects.boxes[row].tolist(),
                    *(float(score) if self.result.matches.protocol.ranked else math.nan for score in scores),
                )
            )
        return sorted(changed.values(), key=lambda entry: (-len(entry.lost), -len(entry.gained)))
