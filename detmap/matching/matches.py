"""Match a scene's detections to its objects under a protocol, and rank them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from detmap.base import memory
from detmap.base.errors import InputError, counted
from detmap.base.threads import balanced_slices, even_slices, run_all, thread_count
from detmap.data.ground_truth import ImageLabels, Objects
from detmap.data.scene import Found, Scene
from detmap.kernels.columns import group_rows
from detmap.kernels.flags import CROWD, DIFFICULT, IGNORE
from detmap.kernels.overlap import box_overlap as overlap
from detmap.kernels.score import match
from detmap.kernels.score.ordering import count_classes, deal_keys, read_keys
from detmap.kernels.score.sweep import read_verdicts
from detmap.protocols.rules import Protocol

NO_CAP = 2**31
_PIXEL_CONVENTIONS = {
    "continuous": overlap.CONTINUOUS,
    "whole pixels": overlap.WHOLE_PIXELS,
    "float32": overlap.SINGLE_PRECISION,
}
_ROLES = {
    "plain": 0,
    "ignored": match.IGNORED,
    "ignored repeatedly": match.IGNORED | match.REUSABLE,
    "difficult": match.IGNORED | match.REUSABLE,
    "region": match.IGNORED | match.REUSABLE | match.REGION,
    "group": match.REUSABLE | match.REGION,
    "absent": match.ABSENT,
}
_NOMINAL_SIDE = 640.0  # Ultralytics' IoU has an epsilon that is meant for pixels


class Block(NamedTuple):
    """The thresholds and size ranges that share one word of lanes."""

    thresholds: range
    sizes: range
    fates: match.Fates

    def lane(self, threshold: int, size: int = 0) -> int:
        return self.sizes.index(size) * len(self.thresholds) + self.thresholds.index(threshold)


class Ranked(NamedTuple):
    """Class c has the detections rows[starts[c]:starts[c + 1]], best first. Dropped ones are left out."""

    rows: np.ndarray
    starts: np.ndarray


class Verdicts(NamedTuple):
    """Each detection's fate at one threshold, over all sizes."""

    hit: np.ndarray
    counts: np.ndarray  # as a true or a false positive


@dataclass(frozen=True)
class Matches:
    """The outcome for every detection and object of a scene, row for row."""

    scene: Scene
    protocol: Protocol
    blocks: tuple[Block, ...]
    order: np.ndarray  # detections by image, then by falling score
    crowded_images: int = 0  # with more objects than the cap let their detections find
    most_threads: int | None = None

    @property
    def threads(self) -> int:
        return thread_count(self.most_threads, len(self.order))

    @property
    def rank(self) -> np.ndarray:
        return self.blocks[0].fates.rank

    @property
    def object_counts(self) -> np.ndarray:
        """Whether each object has to be found."""
        return (self.blocks[0].fates.counted & 1).view(bool)

    @cached_property
    def ranked(self) -> Ranked:
        return _rank(self)

    def block(self, threshold: int, size: int = 0) -> Block:
        return next(block for block in self.blocks if threshold in block.thresholds and size in block.sizes)

    def verdicts(self, threshold: int) -> Verdicts:
        block = self.block(threshold)
        hit, counts = np.empty((2, len(self.rank)), bool)
        read_verdicts(block.fates.state, block.fates.lanes, block.lane(threshold), counts.view("u1"), hit.view("u1"))
        return Verdicts(hit, counts)

    def notes(self) -> list[str]:
        """What the protocol did with the input that its figures do not show."""
        protocol, notes = self.protocol, []
        if self.crowded_images:
            notes.append(
                f"The cap of {protocol.caps[-1]:,} detections per image{' and class' * (protocol.cap_per == 'class')} "
                "is "
                f"below the number of objects in {counted(self.crowded_images, 'image')}, so some cannot be found. "
                "--max-dets raises it."
            )
        difficult_in = self.scene.objects.image[self.scene.objects.flags >= DIFFICULT]
        if difficult := len(difficult_in) and np.count_nonzero(np.isin(difficult_in, self.scene.scored_images)):
            notes.append(f"Marked difficult, and so not counted as missed: {counted(difficult, 'object')}.")
        if self.scene.truth.normalised and len(protocol.sizes) > 1:
            notes.append("The image sizes are unknown, so the figures by object size are undefined.")
        if protocol.federated and not len(self.scene.image_labels.image):
            notes.append(
                f"No image has verified labels beside its boxes, so {protocol.name} drops every detection of a class "
                "that has no box in its image. For Open Images, pass its labels with --image-labels; for labels that "
                "are complete, choose another protocol."
            )
        if not self.object_counts.any():
            notes.append("There are no objects to find, so mAP is undefined.")
        return notes

    def with_ranking(self, ranked: Ranked) -> "Matches":
        """Supply a ranking that is known already."""
        self.__dict__["ranked"] = ranked
        return self

    def at_threshold(self, threshold: float) -> "Matches":
        """The same scene at one threshold over all sizes, with each detection's object and overlap."""
        protocol = replace(self.protocol, thresholds=(threshold,), sizes=self.protocol.sizes[:1])
        matches = match_scene(self.scene, protocol, self.threads, partners=True).with_ranking(self.ranked)
        images = self.scene.scored_images
        return matches if len(images) == len(self.scene.truth.images) else matches.of_images(images)

    def of_images(self, images: np.ndarray) -> "Matches":
        """These matches with only some images counted. Matching is by image, so nothing is matched again."""
        kept = np.zeros(len(self.scene.truth.images), bool)
        kept[images] = True
        found, objects = kept.take(self.scene.found.image), kept.take(self.scene.objects.image)
        ranks = np.where(found, self.rank, np.int32(-1))

        def narrowed(fates: match.Fates) -> match.Fates:
            return fates._replace(rank=ranks, state=fates.state * found, counted=fates.counted * objects)

        blocks = tuple(block._replace(fates=narrowed(block.fates)) for block in self.blocks)
        places = np.flatnonzero(found.take(self.ranked.rows))
        subset = replace(self, scene=replace(self.scene, scored_images=images), blocks=blocks, crowded_images=0)
        return subset.with_ranking(Ranked(self.ranked.rows[places], np.searchsorted(places, self.ranked.starts)))


def grouped(groups: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows of each group in their own order, and where each group starts."""
    order, starts = memory.empty(len(groups), np.int32), np.zeros(count + 2, np.int64)
    group_rows(groups, starts, order)
    return order, starts[:-1]


def by_image(table: Found | Objects | ImageLabels, scene: Scene) -> match.Grouped:
    return match.Grouped(*grouped(table.image, len(scene.truth.images)), table.label)


def _objects_by_image(scene: Scene) -> match.Grouped:
    """A crowded image's objects go from left to right, so that matching can pass over the distant ones."""
    objects = by_image(scene.objects, scene)
    if len(objects.order) > overlap.SLAB:
        for image in np.flatnonzero(np.diff(objects.starts) > overlap.SLAB):
            rows = objects.order[objects.starts[image] : objects.starts[image + 1]]
            rows[:] = rows[np.argsort(scene.objects.boxes[rows, 0])]
    return objects


def lane_blocks(protocol: Protocol) -> list[tuple[range, range]]:
    """Cut the grid of thresholds and size ranges into parts that fit a word."""
    sizes, thresholds = range(len(protocol.sizes)), range(len(protocol.thresholds))
    width = match.MOST_LANES // min(len(sizes), match.MOST_RANGES)
    return [
        (thresholds[first : first + width], sizes[size : size + match.MOST_RANGES])
        for size in sizes[:: match.MOST_RANGES]
        for first in thresholds[::width]
    ]


def _roles(objects: Objects, protocol: Protocol) -> np.ndarray:
    flags = np.arange(2 * DIFFICULT)
    roles = np.where(flags & CROWD, _ROLES[protocol.crowds], 0) | np.where(
        flags & DIFFICULT, _ROLES[protocol.difficult], 0
    )
    roles |= np.where(flags & IGNORE, match.IGNORED * protocol.reads_ignore, 0)
    by_object = roles.astype(np.uint8).take(objects.flags)
    if protocol.drops_empty == "both":
        by_object[objects.areas <= 0] = match.ABSENT
    return by_object


def matching_inputs(scene: Scene, protocol: Protocol) -> match.Inputs:
    found, objects = scene.found, scene.objects
    boxes, object_boxes = found.boxes, objects.boxes
    if scene.truth.normalised and protocol.pixels == "whole pixels":
        raise InputError(
            f"The {protocol.name} protocol counts whole pixels, but {scene.truth.name} gives fractions of images "
            "whose sizes are unknown. Put the images beside the labels, or choose another protocol."
        )
    if scene.truth.normalised and protocol.pixels == "float32":
        boxes, object_boxes = boxes * _NOMINAL_SIDE, object_boxes * _NOMINAL_SIDE
    return match.Inputs(
        objects=_objects_by_image(scene),
        object_boxes=object_boxes,
        object_areas=objects.areas,
        roles=_roles(objects, protocol),
        found=by_image(found, scene),
        boxes=boxes,
        areas=np.empty(0) if found.areas is None else found.areas,
        scores=found.scores,
        listed=by_image(scene.image_labels, scene),
        verdicts=scene.image_labels.verdicts,
    )


def matching_rules(protocol: Protocol, thresholds: range, sizes: range, normalised: bool = False) -> match.Rules:
    least = np.minimum([protocol.thresholds[index] for index in thresholds], 1 - 1e-10)
    if protocol.pixels == "float32":
        least = least.astype(np.float32).astype(np.float64)
    ranges = np.array([protocol.sizes[index][1:] for index in sizes], np.float64)
    if normalised:
        ranges[np.array(sizes) > 0] = np.nan  # no area in pixels, so nothing is small or large
    cap = protocol.caps[-1] if protocol.caps else NO_CAP
    return match.Rules(
        thresholds=least if protocol.equal_counts else np.nextafter(least, np.inf),
        ranges=ranges,
        pixels=_PIXEL_CONVENTIONS[protocol.pixels],
        best_only=protocol.matcher == "best only",
        later_wins=protocol.iou_ties == "later",
        class_cap=cap if protocol.cap_per == "class" else NO_CAP,
        image_cap=cap if protocol.cap_per == "image" else NO_CAP,
        federated=protocol.federated,
        drop_empty=protocol.drops_empty != "nothing",
    )


def largest_group(starts: np.ndarray, part: slice) -> int:
    return int(np.diff(starts[part.start : part.stop + 1]).max(initial=0))


def scratch_with_room(objects: int, detections: int, classes: int) -> match.Scratch:
    """For images of up to this many objects and detections."""
    return match.Scratch(
        classes=np.zeros((classes, 4), np.int32),
        objects=np.empty((objects, 4), np.int64),
        boxes=np.empty((objects, 5)),
        stripes=np.empty((objects // 64 + 1, 4 * overlap.MOST_STRIPES), np.int64),
        slabs=np.empty((objects // overlap.SLAB, 2)),
        candidates=np.empty(objects, np.int32),
        overlaps=np.empty(objects),
        spare=np.empty(detections, np.int32),
    )


def scratch_for(inputs: match.Inputs, classes: int, images: slice) -> match.Scratch:
    return scratch_with_room(
        largest_group(inputs.objects.starts, images), largest_group(inputs.found.starts, images), classes
    )


def empty_fates(detections: int, objects: int, partner_lanes: int = 0) -> match.Fates:
    partners = (detections if partner_lanes else 0, partner_lanes)
    return match.Fates(
        rank=memory.empty(detections, np.int32),
        state=memory.empty(detections, np.uint8),
        lanes=memory.empty((detections, 2), np.int64),
        counted=np.empty(objects, np.uint8),
        partner=np.full(partners, -1, np.int32),
        partner_overlap=np.full(partners, np.nan),
    )


def match_scene(scene: Scene, protocol: Protocol, threads: int | None = None, *, partners: bool = False) -> Matches:
    """With `partners`, each outcome also says which object a detection matched, and how well."""
    most_threads, threads = threads, thread_count(threads, len(scene.found.scores))
    inputs = matching_inputs(scene, protocol)
    if protocol.cap_grows:
        present = scene.objects.image[inputs.roles & match.ABSENT == 0]
        protocol = replace(protocol, caps=(int(np.bincount(present).max(initial=protocol.caps[-1])),), cap_grows=False)
    parts = balanced_slices(inputs.found.starts + inputs.objects.starts, threads)

    def settle(thresholds: range, sizes: range) -> tuple[Block, int]:
        rules = matching_rules(protocol, thresholds, sizes, scene.truth.normalised)
        fates = empty_fates(len(inputs.scores), len(inputs.roles), partners * len(thresholds) * len(sizes))

        def run(images: slice) -> int:
            scratch = scratch_for(inputs, len(scene.classes), images)
            return match.match_images(inputs, images.start, images.stop, rules, fates, scratch)

        return Block(thresholds, sizes, fates), sum(run_all(run, parts, threads))

    blocks, crowded = zip(*(settle(*part) for part in lane_blocks(protocol)), strict=True)
    return Matches(scene, protocol, blocks, inputs.found.order, crowded[0], most_threads)


def _rank(matches: Matches) -> Ranked:
    """Deal detections out by class in image order, then sort each class's keys, for which numpy has vector code."""
    found, order, rank, threads = matches.scene.found, matches.order, matches.rank, matches.threads
    parts = even_slices(len(order), threads)
    counts = np.zeros((len(parts), len(matches.scene.classes)), np.int64)
    run_all(lambda part: count_classes(order[parts[part]], found.label, rank, counts[part]), range(len(parts)), threads)
    starts = np.concatenate([[0], counts.sum(axis=0).cumsum()])
    places = starts[:-1] + counts.cumsum(axis=0) - counts
    keys, rows, ranked = (memory.empty(starts[-1], dtype) for dtype in (np.int64, np.int32, np.int32))

    def deal(part: int) -> None:
        deal_keys(order[parts[part]], found.label, rank, found.scores, places[part].copy(), keys, rows)

    def sort(classes: slice) -> None:
        bounds = starts[classes.start : classes.stop + 1]
        for start, stop in zip(bounds.tolist(), bounds[1:].tolist(), strict=False):
            if stop - start > 1:
                keys[start:stop].sort()
        read_keys(keys, bounds, found.scores, rows, ranked)

    run_all(deal, range(len(parts)), threads)
    run_all(sort, balanced_slices(starts, threads), threads)
    return Ranked(ranked, starts)
