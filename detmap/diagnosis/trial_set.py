"""The sample as it was read: what every other reading is set against."""

from typing import NamedTuple

import numpy as np

from detmap.base.messages import Message, Remedy
from detmap.data.detections import Detections
from detmap.data.frames import Frame, placings
from detmap.data.ground_truth import GroundTruth
from detmap.diagnosis.conventions import AS_GIVEN
from detmap.diagnosis.sample import MOST_IMAGES, Picked, Sampler, Tally, first_rows, overlaps_of, tally_of
from detmap.geometry import geometry_named
from detmap.joining.placement import Choices, Placement
from detmap.kernels.overlap.trial import TrialRows


class Opinion(NamedTuple):
    """A reading that finds far more than the given one."""

    tally: Tally
    words: str  # such as "As two corners"
    remedies: tuple[Remedy, ...]
    where: str
    advice: str = ""  # what no option can do
    # Two sides that are misread alike find each other too. So a reading of the ground truth comes first (1) if
    # it makes the objects more plausible, and last (-1) if not.
    precedence: int = 0

    def message(self, given: Tally) -> Message:
        own, given = self.tally, given.scaled_to(self.tally.objects)
        if own.loose >= 2 * given.loose:
            counts = (
                f"find {given.loose:,.0f} of {own.objects:,} sampled objects. {self.words} they find {own.loose:,}."
            )
        else:
            counts = (
                f"fit {given.tight:,.0f} of {own.objects:,} sampled objects closely (IoU 0.75). {self.words} they fit "
                f"{own.tight:,}."
            )
        return Message(
            f"as read, the detections {counts} {self.advice}".rstrip(), (*self.remedies, AS_GIVEN), self.where
        )


class TrialSet:
    """The detections keep the units that they were written in. A placing brings each image's objects to them."""

    def __init__(
        self,
        truth: GroundTruth,
        found: Detections,
        placement: Placement,
        choices: Choices,
        among: np.ndarray,
        most_images: int = MOST_IMAGES,
    ) -> None:
        self.truth, self.detections, self.placement, self.choices, self.among = truth, found, placement, choices, among
        self.sampler = Sampler(truth, placement.image)
        self.images = self.sampler.images(among, most_images)
        self.sizes = truth.image_sizes[self.images]
        self.has_sizes = not truth.normalised and not np.isnan(self.sizes).any()
        self.every = self.sampler.every_detection(self.images)
        leading = self.sampler.leading(self.images, self.every, found.scores[self.every.rows])
        self.picked = Picked(leading.starts, self.every.rows[leading.rows])
        self.found = self.picked.with_columns(self.labels_of(self.picked.rows), found.boxes[self.picked.rows])
        self.object_rows = self.sampler.objects_of(self.images)
        self.objects = self.objects_from(self.object_rows)
        self.placing = self.placing_for(self.sizes, found.normalised, choices.frame)
        self.given = tally_of(self.found, self.objects, self.placing)

    def labels_of(self, rows: np.ndarray) -> np.ndarray:
        """As positions among the ground truth's own classes."""
        label, classes = self.placement.label[rows], self.placement.classes
        if classes is self.truth.classes:
            return label
        return np.array([*map(self.truth.classes.position, classes.ids), -1, -1], np.int32)[label]

    def objects_from(self, picked: Picked) -> TrialRows:
        label = self.truth.objects.label[picked.rows]
        boxes = geometry_named(self.truth.shaped_for or "box").extents(self.truth.objects, picked.rows)
        return picked.with_columns(np.full_like(label, -1) if self.choices.class_agnostic else label, boxes)

    def placing_for(self, sizes: np.ndarray, normalised: bool, frame: Frame | None) -> np.ndarray:
        if frame is not None:
            return frame.placing(sizes, normalised)
        if normalised and not self.truth.normalised:
            return placings("stretch", np.ones(2), sizes)
        return np.array([[1.0, 1.0, 0.0, 0.0]]).repeat(len(sizes), axis=0)

    def by_chance(self, found: TrialRows, objects: TrialRows, placing: np.ndarray) -> Tally | None:
        """What a reading finds among other images' objects, brought to each image's size."""
        count, overlaps = len(self.images), []
        for shift in sorted({count * part // 5 for part in range(1, 5)} - {0}):
            others = np.roll(np.arange(count), shift)
            moved = first_rows(np.arange(len(objects.label)), objects.starts, others, len(objects.label))
            resized = placing.copy()
            resized[:, :2] *= self.sizes / self.sizes[others] if self.has_sizes else 1
            strangers = moved.with_columns(objects.label[moved.rows], objects.boxes[moved.rows])
            overlaps.append(overlaps_of(found, strangers, resized)[0])
        return Tally.of(np.concatenate(overlaps)) if overlaps else None

    def if_convincing(self, found: TrialRows, objects: TrialRows, placing: np.ndarray) -> Tally | None:
        tally = tally_of(found, objects, placing)
        is_convincing = tally.beats(self.given) and tally.beats(self.given, self.by_chance(found, objects, placing))
        return tally if is_convincing else None
