"""Shards that are too small to show a misreading are checked together."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from detmap.api import pipeline
from detmap.api.options import Options, RuleChoices
from detmap.api.sources import Sides
from detmap.base.hints import Id
from detmap.data.arrays import take
from detmap.data.detections import DetectionColumns, RunFacts, detections_from
from detmap.data.ground_truth import DatasetFacts, ObjectColumns, Objects, ground_truth_from
from detmap.data.ids import in_order
from detmap.data.origin import Origin
from detmap.data.scene import Found, Scene
from detmap.diagnosis.sample import FEWEST_OBJECTS
from detmap.joining.placement import Choices, Placement
from detmap.protocols.rules import Protocol

_ENOUGH_ROWS, _MOST_DETECTIONS, _MOST_IMAGES = 64, 1000, 256


class SideReading(NamedTuple):
    origin: Origin
    box_format: str
    is_stated: bool
    in_fractions: bool

    @property
    def held_format(self) -> str:
        return "xywhn" if self.in_fractions else "xywh"


class ShardSample(NamedTuple):
    """The scored rows of one shard, with their boxes in the units that they were written in."""

    readings: tuple[SideReading, SideReading]
    images: Sequence[Id]
    sizes: np.ndarray
    classes: Sequence[Id]
    objects: Objects
    found: Found
    predicted: list[Id]  # each detection's class, as written

    @classmethod
    def of(cls, sides: Sides, scene: Scene) -> Self | None:
        """None if the shard is large enough to be checked alone, or its boxes are not what is scored."""
        truth, found = sides.truth, sides.found
        if not 0 < len(scene.objects.boxes) < _ENOUGH_ROWS or len(truth.images) > _MOST_IMAGES:
            return None
        if scene.found.shapes is not None:
            return None
        objects = truth.objects if scene.object_rows is None else take(truth.objects, scene.object_rows)
        if truth.from_fractions and not truth.normalised:
            objects = objects._replace(boxes=objects.boxes / np.tile(truth.image_sizes, 2)[objects.image])
        kept = np.sort(np.argsort(-scene.found.scores, kind="stable")[:_MOST_DETECTIONS])
        rows = kept if scene.found_rows is None else scene.found_rows[kept]
        of_truth = Origin("the shards' ground truth", truth.kind, format_option=truth.format_option)
        of_found = Origin("the shards' predictions", found.origin.kind, format_option=found.origin.format_option)
        return cls(
            (
                SideReading(of_truth, truth.box_format, truth.format_stated, truth.from_fractions),
                SideReading(of_found, found.box_format, found.facts.format_stated, found.normalised),
            ),
            truth.images.ids,
            truth.image_sizes,
            scene.classes.ids,
            objects._replace(label=scene.objects.label),
            take(scene.found, kept)._replace(boxes=found.boxes[rows]),
            found.class_ids[rows].tolist(),
        )


def _joined(samples: Sequence[ShardSample]) -> Sides:
    of_truth, of_found = samples[0].readings

    def column(side: str, field: str) -> np.ndarray:
        return np.concatenate([getattr(getattr(sample, side), field) for sample in samples])

    def ids(side: str, field: str, listing: str) -> list[Id]:
        return [getattr(one, listing)[at] for one in samples for at in getattr(getattr(one, side), field).tolist()]

    truth = ground_truth_from(
        of_truth.origin,
        ObjectColumns(
            ids("objects", "image", "images"),
            ids("objects", "label", "classes"),
            column("objects", "boxes"),
            of_truth.held_format,
            flags=column("objects", "flags"),
        ),
        DatasetFacts(
            images=[image for sample in samples for image in sample.images],
            classes=in_order({label for sample in samples for label in sample.classes}),
            image_sizes=np.vstack([sample.sizes for sample in samples]),
            format_stated=of_truth.is_stated,
            converted_from=of_truth.box_format,
        ),
    )
    found = detections_from(
        of_found.origin,
        DetectionColumns(
            ids("found", "image", "images"),
            [label for sample in samples for label in sample.predicted],
            column("found", "boxes"),
            column("found", "scores"),
            of_found.held_format,
        ),
        RunFacts(format_stated=of_found.is_stated, converted_from=of_found.box_format),
    )
    labels = np.array(list(map(truth.classes.position, ids("found", "label", "classes"))), np.int32)
    return Sides(truth, found, Placement(truth.images.locate(found.images), truth.classes, labels))


def check_together(samples: Sequence[ShardSample], protocol: Protocol, options: Options) -> None:
    """Raises what `evaluate` would for these shards as one dataset. Only those that were read alike are joined."""
    samples = [sample for sample in samples if len(sample.predicted)]
    alike = [sample for sample in samples if sample.readings == samples[0].readings]
    if len(alike) < 2 or sum(len(sample.objects.boxes) for sample in alike) < FEWEST_OBJECTS:
        return
    choices = Choices(class_agnostic=options.choices.class_agnostic, frame=options.choices.frame)
    rules = RuleChoices(replace(protocol, federated=False))
    pipeline.match(_joined(alike), options._replace(choices=choices, rules=rules))
