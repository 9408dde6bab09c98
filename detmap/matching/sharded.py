"""The outcomes of many shards as one dataset, which is only ever unpacked a few classes at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from detmap.matching.combining import concatenated
from detmap.matching.outcomes import Outcomes
from detmap.matching.packing import Packed
from detmap.protocols.rules import Protocol

ROWS_AT_A_TIME = 1 << 20


class PlacedShard(NamedTuple):
    packed: Packed
    images: np.ndarray  # the dataset's position for each of the shard's own
    labels: np.ndarray  # likewise; they rise


class ShardedOutcomes(NamedTuple):
    protocol: Protocol
    class_count: int
    shards: Sequence[PlacedShard]
    threads: int | None

    def of_images(self, images: np.ndarray) -> Self:
        kept = np.zeros(sum(len(shard.images) for shard in self.shards), bool)
        kept[images] = True
        shards = [shard._replace(images=np.where(kept[shard.images], shard.images, -1)) for shard in self.shards]
        return self._replace(shards=shards)

    def rows_by_class(self) -> np.ndarray:
        rows = np.zeros(self.class_count, np.int64)
        for shard in self.shards:
            rows[shard.labels] += np.diff(shard.packed.starts)
        return rows

    def by_classes(self) -> Iterator[Outcomes]:
        """Runs of classes in order, at least one. Each numbers its classes from 0."""
        cuts = np.flatnonzero(np.diff(self.rows_by_class().cumsum() // ROWS_AT_A_TIME)) + 1
        for first, stop in pairwise([0, *cuts.tolist(), self.class_count]):
            yield self._classes(first, stop)

    def _classes(self, first: int, stop: int) -> Outcomes:
        parts = []
        for packed, images, labels in self.shards:
            own = slice(*labels.searchsorted([first, stop]))
            parts.append(packed.unpacked(own, labels[own] - first, images, self.protocol))
        return replace(concatenated(parts), class_count=stop - first, most_threads=self.threads)
