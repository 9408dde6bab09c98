"""Outcomes together with the scene that they are for."""

from dataclasses import dataclass, replace

import numpy as np

from detmap.base.threads import balanced_slices, run_all, thread_count
from detmap.data.scene import Scene
from detmap.geometry import geometry_named
from detmap.kernels.score import match
from detmap.kernels.score.assignment import match_images
from detmap.matching.arguments import empty_fates, matching_rules, roles_of, scratch_for
from detmap.matching.outcomes import Block, Outcomes, Ranked, lane_blocks
from detmap.matching.pairs import inputs_with_pairs
from detmap.protocols.rules import Protocol


@dataclass(frozen=True, kw_only=True)
class Matches(Outcomes):
    """The scene's shapes are still at hand, so it can be matched again for analysis."""

    scene: Scene
    starts: np.ndarray  # where each image's detections start in `order`
    object_starts: np.ndarray  # likewise, the objects in the images before it
    before_growing: Protocol | None  # if its cap grew to suit these images
    pairs: match.ListedPairs  # those that reach the lowest threshold
    crowded_images: int  # with more objects than the cap let their detections find

    def at_threshold(self, threshold: float) -> "Matches":
        """The same scene at one threshold over all sizes, with each detection's object and overlap."""
        protocol = replace(self.protocol, thresholds=(threshold,), sizes=self.protocol.sizes[:1])
        pairs = self.pairs if threshold >= min(self.protocol.thresholds) else None
        matches = match_scene(self.scene, protocol, self.threads, partners=True, pairs=pairs)
        matches = replace(matches, known_ranking=self.ranked)
        images = self.scene.scored_images
        return matches if len(images) == len(self.scene.truth.images) else matches.of_images(images)

    def of_images(self, images: np.ndarray) -> "Matches":
        """These matches with only some images counted. Matching is by image, so they serve unless the cap grew."""
        if self.before_growing is not None:
            return match_scene(self.scene.narrowed(images, None), self.before_growing, self.most_threads)
        kept = np.zeros(len(self.scene.truth.images), bool)
        kept[images] = True
        found, objects = kept.take(self.image), kept.take(self.object_image)
        ranks = np.where(found, self.rank, np.int32(-1))

        def narrowed(fates: match.Fates) -> match.Fates:
            return fates._replace(rank=ranks, state=fates.state * found, counted=fates.counted * objects)

        places = np.flatnonzero(found.take(self.ranked.rows))
        return replace(
            self,
            scene=self.scene._replace(scored_images=images),
            blocks=tuple(block._replace(fates=narrowed(block.fates)) for block in self.blocks),
            known_ranking=Ranked(self.ranked.rows[places], np.searchsorted(places, self.ranked.starts)),
            crowded_images=0,
        )


def grown_cap(scene: Scene, protocol: Protocol) -> int:
    present = scene.objects.image[roles_of(scene.objects, protocol) & match.ABSENT == 0]
    return int(np.bincount(present).max(initial=protocol.caps[-1]))


def match_scene(
    scene: Scene,
    protocol: Protocol,
    threads: int | None = None,
    *,
    partners: bool = False,
    pairs: match.ListedPairs | None = None,
) -> Matches:
    """With `partners`, each outcome also says which object a detection matched, and how well.

    `pairs` are this scene's, if they were measured already.
    """
    work = (len(scene.found.scores) + len(scene.objects.flags)) * geometry_named(protocol.geometry).cost
    most_threads, threads = threads, thread_count(threads, work)
    asked = protocol
    if protocol.cap_grows:
        protocol = replace(protocol, caps=(grown_cap(scene, protocol),), cap_grows=False)
    inputs = inputs_with_pairs(scene, protocol, min(protocol.thresholds), False, threads, pairs)
    parts = balanced_slices(inputs.found.starts + inputs.objects.starts, threads)

    def settle(thresholds: range, sizes: range) -> tuple[Block, int]:
        rules = matching_rules(protocol, thresholds, sizes, scene.truth.normalised)
        partner_lanes = len(thresholds) * len(sizes) if partners else 0
        fates = empty_fates(len(inputs.scores), len(inputs.roles), partner_lanes)

        def run(images: slice) -> int:
            scratch = scratch_for(inputs, len(scene.classes), images)
            return match_images(inputs, images.start, images.stop, rules, fates, scratch)

        return Block(thresholds, sizes, fates), sum(run_all(run, parts, threads))

    blocks, crowded = zip(*(settle(*part) for part in lane_blocks(protocol)), strict=True)
    return Matches(
        protocol=protocol,
        class_count=len(scene.classes),
        image=scene.found.image,
        label=scene.found.label,
        scores=scene.found.scores,
        object_image=scene.objects.image,
        object_label=scene.objects.label,
        blocks=blocks,
        order=inputs.found.order,
        most_threads=most_threads,
        scene=scene,
        before_growing=None if protocol.caps == asked.caps else asked,
        starts=inputs.found.starts,
        object_starts=inputs.objects.starts,
        pairs=inputs.pairs,
        crowded_images=crowded[0],
    )
