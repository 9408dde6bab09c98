"""Rank entries against one ground truth, and say which gaps are more than chance."""

import math
import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import takewhile
from typing import Any, NamedTuple, Unpack

import numpy as np

from detmap.api import pipeline
from detmap.api.options import Options, ScoringKeywords
from detmap.api.sources import LoadedTruth, PredictionSource, TruthSource
from detmap.base.errors import InputError, shown
from detmap.base.hints import Grouping
from detmap.base.messages import Remedy
from detmap.base.progress import tracked
from detmap.data.detections import Detections
from detmap.data.ground_truth import GroundTruth
from detmap.geometry import geometry_named
from detmap.joining.class_names import chosen_classes
from detmap.joining.classes import has_yolo_numbering, yolo_numbering
from detmap.joining.images import chosen_images
from detmap.metrics.bootstrap import Draws
from detmap.metrics.groups import image_groups
from detmap.metrics.intervals import Sampled, check_level, p_values
from detmap.metrics.summary import leading_metric, metric_heading, metric_named
from detmap.protocols.catalogue import named
from detmap.protocols.figures import Figure
from detmap.protocols.rules import Protocol
from detmap.results.confidences import checked_conf
from detmap.results.result import Result
from detmap.results.standings import Entry, Ranking


class _Scored(NamedTuple):
    """All that is kept of an entry."""

    figure: Sampled
    stats: dict[str, float]
    notes: list[str]


def _by_name(entries: Sequence[Any] | Mapping[str, Any]) -> dict[str, Any]:
    if isinstance(entries, Mapping):
        return {str(name): entry for name, entry in entries.items()}
    if isinstance(entries, str | os.PathLike):
        raise InputError("entries must be a list of predictions, or a mapping from names to them.")
    names = [
        os.fsdecode(entry) if isinstance(entry, str | os.PathLike) else f"entry {number}"
        for number, entry in enumerate(entries, 1)
    ]
    if len(set(names)) < len(names):
        raise InputError(f"{shown(Counter(names).most_common(1)[0][0])} is entered twice.")
    folders = [name.rstrip(os.sep).split(os.sep)[:-1] for name in names]
    shared = sum(
        len(parts[0]) + 1 for parts in takewhile(lambda parts: len(set(parts)) == 1, zip(*folders, strict=False))
    )
    return {name[shared:]: entry for name, entry in zip(names, entries, strict=True)}


def _settled_numbering(votes: dict[str, str | None], truth: GroundTruth) -> str | None:
    """The class numbering that most entries show."""
    tally = Counter(word for word in votes.values() if word is not None).most_common(2)
    if len(tally) == 2 and tally[0][1] == tally[1][1]:
        raise InputError(
            f"The entries number the classes of {truth.name} in different ways.",
            *(Remedy("class_map", word) for word, _ in tally),
        )
    return tally[0][0] if tally else None


def _check_like_the_others(found: Detections, rules: Protocol) -> None:
    """What an entry holds may not choose the rules that it is scored by."""
    if rules.geometry == "box" and found.geometry != "box":
        raise InputError(
            f"It has {geometry_named(found.geometry).noun} without boxes, but boxes are ranked.",
            Remedy("geometry", found.geometry, "for all entries"),
        )
    if rules.size_by == "box" and found.written is not None and not found.written.has_boxes:
        raise InputError("It lacks boxes, which size the detections.", Remedy("size_by", "mask", "for all entries"))


def _score_entries(
    loaded: LoadedTruth, entries: dict[str, Any], keep: Callable[[Result], _Scored]
) -> tuple[dict[str, _Scored], dict[str, str]]:
    """The valid entries, and the reasons of the others. One class numbering holds for all."""
    truth, options = loaded.truth, loaded.options
    scored, invalid, votes = dict[str, _Scored](), dict[str, str](), dict[str, str | None]()

    def enter(name: str, class_map: Any, may_vote: bool) -> None:
        try:
            sides = loaded.against(entries[name])
            _check_like_the_others(sides.found, options.rules.applied(truth.protocol))
            if may_vote and has_yolo_numbering(truth, sides.found):
                votes[name] = yolo_numbering(truth, sides.found)
                if votes[name] is None:
                    return  # it waits for the others
            own = options._replace(choices=options.choices._replace(class_map=class_map))
            scored[name] = keep(pipeline.score(sides, own))
        except InputError as error:
            invalid[name] = str(error)
            votes.pop(name, None)

    class_map = options.choices.class_map
    for name in tracked(list(entries), "Scoring entries"):
        enter(name, class_map, may_vote=class_map is None and not options.choices.class_agnostic)
    settled = _settled_numbering(votes, truth)
    for name, word in list(votes.items()):
        if word is None:
            enter(name, settled, may_vote=False)
        elif word != settled:
            del scored[name]
            invalid[name] = f"Its classes are numbered as for the class map {word}, but most entries' as for {settled}."
    return scored, {name: invalid[name] for name in entries if name in invalid}


def rank(
    truth: TruthSource,
    entries: Sequence[PredictionSource] | Mapping[str, PredictionSource],
    *,
    metric: str | None = None,
    conf: float | None = None,
    groups: Grouping | None = None,
    level: float = 0.95,
    resamples: int = 1000,
    seed: int = 0,
    **keywords: Unpack[ScoringKeywords],
) -> Ranking:
    """Rank predictions, best first. An entry that cannot be scored is listed with its reason.

    Args:
        entries: a list of predictions, or a mapping from names to them. One at a time is in memory.
        metric: `map`, `map50`, a key of `stats`, or with `conf` one of `precision`, `recall` and `f1`.
            By default `map`, or with `no_scores` the pooled `f1`.
        level: of the intervals. Gaps are tested at 1 - level, over all pairs together.

    The other arguments are `evaluate`'s and `Result.interval`'s, and hold for all entries alike. So
    the geometry is `box` unless it is given, and other shapes are sized by themselves unless `size_by` says `box`.
    """
    options = Options.of(**keywords)
    loaded = LoadedTruth.read(truth, options)
    truth, choices = loaded.truth, options.choices
    for_all = options.rules._replace(protocol=options.rules.protocol or named(truth.protocol)).alike_for_all()
    loaded, rules = loaded._replace(options=options._replace(rules=for_all)), for_all.applied()
    metric = leading_metric(rules, metric)
    # A wrong option is no entry's fault.
    chosen = metric_named(rules, metric, checked_conf(conf))
    title, thresholds = metric_heading(chosen, rules)
    geometry = geometry_named(rules.geometry)
    geometry.settled(rules, geometry.truth_for(truth, rules, options.threads))
    check_level(level)
    images = np.arange(len(truth.images)) if choices.images is None else chosen_images(truth, choices.images)
    numbers = None if groups is None else image_groups(truth, groups, images=images)
    draws = Draws.of(len(truth.images), images, numbers, resamples, seed)
    if 1 / (resamples + 1) > 1 - level:
        raise InputError(f"{resamples:,} resamples cannot show a gap at the level {level:g}. Draw more.")
    if choices.classes is not None and truth.lists_classes:
        chosen_classes(truth.classes, choices.classes, truth.placeholder)

    def keep(result: Result) -> _Scored:
        figure = result.sampled(draws, metric, conf=conf)
        if math.isnan(figure.estimate) and conf is not None and result.matches.object_counts.any():
            raise InputError(f"It has no detection of confidence {conf:g} or more, so it has no precision.")
        if math.isnan(figure.estimate) and not rules.ranked and result.matches.object_counts.any():
            raise InputError("It has no detection, so it has no precision.")
        return _Scored(figure, result.stats, result.notes)

    scored, reasons = _score_entries(loaded, _by_name(entries), keep)
    order = sorted(scored, key=lambda name: -scored[name].figure.estimate)
    values, chances = (
        [scored[name].figure.estimate for name in order],
        p_values([scored[name].figure for name in order]),
    )
    if any(map(math.isnan, values)):
        cause = "has no objects to find for it, or it is not scored"
        if isinstance(chosen, Figure) and chosen.crowding and np.isnan(truth.crowd_indexes[images]).any():
            cause = 'does not give every image a "crowdIndex"'
        raise InputError(f"{title} is undefined: {truth.name} {cause}.")
    ranked = [
        Entry(
            values.index(values[place]) + 1,
            name,
            *scored[name].figure.interval(level),
            ahead_of=[order[other] for other in range(place + 1, len(order)) if chances[place, other] <= 1 - level],
            p_values={order[other]: float(chances[place, other]) for other in range(len(order)) if other != place},
            stats=scored[name].stats,
            notes=scored[name].notes,
            approximate=scored[name].figure.is_approximate,
        )
        for place, name in enumerate(order)
    ]
    return Ranking(
        rules.name,
        rules.geometry,
        title,
        thresholds,
        level,
        resamples,
        seed,
        draws.unit,
        draws.units,
        ranked,
        reasons,
        rules.size_by,
        len(images),
    )
