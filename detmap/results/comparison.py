"""What `compare` returns."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

import detmap
from detmap.base.errors import InputError, needs_scores, shown
from detmap.base.tables import strict_json
from detmap.metrics.bootstrap import Draws
from detmap.metrics.summary import Metric, metric_heading, metric_named
from detmap.protocols.figures import Figure
from detmap.results import comparison_layout
from detmap.results.changes import Change, ClassChange, q_values
from detmap.results.confidences import one_number
from detmap.results.error_bars import Samples
from detmap.results.result import Result
from detmap.results.turnover import ChangedImage, Turnover


def _is_sized_by_shapes(result: Result) -> bool:
    found = result.matches.scene.found
    return found.shapes is not None and found.areas is not None and np.array_equal(found.areas, found.shapes.areas)


class Rivals(NamedTuple):
    old: Result
    new: Result
    draws: Draws
    level: float
    conf: float | None
    names: tuple[str, str] = ("old", "new")

    def are_sized_apart(self, metric: Metric) -> bool:
        """Whether the figure is for a size range, which boxes decide for one and shapes for the other."""
        is_sized = isinstance(metric, Figure) and bool(metric.size)
        return is_sized and _is_sized_by_shapes(self.old) != _is_sized_by_shapes(self.new)


@dataclass(frozen=True)
class Comparison:
    """A new detector against an old one. It unpacks to its first four attributes. The rest is worked out on demand.

    Attributes:
        difference, low, high, p_value: the chosen metric of the new less that of the old, with its interval.
        headline: the same with its title and both values.
    """

    difference: float
    low: float
    high: float
    p_value: float
    headline: Change = field(repr=False, compare=False)
    rivals: Rivals = field(repr=False, compare=False)

    def __iter__(self) -> Iterator[float]:
        return iter((self.difference, self.low, self.high, self.p_value))

    @cached_property
    def _samples(self) -> tuple[Samples, Samples]:
        return self.rivals.old.samples(self.rivals.draws), self.rivals.new.samples(self.rivals.draws)

    @cached_property
    def figures(self) -> dict[str, Change]:
        """The change in every figure that means the same for both. No p-value here is corrected for the others."""
        rivals, (old, new), changes = self.rivals, self._samples, {}
        rules = rivals.new.matches.protocol
        for name in (name for name in new.figures if name in old.figures):
            before, metric = (metric_named(rules, name, usual_conf=result.conf) for result in rivals[:2])
            if before == metric and not rivals.are_sized_apart(metric):
                title = metric_heading(metric, rules)[0]
                changes[name] = Change.of(title, old.figures[name], new.figures[name], rivals.level)
        return changes

    @cached_property
    def classes(self) -> list[ClassChange]:
        """Each class that has objects, from the largest fall to the largest rise."""
        (old, new), level = self._samples, self.rivals.level
        rows = {class_id: row for class_id, row in self.rivals.new.per_class.items() if row.objects}
        changes = [Change.of(row.name, old.per_class[key], new.per_class[key], level) for key, row in rows.items()]
        # A class in a single image can show nothing, so it does not raise the bar for the others.
        tested = np.array([new.per_class[key].evidence.occupied > 1 for key in rows], bool)
        corrected = np.ones(len(rows))
        corrected[tested] = q_values(np.array([change.p_value for change in changes])[tested])
        listed = (
            ClassChange(*change, class_id, row.objects, q_value, q_value <= 1 - level)
            for (class_id, row), change, q_value in zip(rows.items(), changes, corrected.tolist(), strict=True)
        )
        return sorted(listed, key=lambda change: change.difference)

    @property
    def moved(self) -> list[ClassChange]:
        """The classes whose change is significant, with the false-discovery rate held to 1 - level."""
        return [change for change in self.classes if change.moved]

    @cached_property
    def _threshold(self) -> tuple[float, str | None]:
        old, new = self.rivals[:2]
        if not new.matches.protocol.ranked:
            return -math.inf, None
        if given := [conf for conf in (self.rivals.conf, old.conf, new.conf) if conf is not None]:
            return given[0], "conf"
        side, result = ("old", old) if math.isfinite(old.best_f1().confidence) else ("new", new)
        return float(result.best_f1().confidence), f"the {side} one's best F1"

    @property
    def confidence(self) -> float:
        """At which objects are lost and gained: `conf` if that was given, else where the old one's F1 is best."""
        return self._threshold[0]

    @cached_property
    def turnover(self) -> Turnover:
        """For each object, the confidence up to which each detector finds it."""
        return Turnover.of(self.rivals.old, self.rivals.new)

    def images(self, confidence: float | None = None) -> list[ChangedImage]:
        """The images with objects that only the old one finds (`lost`) or only the new (`gained`), most lost first."""
        if confidence is None:
            return self.turnover.by_image(self.confidence)
        if not self.rivals.new.matches.protocol.ranked:
            raise needs_scores("A confidence")
        if math.isnan(one_number(confidence, "confidence")):
            raise InputError("confidence must be a number, not nan.")
        return self.turnover.by_image(confidence)

    def passes(self, max_drop: float) -> bool:
        """Whether the metric fell by `max_drop` at most. An undefined one is refused."""
        if not 0 <= one_number(max_drop, "max_drop") < 1:
            raise InputError(f"A drop is at least 0 and under 1, as 0.01 is, not {shown(max_drop)}.")
        if math.isnan(self.difference):
            raise InputError(f"{self.headline.title} is undefined, so it cannot pass.")
        return round(self.difference + max_drop, 12) >= 0  # 0.8 less 0.5 is a little over 0.3

    @property
    def notes(self) -> list[str]:
        """Both results' notes, each once."""
        sides = {"Old": self.rivals.old.notes, "New": self.rivals.new.notes}
        shared = [note for note in sides["Old"] if note in sides["New"]]
        own = [f"{side}: {note}" for side, notes in sides.items() for note in notes if note not in shared]
        if left_out := [name for name in self._samples[1].figures if name not in self.figures]:
            own.append(f"Left out, since the two differ in confidence or in what sizes them: {', '.join(left_out)}.")
        return shared + own

    def to_dict(self) -> dict[str, Any]:
        """Plain data for strict JSON, with None where a figure is undefined."""
        rivals, images = self.rivals, self.images()
        old, new = (result.at(self.confidence) for result in rivals[:2])
        content = {
            "detmap": detmap.__version__,
            "protocol": rivals.new.protocol,
            "geometry": rivals.new.geometry,
            "names": dict(zip(("old", "new"), rivals.names, strict=True)),
            "level": rivals.level,
            **{name: getattr(rivals.draws, name) for name in ("resamples", "unit", "units")},
            "approximate": any(next(iter(side.figures.values())).is_approximate for side in self._samples),
            "metric": self.headline._asdict(),
            "figures": {name: change._asdict() for name, change in self.figures.items()},
            "class_metric": "AP" if rivals.new.matches.protocol.ranked else "F1",
            "classes": [change._asdict() for change in self.classes],
            "point": {
                "confidence": self.confidence,
                "chosen_by": self._threshold[1],
                "iou": new.iou,
                "measure": rivals.new.measure,
                "lost": sum(len(image.lost) for image in images),
                "gained": sum(len(image.gained) for image in images),
                "old_fp": int(old.fp.sum()),
                "new_fp": int(new.fp.sum()),
            },
            "images": [
                image._asdict() | {key: [one._asdict() for one in getattr(image, key)] for key in ("lost", "gained")}
                for image in images
            ],
            "notes": self.notes,
        }
        return strict_json(content)

    def to_markdown(self) -> str:
        """For a pull request."""
        return comparison_layout.as_markdown(self.to_dict())

    def __str__(self) -> str:
        return comparison_layout.as_text(self.to_dict())

    def _repr_html_(self) -> str:
        return comparison_layout.as_html(self.to_dict())
