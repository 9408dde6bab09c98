"""Match one shard, here or on a worker, and keep only what the whole dataset's figures need."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from detmap.api import pipeline
from detmap.api.options import Options
from detmap.api.small_shards import ShardSample
from detmap.api.sources import PredictionSource, Sides, TruthSource, read_sides
from detmap.base.errors import InputError
from detmap.base.hints import Id
from detmap.base.messages import Note
from detmap.data.detections import Detections
from detmap.data.ids import Catalog
from detmap.data.scene import Scene
from detmap.diagnosis.notes import shard_notes
from detmap.joining.class_names import chosen_classes
from detmap.joining.classes import is_listed_as_written
from detmap.joining.images import FileIndex
from detmap.joining.placement import Choices, Placement, place
from detmap.joining.shard_catalogs import ShardIds
from detmap.matching.arguments import NO_CAP
from detmap.matching.matches import grown_cap
from detmap.matching.packing import Packed
from detmap.protocols.rules import Protocol


class MatchedShard(NamedTuple):
    ids: ShardIds
    packed: Packed
    protocol: Protocol  # before any growing of its cap
    cap: int | None  # what it would grow to for this shard
    normalised: bool
    scored_images: np.ndarray
    scored_classes: np.ndarray
    chosen: Choices  # those of the caller's images and classes that are here
    frequencies: dict[Id, str | None]
    crowd_indexes: np.ndarray
    notes: list[Note]
    has_objects: bool
    shows_geometry: bool  # without any prediction, boxes are only the default
    sample: ShardSample | None


def _placed(sides: Sides, options: Options) -> Placement:
    """A predicted id that this shard does not list may be another shard's class, and is a false positive here."""
    truth, found, choices = sides.truth, sides.found, options.choices
    if choices.class_map is None and is_listed_as_written(truth, found) and not truth.has_verified_labels:
        truth = truth.with_any_class_allowed()
    return place(truth, found, choices._replace(is_shard=True), options.threads)


def _classes_here(wanted: Sequence[Id], classes: Catalog, placeholder: int | None) -> list[Id]:
    here = []
    for value in wanted:
        with contextlib.suppress(InputError):
            chosen_classes(classes, [value], placeholder)
            here.append(value)
    return here


def _chosen_here(choices: Choices, sides: Sides, classes: Catalog) -> Choices:
    truth = sides.truth
    if choices.images is not None:
        files = FileIndex(truth.images, truth.image_paths)
        here = [value for value in choices.images if max(truth.images.position(value), files.position(value)) >= 0]
        choices = choices._replace(images=here)
    if choices.classes is not None:
        choices = choices._replace(classes=_classes_here(choices.classes, classes, truth.placeholder))
    return choices


def _meanings(found: Detections, scene: Scene) -> dict[Id, Id]:
    if found.facts.class_list is not None:  # its own names say what its numbers mean
        return {}
    codes, predicted = found.classes.coded()
    labels = np.full(len(predicted), -1)
    labels[codes if scene.found_rows is None else codes[scene.found_rows]] = scene.found.label
    pairs = zip(predicted, labels.tolist(), strict=True)
    return {value: scene.classes.ids[label] for value, label in pairs if label >= 0}


def match_shard(
    name: str, truth: TruthSource, predictions: PredictionSource, is_sampled: bool, options: Options
) -> MatchedShard:
    sides = read_sides(truth, predictions, options)
    placement = _placed(sides, options)
    options = options._replace(choices=_chosen_here(options.choices, sides, placement.classes))
    asked = options.rules.applied(sides.truth.protocol, sides.found.geometry)
    if asked.cap_grows:  # to a number that only all shards together tell
        options = options._replace(rules=options.rules._replace(caps=(NO_CAP - 1,)))
    matches, notes = pipeline.match(sides._replace(placement=placement), options)
    scene, listed = matches.scene, sides.truth.classes
    is_closed = sides.truth.lists_classes and not options.choices.class_agnostic
    unlisted = tuple({*scene.class_ids} - {*listed.ids}) if is_closed else ()
    frequencies = sides.truth.frequencies
    return MatchedShard(
        ids=ShardIds(name, scene.truth.images.ids, scene.classes, _meanings(sides.found, scene), unlisted),
        packed=Packed.of(matches),
        protocol=replace(matches.protocol, caps=asked.caps),
        cap=grown_cap(scene, asked) if asked.cap_grows else None,
        normalised=scene.truth.normalised,
        scored_images=scene.scored_images,
        scored_classes=scene.scored_classes,
        chosen=Choices(images=options.choices.images, classes=options.choices.classes),
        frequencies={} if frequencies is None else dict(zip(listed.ids, frequencies, strict=True)),
        crowd_indexes=scene.truth.crowd_indexes,
        notes=[*notes, *shard_notes(matches)],
        has_objects=len(sides.truth) > 0,
        shows_geometry=len(sides.found) > 0 or asked.geometry != "box",
        sample=ShardSample.of(sides, scene) if is_sampled else None,
    )
