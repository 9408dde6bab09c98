"""A few images' objects and leading detections, and how well the one finds the other."""

import math
from typing import NamedTuple

import numpy as np

from detmap.data.ground_truth import GroundTruth
from detmap.kernels.overlap.trial import LOOSE, TIGHT, TrialRows, best_overlaps
from detmap.matching.arguments import grouped

MOST_IMAGES, FEWEST_OBJECTS = 64, 9
_OBJECTS_PER_IMAGE = 24
_TIGHT_ON_AVERAGE = 0.68  # the right reading gives boxes that fit; one that merely shrinks loose boxes does not


class Tally(NamedTuple):
    objects: int
    loose: float  # how many are found at each of the two IoUs
    tight: float
    merit: float  # the sum of the found objects' IoUs

    @classmethod
    def of(cls, overlaps: np.ndarray) -> "Tally":
        found = overlaps[overlaps >= LOOSE]
        return cls(len(overlaps), len(found), int((found >= TIGHT).sum()), float(found.sum()))

    def scaled_to(self, objects: int) -> "Tally":
        return Tally(objects, *(count * objects / max(self.objects, 1) for count in self[1:]))

    @property
    def is_good(self) -> bool:
        return self.loose >= self.objects / 2 and self.tight >= self.objects / 3

    def beats(self, given: "Tally", chance: "Tally | None" = None) -> bool:
        """At either IoU it finds a third of the objects, twice as many as given, and too many more for chance."""
        given, chance = given.scaled_to(self.objects), (chance or given).scaled_to(self.objects)
        if self.merit < _TIGHT_ON_AVERAGE * self.loose:
            return False
        if self.tight >= 2 * self.objects / 3:  # where all images are alike, chance finds much too
            chance = given
        return any(
            own >= max(self.objects / 3, 2 * before) and is_beyond_chance(own, max(before, luck))
            for own, before, luck in ((self.loose, given.loose, chance.loose), (self.tight, given.tight, chance.tight))
        )


def is_beyond_chance(count: float, baseline: float) -> bool:
    return count > baseline and count - baseline >= 3 * math.sqrt(count + baseline)


class Picked(NamedTuple):
    """Some rows of a table, image after image."""

    starts: np.ndarray
    rows: np.ndarray

    @property
    def owner(self) -> np.ndarray:
        """Each row's place among the images."""
        return np.arange(len(self.starts) - 1).repeat(self.starts[1:] - self.starts[:-1])

    def with_columns(self, label: np.ndarray, boxes: np.ndarray) -> TrialRows:
        return TrialRows(self.starts, label.astype(np.int32, copy=False), np.ascontiguousarray(boxes))


def first_rows(order: np.ndarray, starts: np.ndarray, images: np.ndarray, most: np.ndarray | int) -> Picked:
    """Of rows that are grouped by image, the first few of some images."""
    counts = np.minimum(starts[images + 1] - starts[images], most)
    ends = np.concatenate([[0], counts.cumsum()])
    return Picked(ends, order[np.arange(ends[-1]) + (starts[images] - ends[:-1]).repeat(counts)])


class Sampler:
    """Picks rows of both sides. Crowds and difficult objects are left out."""

    def __init__(self, truth: GroundTruth, image: np.ndarray) -> None:
        count = len(truth.images)
        self.truth = truth
        self.objects = grouped(np.where(truth.objects.flags == 0, truth.objects.image, np.int32(count)), count + 1)
        self.found = grouped(
            image if image.min(initial=0) >= 0 else np.where(image < 0, np.int32(count), image), count + 1
        )
        self.object_counts, self.found_counts = (starts[1:-1] - starts[:-2] for _, starts in (self.objects, self.found))

    def images(self, among: np.ndarray, most: int = MOST_IMAGES) -> np.ndarray:
        """Evenly spread, of those that have both objects and detections."""
        usable = among[(self.object_counts[among] > 0) & (self.found_counts[among] > 0)]
        return usable[:: len(usable) // most + 1]

    def objects_of(self, images: np.ndarray) -> Picked:
        return first_rows(*self.objects, images, _OBJECTS_PER_IMAGE)

    def every_detection(self, images: np.ndarray) -> Picked:
        return first_rows(*self.found, images, self.found_counts[images])

    def leading(self, images: np.ndarray, every: Picked, scores: np.ndarray) -> Picked:
        """The best-scored of `every`, as places in it: twice as many as an image has objects, and two more."""
        owner = every.owner
        in_order = ((scores[1:] <= scores[:-1]) | (owner[1:] > owner[:-1])).all()
        order = np.arange(len(scores)) if in_order else np.lexsort((-scores, owner))
        return first_rows(order, every.starts, np.arange(len(images)), 2 * self.object_counts[images] + 2)


def overlaps_of(found: TrialRows, objects: TrialRows, placing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each object's highest IoU with a detection of its class, and the best-scored one that finds it."""
    overlaps, partners = np.empty(len(objects.label)), np.empty(len(objects.label), np.int32)
    best_overlaps(found, objects, np.ascontiguousarray(placing), overlaps, partners)
    return overlaps, partners


def tally_of(found: TrialRows, objects: TrialRows, placing: np.ndarray) -> Tally:
    return Tally.of(overlaps_of(found, objects, placing)[0])
