"""Whether one detector is really better than another."""

from dataclasses import replace
from typing import Unpack

import numpy as np

from detmap.api import pipeline
from detmap.api.options import Options, ScoringKeywords
from detmap.api.sources import LoadedTruth
from detmap.base.errors import InputError
from detmap.base.hints import Grouping, Id
from detmap.base.messages import Remedy
from detmap.geometry import geometry_named
from detmap.metrics.intervals import check_level
from detmap.metrics.summary import leading_metric, metric_heading, metric_named
from detmap.results.changes import Change
from detmap.results.comparison import Comparison, Rivals
from detmap.results.confidences import checked_conf
from detmap.results.result import Display, Result
from detmap.results.turnover import counted_rows
from detmap.results.unranked import result_of


def _same_task(first: Result, second: Result) -> bool:
    scenes = first.matches.scene, second.matches.scene
    geometry = geometry_named(first.geometry)

    def labelled(result: Result) -> list[np.ndarray]:
        scene = result.matches.scene
        rows = counted_rows(result)
        labels = np.array(scene.classes.ids, object)[scene.objects.label[rows]]
        shapes = np.array([geometry.record_fields(scene.objects, row) for row in rows.tolist()], object)
        return [scene.scored_images, scene.objects.image[rows], labels, scene.objects.boxes[rows], shapes]

    same_images = scenes[0].truth.images.ids == scenes[1].truth.images.ids
    return same_images and all(map(np.array_equal, labelled(first), labelled(second)))


def compare(
    first: Result,
    second: Result,
    metric: str | None = None,
    *,
    class_id: Id | None = None,
    conf: float | None = None,
    groups: Grouping | None = None,
    level: float = 0.95,
    resamples: int = 1000,
    seed: int = 0,
) -> Comparison:
    """What changed from `second`, the old result, to `first`, the new. Both are scored on the same draws.

    The arguments are `Result.interval`'s. Groups that only one of the results was given hold for both.

    Raises:
        InputError: unless both are for the same ground truth, images and protocol.
    """
    if not (isinstance(first, Result) and isinstance(second, Result)):
        raise InputError("compare takes two results of evaluate.")
    if first.geometry != second.geometry:
        raise InputError(
            f"These results score the geometries {first.geometry} and {second.geometry}.",
            Remedy("geometry", None, "for both"),
        )
    if first.matches.protocol != second.matches.protocol or not _same_task(first, second):
        raise InputError("These results differ in ground truth, images, classes or protocol, so they cannot be paired.")
    plans = {result.draws(groups, resamples, seed) for result in (first, second)}
    grouped = {draws for draws in plans if draws.unit == "group"}
    if len(grouped) > 1:
        raise InputError("These results group their images differently.", Remedy("groups", None, "for both"))
    metric = leading_metric(first.matches.protocol, metric)
    chosen = {metric_named(first.matches.protocol, metric, checked_conf(conf), one.conf) for one in (first, second)}
    if len(chosen) > 1:
        raise InputError("These results were given different confidences.", Remedy("conf", None, "for both"))
    figure, rivals = chosen.pop(), Rivals(second, first, (grouped or plans).pop(), level, checked_conf(conf))
    if rivals.are_sized_apart(figure):
        raise InputError(
            f"Only one of these results has boxes, which decide {figure.name} for it.",
            Remedy("size_by", "mask", "for both"),
        )
    old, new = (result.sampled(rivals.draws, metric, class_id, conf) for result in (second, first))
    title = metric_heading(figure, first.matches.protocol)[0]
    headline = Change.of(title if class_id is None else f"{title} of {class_id}", old, new, level)
    return Comparison(headline.difference, headline.low, headline.high, headline.p_value, headline, rivals)


def compare_runs(
    truth: str,
    old: str,
    new: str,
    *,
    metric: str | None,
    conf: float | None,
    groups: Grouping | None,
    level: float,
    resamples: int,
    seed: int,
    **keywords: Unpack[ScoringKeywords],
) -> Comparison:
    """Score both as `evaluate` does, against one reading of the ground truth."""
    check_level(level)
    options = Options.of(**keywords)
    loaded = LoadedTruth.read(truth, options)
    before, after = (result_of(*pipeline.match(loaded.against(run), options), Display(conf)) for run in (old, new))
    comparison = compare(after, before, metric, groups=groups, level=level, resamples=resamples, seed=seed)
    return replace(comparison, rivals=comparison.rivals._replace(names=(old, new)))
