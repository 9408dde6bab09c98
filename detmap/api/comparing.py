"""Whether one detector is really better than another."""

from typing import NamedTuple

import numpy as np

from detmap.base.errors import InputError
from detmap.metrics.intervals import p_values
from detmap.results.result import Result


class Comparison(NamedTuple):
    difference: float  # the first less the second
    low: float
    high: float
    p_value: float


def _same_task(first: Result, second: Result) -> bool:
    scenes = first.matches.scene, second.matches.scene

    def labelled(result: Result) -> list[np.ndarray]:
        scene = result.matches.scene
        rows = np.flatnonzero(result.matches.object_counts)
        rows = rows[np.argsort(scene.objects.image[rows], kind="stable")]
        labels = np.array(scene.classes.ids, object)[scene.objects.label[rows]]
        return [scene.scored_images, scene.objects.image[rows], labels, scene.objects.boxes[rows]]

    same_images = scenes[0].truth.images.ids == scenes[1].truth.images.ids
    return same_images and all(map(np.array_equal, labelled(first), labelled(second)))


def compare(
    first: Result, second: Result, metric: str = "map", *, level: float = 0.95, resamples: int = 1000, seed: int = 0
) -> Comparison:
    """The difference in a metric with its confidence interval. Both results are scored on the same draws of images.

    Raises:
        InputError: unless both are for the same ground truth, images and protocol.
    """
    if not (isinstance(first, Result) and isinstance(second, Result)):
        raise InputError("compare takes two results of evaluate.")
    if first.matches.protocol != second.matches.protocol or not _same_task(first, second):
        raise InputError("These results differ in ground truth, images, classes or protocol, so they cannot be paired.")
    figures = [result.sampled(metric, resamples, seed) for result in (first, second)]
    return Comparison(*(figures[0] - figures[1]).interval(level, least=-1), float(p_values(figures)[0, 1]))
