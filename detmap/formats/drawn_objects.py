"""Collect the shapes of a labelling tool's JSON, as boxes, masks or rotated boxes."""

import json
import math
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

import numpy as np

from detmap.base.errors import InputError, counted, shown
from detmap.data.ground_truth import DatasetFacts, GroundTruth
from detmap.data.shape_values import written_column
from detmap.data.shapes import Written
from detmap.formats.extents import around_points
from detmap.formats.fields import as_number
from detmap.formats.four_corners import four_points, written_corners
from detmap.formats.layouts import TruthLayout, refuse_option, wanted_kind
from detmap.formats.named_boxes import NamedBoxes, one_spelling
from detmap.geometry.shaped import BOXES


class Outline(NamedTuple):
    form: Literal["box", "turned box", "polygon", "ellipse", "bitmap"]
    rings: list[list[float]]  # each x, y, x, y in pixels; of an ellipse or a bitmap, the box around it


def ring_of(box: list[float]) -> list[float]:
    left, top, right, bottom = box
    return [left, top, right, top, right, bottom, left, bottom]


class _NotFiniteError(ValueError):
    """It holds the value, and `written_by` says where that is."""


def finite(*values: Any) -> list[float]:
    numbers = []
    for value in values:
        number = as_number(value) if isinstance(value, str) else value
        if not isinstance(number, int | float) or not math.isfinite(number):
            raise _NotFiniteError(value)
        numbers.append(float(number))
    return numbers


@contextmanager
def written_by(tool: str, entry: object, where: str) -> Iterator[None]:
    """Refuse an entry that lacks a key, or has a value of the wrong type."""
    try:
        yield
    except InputError:
        raise
    except _NotFiniteError as error:
        raise InputError(f"it has {shown(error.args[0])} where a finite number belongs.", where=where) from None
    except KeyError as error:
        raise InputError(f"it has no {shown(error.args[0])}, which {tool} writes.", where=where) from None
    except (TypeError, ValueError, AttributeError, IndexError, OverflowError):
        raise InputError(f"{shown(entry)} is not as {tool} writes it. Export it again.", where=where) from None


def loaded_json(text: str, path: str, first_line: int = 1, **options: Any) -> Any:
    try:
        return json.loads(text, **options)
    except json.JSONDecodeError as error:
        where = f"{path}, line {first_line + error.lineno - 1}, column {error.colno}"
        raise InputError("this is not valid JSON, or the file is cut short. Export it again.", where=where) from None
    except (ValueError, RecursionError):
        raise InputError(f"{path} has a number too long or values nested too deeply. Remove that field.") from None


class DrawnObjects:
    def __init__(self, name: str, layout: TruthLayout) -> None:
        refuse_option("box format", layout.box_format, "its shapes say which edge is which", name)
        self.kind = wanted_kind(layout.geometry)
        self.boxes = NamedBoxes(name)
        self.outlines: list[Outline] = []
        self.regions: list[tuple[tuple[str, str, int], str, Outline]] = []  # to be ignored, with place and image
        self.skipped: Counter[str] = Counter()  # by the tool's word for them

    def add(self, place: tuple[str, str, int], image: str, label: str, outline: Outline, difficult: bool) -> None:
        box = around_points([value for ring in outline.rings for value in ring])
        self.boxes.add(place, image, label.strip(), box, False, difficult)
        self.outlines.append(outline)

    def _add_regions(self) -> None:
        """Each as a crowd of every class. One that the geometry could not read gives the box around it."""
        labels = dict.fromkeys(one_spelling(Counter(self.boxes.classes))[0].values())
        for place, image, (form, (ring,)) in self.regions:
            box = around_points(ring)
            is_read = len(ring) == 8 or (form == "polygon" and self.kind == "mask")
            for label in labels:
                self.boxes.add(place, image, label, box, True, False)
                self.outlines.append(Outline("polygon", [ring if is_read else ring_of(box)]))

    def _require(self, forms: tuple[str, ...], noun: str) -> None:
        self.boxes.origin.refuse(
            np.array([outline.form not in forms for outline in self.outlines], bool),
            lambda row: f"this {self.outlines[row].form} is not read as a {noun}. Draw it as a {forms[0]}.",
            BOXES,
        )

    def _written(self, held: frozenset[str]) -> Written | None:
        origin = self.boxes.origin
        if self.kind == "mask":
            self._require(("polygon",), "mask")
            rings = [outline.rings for outline in self.outlines]
            return Written("mask", {"segmentation": written_column(rings, "points", origin)}, origin)
        if self.kind == "rotated" and (held or not self.outlines):
            self._require(("box", "turned box", "polygon"), "rotated box")
            corners = [
                four_points([value for ring in outline.rings for value in ring], origin.where(row))
                for row, outline in enumerate(self.outlines)
            ]
            return written_corners(np.array(corners).reshape(-1, 8), origin)
        return None

    def ground_truth(self, facts: DatasetFacts) -> GroundTruth:
        forms = {outline.form for outline in self.outlines}
        held = frozenset(kind for kind, form in (("mask", "polygon"), ("rotated", "turned box")) if form in forms)
        if counts := ", ".join(f"{count:,} {shown(word)}" for word, count in self.skipped.items()):
            note = f"Shapes that enclose nothing, or no object, were left out: {counts}."
            facts = facts._replace(notes=(*facts.notes, note))
        if self.regions:
            self._add_regions()
            note = f"Detections inside {counted(len(self.regions), 'ignored region')} are not false positives."
            facts = facts._replace(notes=(*facts.notes, note))
        return self.boxes.ground_truth(facts._replace(unscored_shapes=held), written=self._written(held))
