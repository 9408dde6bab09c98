"""Collect corner boxes whose images and classes go by name, for the formats that are read row by row."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from detmap.base.errors import InputError, shown, some
from detmap.data.detections import Detections
from detmap.data.ground_truth import GroundTruth
from detmap.data.ids import folded
from detmap.formats.fields import LineOrigin, as_number

_TRUTH_WORDS = {"": False, "false": False, "no": False, "unspecified": False, "true": True, "yes": True}


def as_flag(text: str | None, where: str, name: str) -> bool:
    word = (text or "").strip().lower()
    if (number := as_number(word)) in (-1, 0, 1):  # Open Images writes -1 for unknown
        return number == 1
    if word not in _TRUTH_WORDS:
        raise InputError(f"{where}: {name} is {shown(text)}, but it must be 0 or 1.")
    return _TRUTH_WORDS[word]


class NamedBoxes:
    def __init__(self, name: str) -> None:
        self.origin = LineOrigin(name, "named")
        self.images: list[str] = []
        self.classes: list[str] = []
        self.values: list[float] = []

    def add(self, place: tuple[str, str, int], image: str, label: str, box: Sequence[float], *extras: float) -> None:
        """`extras` is a detection's score, or an object's crowd and difficult flags."""
        self.origin.places.append(place)
        if not label or not image:
            raise InputError(f"{self.origin.where(-1)}: the {'image' if label else 'class'} name is missing.")
        self.images.append(image)
        self.classes.append(label)
        self.values += (*box, *extras)

    def detections(self, box_format: str) -> Detections:
        table = np.array(self.values).reshape(-1, 5)
        return Detections.adopt(self.origin, self.images, self.classes, table[:, :4], table[:, 4], box_format)

    def ground_truth(
        self, images: Any, sizes: Any = None, classes: Sequence[str] | None = None, box_format: str = "xyxy"
    ) -> GroundTruth:
        spellings: dict[str, str] = {}
        for label, _ in Counter(self.classes).most_common():
            spellings.setdefault(folded(label), label)
        # With no list to say otherwise, Cat and cat are one class typed in two ways.
        merged = {label: spellings[folded(label)] if classes is None else label for label in set(self.classes)}
        table = np.array(self.values).reshape(-1, 6)
        truth = GroundTruth(
            image_ids=self.images,
            class_ids=list(map(merged.get, self.classes)),
            boxes=table[:, :4],
            box_format=box_format,
            crowd=table[:, 4],
            difficult=table[:, 5],
            images=images,
            classes=classes,
            image_sizes=sizes,
            _origin=self.origin,
        )
        if variants := sorted(label for label, usual in merged.items() if label != usual):
            truth.notes = (f"The class names {some(variants)} were read as {some(map(merged.get, variants))}.",)
        return truth
