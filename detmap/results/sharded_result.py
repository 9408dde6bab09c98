"""What `evaluate_shards` returns: a `Result` that is worked out a few classes at a time."""

from collections.abc import Sequence
from functools import cached_property
from types import SimpleNamespace
from typing import Any, NamedTuple, NoReturn, Self

import numpy as np

from detmap.base.errors import InputError, shown, some
from detmap.base.hints import IdList
from detmap.base.messages import Note, Remedy
from detmap.data.ids import Catalog
from detmap.kernels.score.sweep import Positives
from detmap.matching.sharded import ShardedOutcomes
from detmap.metrics.accumulate import Accumulated, accumulate, full_arrays
from detmap.metrics.crowding import crowding_notes, within_crowding
from detmap.metrics.operating import Sweep, positives_of
from detmap.protocols.figures import Crowding
from detmap.results.display import Display
from detmap.results.result import Result


def _refuse_analysis() -> NoReturn:
    raise InputError(
        "This needs the shapes or the rows of single images, which evaluate_shards drops. Call evaluate on one shard, "
        "or on a sample of the images."
    )


class Remnant(SimpleNamespace):
    """What is left of `Matches`, a scene or a ground truth. Asking for anything else says that it was dropped."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # pickle and notebooks ask for such names
            raise AttributeError(name)
        _refuse_analysis()


class ShardedDataset(NamedTuple):
    outcomes: ShardedOutcomes
    images: Catalog
    classes: Catalog
    scored_images: np.ndarray
    scored_classes: np.ndarray
    frequencies: list[str | None] | None
    crowd_indexes: np.ndarray

    def remnant(self, starts: np.ndarray) -> Any:
        scene = Remnant(
            truth=Remnant(images=self.images, frequencies=self.frequencies, crowd_indexes=self.crowd_indexes),
            classes=self.classes,
            class_ids=[self.classes.ids[label] for label in self.scored_classes.tolist()],
            scored_images=self.scored_images,
            scored_classes=self.scored_classes,
        )
        protocol, of_images = self.outcomes.protocol, self.outcomes.of_images
        return Remnant(protocol=protocol, scene=scene, ranked=Remnant(starts=starts), of_images=of_images)


class ClassTotals(NamedTuple):
    table: Accumulated
    starts: np.ndarray  # the detections within the cap, summed over the classes before each

    @classmethod
    def of(cls, outcomes: ShardedOutcomes) -> Self:
        parts = [(accumulate(part), np.diff(part.ranked.starts)) for part in outcomes.by_classes()]
        tables, counts = zip(*parts, strict=True)
        *columns, precisions, _ = zip(*tables, strict=True)
        objects, ap, recall = (np.concatenate(column, axis=-1) for column in columns)
        precision = [np.concatenate(size, axis=-1) for size in zip(*precisions, strict=True)]
        return cls(Accumulated(objects, ap, recall, precision, objects > 0), np.concatenate([[0], *counts]).cumsum())


class ShardedSweep(Sweep):
    """Scores and verdicts, without the rows that they came from."""

    def __init__(self, matches: Any, outcomes: ShardedOutcomes, objects: np.ndarray, iou: float) -> None:
        thresholds, room = outcomes.protocol.thresholds, int(matches.ranked.starts[-1])
        if (index := outcomes.protocol.threshold_index(iou)) is None:
            raise InputError(
                f"The shards were matched at {some(thresholds, 10)}, and not at {shown(iou)}.",
                Remedy("iou", None, "to evaluate_shards with that threshold too"),
            )
        starts, scores, hit = [0], np.empty(room), np.empty(room, np.uint8)
        for part in outcomes.by_classes():
            own = positives_of(part, index)
            count, first = own.starts[-1], starts[-1]
            scores[first : first + count], hit[first : first + count] = own.negated_scores[:count], own.hit[:count]
            starts += (first + own.starts[1:]).tolist()
        self.matches, self.iou = matches, thresholds[index]
        self._images = np.zeros(room, np.int32)  # all weigh the same; zeros that are only read take no memory
        self._hold(Positives(np.array(starts, np.int64), self._images, scores, hit), objects)

    @property
    def rows(self) -> np.ndarray:
        _refuse_analysis()


class ShardedResult(Result):
    """The figures, per-class figures, operating points and curves of a `Result`. Other analysis is refused."""

    def __init__(self, dataset: ShardedDataset, notes: Sequence[Note], conf: float | None) -> None:
        self._outcomes, rules = dataset.outcomes, dataset.outcomes.protocol
        self._table, starts = ClassTotals.of(self._outcomes)
        self.matches, self.protocol, self.geometry = dataset.remnant(starts), rules.name, rules.geometry
        self.conf, self.groups, self.extras, self._reading_notes = conf, None, {}, notes
        self._sweeps, self._drawn, self._display = {}, {}, Display(conf)
        self.stats = {name: self._value(figure) for name, figure in rules.listed_figures.items()}

    def _within(self, crowding: Crowding) -> tuple[Any, Accumulated]:
        part: Any = within_crowding(self.matches, crowding)
        return part, ClassTotals.of(part).table

    def _new_sweep(self, iou: float) -> Sweep:
        return ShardedSweep(self.matches, self._outcomes, self._table.objects[0], iou)

    def subset(self, images: IdList) -> Result:
        _refuse_analysis()

    @cached_property
    def notes(self) -> list[str]:
        """How the shards were read, and what lowers a fair score."""
        return list(map(str, [*self._reading_notes, *crowding_notes(self.matches)]))

    @cached_property
    def _arrays(self) -> tuple[np.ndarray, ...]:
        parts = [full_arrays(part, np.arange(part.class_count))[:2] for part in self._outcomes.by_classes()]
        scored = self.matches.scene.scored_classes
        return tuple(np.concatenate(same, axis=-3).take(scored, axis=-3) for same in zip(*parts, strict=True))
