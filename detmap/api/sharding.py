"""Score a dataset that comes in shards, here or on an executor."""

import os
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Unpack

import numpy as np

from detmap.api.one_shard import MatchedShard, match_shard
from detmap.api.options import Options, ScoringKeywords
from detmap.api.small_shards import check_together
from detmap.api.sources import PredictionSource, TruthSource
from detmap.base.errors import InputError, counted, shown
from detmap.base.hints import Id
from detmap.base.messages import Note, Remedy
from detmap.data.ids import Catalog, in_order
from detmap.diagnosis.sample import MOST_IMAGES
from detmap.joining.shard_catalogs import Agreement, check_all_found
from detmap.matching.sharded import PlacedShard, ShardedOutcomes
from detmap.protocols.rules import Protocol
from detmap.results.confidences import checked_conf
from detmap.results.sharded_result import ShardedDataset, ShardedResult

_MOST_NOTES = 10


class Job(NamedTuple):
    name: str
    match: Callable[[Options], MatchedShard]


def _jobs(pairs: Iterable[tuple[TruthSource, PredictionSource]], options: Options) -> Iterator[Job]:
    for number, pair in enumerate(pairs):
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise InputError(f"Each shard must be a pair of ground truth and predictions, not {shown(pair)}.")
        name = f"shard {number}" + (f" ({os.fsdecode(pair[0])})" if isinstance(pair[0], str | os.PathLike) else "")
        is_sampled = number < MOST_IMAGES and options.on_suspicion != "skip"
        yield Job(name, partial(match_shard, name, *pair, is_sampled))


def _outcome(job: Job, result: Callable[[], MatchedShard]) -> tuple[Job, MatchedShard]:
    try:
        return job, result()
    except Exception as error:
        error.add_note(f"This happened in {job.name}, so no score is given.")
        raise


def _matched(
    jobs: Iterable[Job], options: Options, executor: Executor | None, in_flight: int
) -> Iterator[tuple[Job, MatchedShard]]:
    """In the order given, so that the same fault is the first in every run."""
    if executor is None:
        yield from (_outcome(job, partial(job.match, options)) for job in jobs)
        return
    waiting: deque[tuple[Job, Future[MatchedShard]]] = deque()
    try:
        for job in jobs:
            waiting.append((job, executor.submit(partial(job.match, options))))
            if len(waiting) == in_flight:
                job, future = waiting.popleft()
                yield _outcome(job, future.result)
        while waiting:
            job, future = waiting.popleft()
            yield _outcome(job, future.result)
    finally:
        for _, future in waiting:
            future.cancel()


def _in_one_geometry(
    jobs: Iterable[Job], options: Options, executor: Executor | None, in_flight: int
) -> Iterator[MatchedShard]:
    """A shard without predictions waits for one that shows the geometry, and is matched again if that is another."""
    geometry, unsettled = options.rules.geometry, list[tuple[Job, MatchedShard]]()
    for job, shard in _matched(jobs, options, executor, in_flight):
        if shard.shows_geometry:
            geometry = geometry or shard.protocol.geometry
        else:
            unsettled.append((job, shard))
        if unsettled and geometry is not None:
            if geometry != unsettled[0][1].protocol.geometry:
                again = [job for job, _ in unsettled]
                unsettled = list(_matched(again, options.with_geometry(geometry), executor, in_flight))
            yield from (settled for _, settled in unsettled)
            unsettled = []
        if shard.shows_geometry:
            yield shard
    yield from (shard for _, shard in unsettled)


def _check_same_rules(first: MatchedShard, shard: MatchedShard) -> None:
    names = first.ids.name, shard.ids.name
    for field, option in (("geometry", "geometry"), ("name", "protocol"), ("sigmas", "sigmas")):
        ours, theirs = getattr(first.protocol, field), getattr(shard.protocol, field)
        if ours != theirs and None not in (ours, theirs):  # a shard without objects may show no skeleton
            raise InputError(
                f"The shards differ in {option}: {shown(ours)} in {names[0]}, and {shown(theirs)} in {names[1]}.",
                Remedy(option, None, "to score all alike"),
            )


def _check_same_unit(shards: Sequence[MatchedShard]) -> None:
    if len(names := {shard.normalised: shard.ids.name for shard in reversed(shards) if shard.has_objects}) > 1:
        raise InputError(
            f"Of {names[False]} and {names[True]}, only one has its images' sizes. Give them in every shard."
        )


def _notes(shards: Sequence[MatchedShard]) -> list[Note]:
    """What all shards say is said once, and the rest names its shard."""
    sources: dict[Note, list[str]] = {}
    for shard in shards:
        for note in dict.fromkeys(shard.notes):
            sources.setdefault(note, []).append(shard.ids.name)
    notes: list[Note] = []
    for note, names in sorted(sources.items(), key=lambda entry: -len(entry[1]))[:_MOST_NOTES]:
        others = f" and {counted(len(names) - 1, 'other')}" if len(names) > 1 else ""
        notes.append(f"In {'each shard' if len(names) == len(shards) else names[0] + others}: {note}")
    if len(sources) > _MOST_NOTES:
        notes.append(f"Not shown: {counted(len(sources) - _MOST_NOTES, 'more note')} on single shards.")
    return notes


def _positions(catalog: Catalog, parts: Iterable[Sequence[Id]]) -> list[np.ndarray]:
    places = dict(zip(catalog.ids, range(len(catalog)), strict=True))
    return [np.fromiter(map(places.__getitem__, ids), np.int32, len(ids)) for ids in parts]


def _as_one(
    shards: Sequence[MatchedShard], protocol: Protocol, agreement: Agreement, threads: int | None
) -> ShardedDataset:
    images, classes = agreement.images(), agreement.classes()
    if caps := [shard.cap for shard in shards if shard.cap is not None]:
        protocol = replace(protocol, caps=(max(caps),))
    image_places = _positions(images, (shard.ids.images for shard in shards))
    class_places = _positions(classes, (shard.ids.classes.ids for shard in shards))
    placed = list(map(PlacedShard, (shard.packed for shard in shards), image_places, class_places))
    is_scored, crowd_indexes = np.zeros(len(images), bool), np.empty(len(images))
    scored_classes, frequencies = set[int](), dict[Id, str | None]()
    for shard, (_, own_images, labels) in zip(shards, placed, strict=True):
        is_scored[own_images[shard.scored_images]], crowd_indexes[own_images] = True, shard.crowd_indexes
        scored_classes.update(labels[shard.scored_classes].tolist())
        frequencies |= shard.frequencies
    # Pooled classes have no frequencies.
    by_class = list(map(frequencies.get, classes.ids)) if frequencies.keys() == {*classes.ids} else None
    outcomes = ShardedOutcomes(protocol, len(classes), placed, threads)
    scored = np.flatnonzero(is_scored), np.array(in_order(scored_classes), np.int64)
    return ShardedDataset(outcomes, images, classes, *scored, by_class, crowd_indexes)


def evaluate_shards(
    pairs: Iterable[tuple[TruthSource, PredictionSource]],
    executor: Executor | None = None,
    *,
    in_flight: int = 16,
    conf: float | None = None,
    **keywords: Unpack[ScoringKeywords],
) -> ShardedResult:
    """Score pairs of ground truth and predictions as one dataset, keeping only each detection's outcome.

    Args:
        pairs: each as `evaluate` takes its two sides, and with images of its own. It may be a generator.
        executor: where the shards are read and matched; by default here, one after another.
        in_flight: the most shards that the executor is given at a time.
        conf: the confidence at which P, R and F1 are printed.
        keywords: `evaluate`'s rules and reading options.

    Raises:
        InputError: if a shard is broken or ambiguous, or the shards do not fit together.
    """
    options, conf = Options.of(**keywords), checked_conf(conf)
    if options.run.no_scores:
        raise InputError("evaluate_shards needs scores. Without them, call evaluate on each shard and add the counts.")
    if in_flight < 1:
        raise InputError(f"in_flight is {shown(in_flight)}, but it must be 1 or more.")
    jobs, agreement, shards = _jobs(pairs, options), Agreement(), list[MatchedShard]()
    leading = 0  # the first shard that has sigmas, if any has
    for shard in _in_one_geometry(jobs, options, executor, in_flight):
        shards.append(shard)
        _check_same_rules(shards[leading], shards[-1])
        if shards[-1].protocol.sigmas and not shards[leading].protocol.sigmas:
            leading = len(shards) - 1
        agreement.add(shards[-1].ids)
    if not shards:
        raise InputError("There are no shards. Check the paths or the pattern that lists them.")
    _check_same_unit(shards)
    check_together([shard.sample for shard in shards if shard.sample], shards[leading].protocol, options)
    for field, noun in (("images", "image"), ("classes", "class")):
        found = Counter(value for shard in shards for value in {*(getattr(shard.chosen, field) or ())})
        check_all_found(getattr(options.choices, field) or (), found, noun)
    return ShardedResult(_as_one(shards, shards[leading].protocol, agreement, options.threads), _notes(shards), conf)
