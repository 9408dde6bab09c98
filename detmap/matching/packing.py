"""Outcomes in few bytes, from which any run of classes can be had back."""

from typing import NamedTuple, Self

import numpy as np

from detmap.kernels.score import match
from detmap.matching.arguments import empty_fates, grouped
from detmap.matching.outcomes import Block, Outcomes, lane_blocks
from detmap.protocols.rules import Protocol


def _narrow(counts: np.ndarray) -> np.ndarray:
    return counts.astype(np.min_scalar_type(int(counts.max(initial=0))))


def _single_if_exact(scores: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        single = scores.astype(np.float32)
    return single if np.array_equal(single, scores) else scores


class PackedFates(NamedTuple):
    state: np.ndarray
    lanes: np.ndarray  # of the matched detections alone
    lane_starts: np.ndarray  # by class
    counted: np.ndarray

    @classmethod
    def of(cls, fates: match.Fates, rows: np.ndarray, starts: np.ndarray, objects: np.ndarray) -> Self:
        state = fates.state.take(rows)
        matched = np.flatnonzero(state >= match.MATCHED)
        return cls(state, fates.lanes.take(rows[matched], axis=0), matched.searchsorted(starts), fates.counted[objects])


class Packed(NamedTuple):
    """Rows go by class, then by image, then by falling score. Dropped detections are left out."""

    starts: np.ndarray  # by class
    image: np.ndarray
    scores: np.ndarray
    rank: np.ndarray
    object_starts: np.ndarray
    object_image: np.ndarray
    fates: tuple[PackedFates, ...]  # for each block of lanes

    @classmethod
    def of(cls, outcomes: Outcomes) -> Self:
        kept = outcomes.order[outcomes.rank.take(outcomes.order) >= 0]
        by_class, starts = grouped(outcomes.label.take(kept), outcomes.class_count)
        rows, (objects, object_starts) = kept.take(by_class), grouped(outcomes.object_label, outcomes.class_count)
        return cls(
            starts,
            _narrow(outcomes.image.take(rows)),
            _single_if_exact(outcomes.scores.take(rows)),
            _narrow(outcomes.rank.take(rows)),
            object_starts,
            _narrow(outcomes.object_image.take(objects)),
            tuple(PackedFates.of(block.fates, rows, starts, objects) for block in outcomes.blocks),
        )

    def unpacked(self, classes: slice, labels: np.ndarray, images: np.ndarray, protocol: Protocol) -> Outcomes:
        """These classes under the new `labels`, with each image at its new position, or left out if that is negative.

        The protocol's cap may be lower than the one that was matched under: no detection affects a better one.
        """

        def span(starts: np.ndarray) -> slice:
            return slice(starts[classes.start], starts[classes.stop])

        def labelled(starts: np.ndarray) -> np.ndarray:
            return labels.repeat(np.diff(starts[classes.start : classes.stop + 1]))

        rows, objects = span(self.starts), span(self.object_starts)
        image, object_image = images.take(self.image[rows]), images.take(self.object_image[objects])
        rank = self.rank[rows].astype(np.int32)
        rank[(image < 0) | (rank >= (protocol.caps[-1] if protocol.caps else np.inf))] = -1

        def restored(fates: PackedFates) -> match.Fates:
            state, lanes = fates.state[rows], np.zeros((len(rank), 2), np.int64)
            lanes[state >= match.MATCHED] = fates.lanes[span(fates.lane_starts)]
            counted = fates.counted[objects] * (object_image >= 0)
            return empty_fates(0, 0)._replace(rank=rank, state=state * (rank >= 0), lanes=lanes, counted=counted)

        parts = zip(lane_blocks(protocol), self.fates, strict=True)
        return Outcomes(
            protocol=protocol,
            class_count=int(labels.max(initial=-1)) + 1,
            image=image,
            label=labelled(self.starts),
            scores=self.scores[rows].astype(np.float64),
            object_image=object_image,
            object_label=labelled(self.object_starts),
            blocks=tuple(Block(*lanes, restored(fates)) for lanes, fates in parts),
            order=np.flatnonzero(rank >= 0).astype(np.int32),
        )
