"""Cut `Outcomes` up and join them, without matching again."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from detmap.kernels.score import match
from detmap.matching.arguments import empty_fates, grouped
from detmap.matching.outcomes import Block, Outcomes

_COLUMNS = ("image", "label", "scores", "object_image", "object_label")
_FATES = ("rank", "state", "lanes", "counted")


def by_rising_image(image: np.ndarray) -> np.ndarray:
    """The rows by image, and in their own order within each."""
    return grouped(image, int(image.max(initial=0)) + 1)[0]


def concatenated(parts: Sequence[Outcomes]) -> Outcomes:
    """End to end. The parts, at least one, share a protocol and the positions of images and classes.

    Tied scores rank by image, as in pycocotools, so the parts' order plays no role unless they share an image.
    """
    columns: dict[str, Any] = {name: np.concatenate([getattr(part, name) for part in parts]) for name in _COLUMNS}
    blocks = tuple(
        same[0]._replace(
            fates=empty_fates(0, 0)._replace(
                **{name: np.concatenate([getattr(block.fates, name) for block in same]) for name in _FATES}
            )
        )
        for same in zip(*(part.blocks for part in parts), strict=True)
    )
    firsts = np.cumsum([0, *(len(part.scores) for part in parts[:-1])]).tolist()
    order = np.concatenate([part.order + first for part, first in zip(parts, firsts, strict=True)])
    return Outcomes(
        protocol=parts[0].protocol,
        class_count=max(part.class_count for part in parts),
        blocks=blocks,
        order=order[by_rising_image(columns["image"][order])],
        most_threads=parts[0].most_threads,
        **columns,
    )


def taken(outcomes: Outcomes, rows: np.ndarray, objects: np.ndarray) -> Outcomes:
    """These detections and objects alone. In each image and class, `rows` go by falling score."""

    def kept(fates: match.Fates) -> match.Fates:
        state, lanes = fates.state.take(rows), fates.lanes.take(rows, axis=0)
        lanes *= (state >= match.MATCHED)[:, None]  # elsewhere they were never written
        return empty_fates(0, 0)._replace(
            rank=fates.rank.take(rows), state=state, lanes=lanes, counted=fates.counted.take(objects)
        )

    image = outcomes.image.take(rows)
    return Outcomes(
        protocol=outcomes.protocol,
        class_count=outcomes.class_count,
        image=image,
        label=outcomes.label.take(rows),
        scores=outcomes.scores.take(rows),
        object_image=outcomes.object_image.take(objects),
        object_label=outcomes.object_label.take(objects),
        blocks=tuple(block._replace(fates=kept(block.fates)) for block in outcomes.blocks),
        order=by_rising_image(image),
        most_threads=outcomes.most_threads,
    )


def of_size(outcomes: Outcomes, size: int) -> Outcomes:
    """As if the protocol had this size range alone."""

    def narrowed(block: Block) -> Block:
        fates, place, width = block.fates, block.sizes.index(size), len(block.thresholds)
        fates = fates._replace(
            state=(fates.state >> place) & 1 | fates.state & match.MATCHED,
            lanes=(fates.lanes >> place * width) & (1 << width) - 1,
            counted=(fates.counted >> place) & 1,
        )
        return Block(block.thresholds, range(1), fates)

    return replace(
        outcomes,
        protocol=replace(outcomes.protocol, sizes=outcomes.protocol.sizes[size : size + 1]),
        blocks=tuple(narrowed(block) for block in outcomes.blocks if size in block.sizes),
    )
