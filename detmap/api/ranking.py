"""Rank entries against one ground truth, and say which gaps are more than chance."""

import math
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

from detmap.api.evaluation import resolved_class_map
from detmap.base.errors import InputError, shown
from detmap.base.progress import tracked
from detmap.data.ground_truth import GroundTruth
from detmap.formats.lists import listed_ids
from detmap.formats.recognise import check_layout, load_detections, load_ground_truth
from detmap.joining.class_names import chosen_classes
from detmap.joining.classes import yolo_numbering
from detmap.joining.images import chosen_images
from detmap.joining.placement import join
from detmap.matching.matches import match_scene
from detmap.metrics.bootstrap import check_draws
from detmap.metrics.intervals import Sampled, check_level, p_values
from detmap.metrics.summary import metric_threshold
from detmap.protocols.rules import adjusted
from detmap.results.result import Result
from detmap.results.standings import Entry, Ranking


class _Scored(NamedTuple):
    """All that is kept of an entry."""

    figure: Sampled
    stats: dict[str, float]
    notes: list[str]


def _named(entries: Sequence[Any] | Mapping[str, Any]) -> dict[str, Any]:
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
            f"The entries number the classes of {truth.name} in different ways. Choose --class-map={tally[0][0]} or "
            f"--class-map={tally[1][0]}."
        )
    return tally[0][0] if tally else None


def rank(
    truth: Any,
    entries: Sequence[Any] | Mapping[str, Any],
    *,
    metric: str = "map",
    level: float = 0.95,
    resamples: int = 1000,
    seed: int = 0,
    protocol: Any = None,
    iou: Any = None,
    max_dets: Any = None,
    sizes: Any = None,
    box_format: str | None = None,
    score_column: str | None = None,
    class_map: Any = None,
    class_agnostic: bool = False,
    images: Any = None,
    classes: Any = None,
    threads: int | None = None,
    **truth_options: Any,
) -> Ranking:
    """Rank predictions, best first. An entry that cannot be scored is listed with its reason.

    Args:
        entries: a list of predictions, or a mapping from names to them. One at a time is in memory.
        metric: `map`, or mAP at one threshold, such as `map50`.
        level: of the intervals. Gaps are tested at 1 - level, over all pairs together.

    The other arguments are `evaluate`'s and `Result.interval`'s, and hold for all entries alike.
    """
    truth, named = load_ground_truth(truth, threads=threads, **truth_options), _named(entries)
    rules, class_map = adjusted(protocol or truth.protocol, iou, max_dets, sizes), resolved_class_map(class_map)
    images, classes = listed_ids(images, "images"), listed_ids(classes, "classes")
    # A wrong option is no entry's fault.
    threshold = metric_threshold(rules, metric)
    check_level(level)
    check_draws(resamples, seed, len(truth.images if images is None else chosen_images(truth, images)))
    check_layout(box_format, score_column)
    if 1 / (resamples + 1) > 1 - level:
        raise InputError(f"{resamples:,} resamples cannot show a gap at the level {level:g}. Draw more.")
    if classes is not None and truth.lists_classes:
        chosen_classes(truth.classes, classes, truth.unused_parent)
    scored, invalid, votes = dict[str, _Scored](), dict[str, str](), dict[str, str | None]()

    def enter(name: str, numbering: Any, may_wait: bool) -> None:
        try:
            found = load_detections(
                named[name],
                box_format=box_format,
                score_column=score_column,
                keypoint_values=truth.keypoint_values,
                threads=threads,
            )
            if (
                may_wait
                and numbering is None
                and not class_agnostic
                and (shown_by := yolo_numbering(truth, found)) != ""
            ):
                numbering = votes[name] = shown_by
                if numbering is None:
                    return
            scene, notes = join(
                truth,
                found,
                class_map=numbering,
                images=images,
                classes=classes,
                class_agnostic=class_agnostic,
                threads=threads,
            )
            result = Result(match_scene(scene, rules, threads), notes)
            scored[name] = _Scored(result.sampled(metric, resamples, seed), result.stats, result.notes)
        except InputError as error:
            invalid[name] = str(error)
            votes.pop(name, None)

    for name in tracked(list(named), "Scoring entries"):
        enter(name, class_map, may_wait=True)
    settled = _settled_numbering(votes, truth)
    for name, word in list(votes.items()):
        if word is None:
            enter(name, settled, may_wait=False)
        elif word != settled:
            del scored[name]
            invalid[name] = (
                f"Its classes are numbered as for --class-map={word}, but most entries' as for --class-map={settled}."
            )

    order = sorted(scored, key=lambda name: -scored[name].figure.estimate)
    values, chances = (
        [scored[name].figure.estimate for name in order],
        p_values([scored[name].figure for name in order]),
    )
    if any(map(math.isnan, values)):
        raise InputError(f"{truth.name} has no objects to find, so there is nothing to rank by.")
    ranked = [
        Entry(
            values.index(values[place]) + 1,
            name,
            *scored[name].figure.interval(level),
            ahead_of=[order[other] for other in range(place + 1, len(order)) if chances[place, other] <= 1 - level],
            p_values={order[other]: float(chances[place, other]) for other in range(len(order)) if other != place},
            stats=scored[name].stats,
            notes=scored[name].notes,
        )
        for place, name in enumerate(order)
    ]
    reasons = {name: invalid[name] for name in named if name in invalid}
    return Ranking(
        rules.name, rules.thresholds if threshold is None else (threshold,), level, resamples, seed, ranked, reasons
    )
