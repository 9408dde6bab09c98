"""Whether one detector is really better than another."""

from typing import NamedTuple

import numpy as np

from detmap.base.errors import InputError
from detmap.base.hints import Grouping, Id
from detmap.base.messages import Remedy
from detmap.geometry import geometry_named
from detmap.metrics.summary import metric_named
from detmap.protocols.figures import Figure
from detmap.results.confidences import checked_conf
from detmap.results.result import Result


class Comparison(NamedTuple):
    difference: float  # the first less the second
    low: float
    high: float
    p_value: float


def _same_task(first: Result, second: Result) -> bool:
    scenes = first.matches.scene, second.matches.scene
    geometry = geometry_named(first.geometry)

    def labelled(result: Result) -> list[np.ndarray]:
        scene = result.matches.scene
        rows = np.flatnonzero(result.matches.object_counts)
        rows = rows[np.argsort(scene.objects.image[rows], kind="stable")]
        labels = np.array(scene.classes.ids, object)[scene.objects.label[rows]]
        shapes = np.array([geometry.record_fields(scene.objects, row) for row in rows.tolist()], object)
        return [scene.scored_images, scene.objects.image[rows], labels, scene.objects.boxes[rows], shapes]

    same_images = scenes[0].truth.images.ids == scenes[1].truth.images.ids
    return same_images and all(map(np.array_equal, labelled(first), labelled(second)))


def _is_sized_by_shapes(result: Result) -> bool:
    found = result.matches.scene.found
    return found.shapes is not None and found.areas is not None and np.array_equal(found.areas, found.shapes.areas)


def compare(
    first: Result,
    second: Result,
    metric: str = "map",
    *,
    class_id: Id | None = None,
    conf: float | None = None,
    groups: Grouping | None = None,
    level: float = 0.95,
    resamples: int = 1000,
    seed: int = 0,
) -> Comparison:
    """The difference in a metric with its confidence interval. Both results are scored on the same draws.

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
    chosen = {metric_named(first.matches.protocol, metric, checked_conf(conf), one.conf) for one in (first, second)}
    if len(chosen) > 1:
        raise InputError("These results were given different confidences.", Remedy("conf", None, "for both"))
    if (
        isinstance(figure := chosen.pop(), Figure)
        and figure.size
        and _is_sized_by_shapes(first) != _is_sized_by_shapes(second)
    ):
        raise InputError(
            f"Only one of these results has boxes, which decide {figure.name} for it.",
            Remedy("size_by", "mask", "for both"),
        )
    draws = (grouped or plans).pop()
    gap = first.sampled(draws, metric, class_id, conf) - second.sampled(draws, metric, class_id, conf)
    return Comparison(*gap.interval(level), gap.p_value)
