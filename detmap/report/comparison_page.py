"""What the comparison's page is filled with."""

from pathlib import PurePath
from typing import Any

import numpy as np

from detmap.base.errors import printable
from detmap.base.hints import FilePath
from detmap.base.tables import strict_json
from detmap.report.gallery import MOST_OUTLINES, Outline, chosen_in_turn, commonest_first, exhibits
from detmap.results import comparison_layout
from detmap.results.comparison import Comparison


def _stops(comparison: Comparison) -> np.ndarray:
    """The confidences that the page offers. Counting at these alone keeps it small however many objects there are."""
    turnover = comparison.turnover
    if not turnover.result.matches.protocol.ranked:
        return np.array([comparison.confidence])
    scores = np.concatenate([turnover.old, turnover.new])
    least, most = np.floor(np.nanmin(scores, initial=0)), np.ceil(np.nanmax(scores, initial=1))
    stops = np.union1d(np.linspace(least, most, 101).round(10), [comparison.confidence])
    return stops[np.isfinite(stops)]


class _Explorer:
    """The objects lost and gained. Classes are numbered as in the page's table."""

    def __init__(self, comparison: Comparison) -> None:
        self.comparison, self.turnover, self.stops = comparison, comparison.turnover, _stops(comparison)
        self.scene = self.turnover.result.matches.scene
        numbers = np.zeros(len(self.scene.classes), int)
        for number, change in enumerate(comparison.classes):
            numbers[self.scene.classes.position(change.class_id)] = number
        self.labels = numbers[self.scene.objects.label[self.turnover.rows]]
        self.images = self.scene.objects.image[self.turnover.rows]

    def counts(self) -> list[dict[str, Any]]:
        false = (result.at(stop) for stop in self.stops.tolist() for result in self.comparison.rivals[:2])
        false_counts = np.reshape([point.fp.sum() for point in false], (-1, 2)).tolist()
        classes = len(self.comparison.classes)
        return [
            {
                "lost": np.bincount(self.labels[lost], minlength=classes).tolist(),
                "gained": np.bincount(self.labels[gained], minlength=classes).tolist(),
                "images": len(np.unique(self.images[lost | gained])),
                "false": both,
            }
            for (lost, gained), both in zip(map(self.turnover.at, self.stops), false_counts, strict=True)
        ]

    def chosen_images(self) -> list[int]:
        """The most changed overall, for each class that moved and at other confidences; then for any class."""
        lost, gained = self.turnover.at(self.comparison.confidence)
        changes = self.comparison.classes
        by_class = [commonest_first(self.images[(lost | gained) & (self.labels == at)]) for at in range(len(changes))]
        overall = [commonest_first(self.images[side]) for side in (lost, gained)]
        elsewhere = [commonest_first(self.images[np.logical_or(*self.turnover.at(stop))]) for stop in self.stops[::10]]
        moved = [queue for queue, change in zip(by_class, changes, strict=True) if change.moved]
        return chosen_in_turn([chosen_in_turn(queues) for queues in (overall, moved, by_class, elsewhere)])

    def marks(self, image: int, outline: Outline) -> dict[str, Any]:
        turnover, places = self.turnover, np.arange(*self.images.searchsorted([image, image + 1]))
        old, new = (scores[places] >= self.comparison.confidence for scores in (turnover.old, turnover.new))
        objects = [
            {
                "label": int(self.labels[place]),
                "old": float(turnover.old[place]),
                "new": float(turnover.new[place]),
                "lines": outline(self.scene.objects, turnover.rows[place]),
            }
            for place in places[np.argsort(old == new, kind="stable")[:MOST_OUTLINES]]
        ]
        return {"objects": objects, "undrawn": len(places) - len(objects)}


def _short_names(paths: dict[str, str]) -> dict[str, str]:
    """A page is sent around, so it names no more folders than tell the two apart."""
    old, new = (PurePath(path).parts or (path,) for path in paths.values())
    depth = next((depth for depth in range(1, len(old) + 1) if old[-depth:] != new[-depth:]), 1)
    return {"old": "/".join(old[-depth:]), "new": "/".join(new[-depth:])}


def comparison_values(comparison: Comparison, image_folder: FilePath | None) -> dict[str, Any]:
    content, explorer, new = comparison.to_dict(), _Explorer(comparison), comparison.rivals.new
    shown = exhibits(explorer.scene.truth, new.geometry, explorer.chosen_images(), explorer.marks, image_folder)
    data = {
        "stops": explorer.stops.tolist(),
        "start": min(int(explorer.stops.searchsorted(comparison.confidence)), len(explorer.stops) - 1),
        "counts": explorer.counts(),
        "classes": [printable(change.name) for change in comparison.classes],
        "exhibits": shown,
    }
    return {
        "content": content,
        "verdict": comparison_layout.verdict(content),
        "class_verdict": comparison_layout.class_verdict(content),
        "legend": comparison_layout.legend(content | {"names": _short_names(content["names"])}),
        "figures": comparison_layout.figure_table(content),
        "has_scores": new.matches.protocol.ranked,
        "data": strict_json(data),
        "notes": content["notes"],
    }
