"""A ranking, and its layouts. An entry's name is text in each of them."""

import csv
import io
import re
from dataclasses import dataclass
from typing import Any, NamedTuple

import detmap
from detmap.base.errors import printable
from detmap.base.tables import Cell, Table, strict_json
from detmap.geometry import geometry_named
from detmap.results.error_bars import APPROXIMATE, purpose
from detmap.results.markdown import markdown_table, markdown_text


class Entry(NamedTuple):
    rank: int  # equal scores share one
    name: str
    score: float
    low: float
    high: float
    ahead_of: list[str]  # by a significant gap
    p_values: dict[str, float]  # against each other entry, corrected for testing every pair
    stats: dict[str, float]
    notes: list[str]
    approximate: bool  # its interval


def _spans(numbers: list[int]) -> str:
    """`#2, #4-7`."""
    starts, ends = ([number for number in sorted({*numbers}) if number + step not in numbers] for step in (-1, 1))
    return ", ".join(f"#{start}-{end}" if end > start else f"#{start}" for start, end in zip(starts, ends, strict=True))


def _spreadsheet_cell(cell: Cell) -> Cell:
    """An apostrophe keeps a spreadsheet from running a formula, whichever separator it splits at."""
    return re.sub(r"(^|;)([\s\"]*[=+\-@])", r"\1'\2", printable(cell)) if isinstance(cell, str) else cell


@dataclass(frozen=True)
class Ranking:
    protocol: str
    geometry: str
    metric: str  # as it is printed
    iou: tuple[float, ...]
    level: float
    resamples: int
    seed: int
    unit: str  # what is drawn: image or group
    units: int
    entries: list[Entry]  # best first
    invalid: dict[str, str]  # name and reason
    size_by: str
    images: int

    @property
    def legend(self) -> str:
        geometry = geometry_named(self.geometry)
        size_by = self.size_by if self.size_by == "box" or geometry.is_raster else f"their {geometry.noun}"
        sized = "" if self.geometry == "box" else f", detections sized by {size_by}"
        legend = (
            f"Protocol {self.protocol}, geometry {self.geometry}{sized}. "
            f"{purpose(self.level, self.resamples, self.unit, self.units)} "
            f"'Ahead of' lists the places that an entry beats by a significant gap (p <= {1 - self.level:.3g}, "
            "corrected for testing every pair)."
        )
        if places := _spans([entry.rank for entry in self.entries if entry.approximate]):
            legend += f" The interval is approximate for {places}. {APPROXIMATE.format(unit=self.unit)}"
        return legend

    def table(self) -> Table:
        ranks = {entry.name: entry.rank for entry in self.entries}
        rows = [[*entry[:5], _spans([ranks[name] for name in entry.ahead_of])] for entry in self.entries]
        return Table(["rank", "entry", self.metric, "low", "high", "ahead of"], rows, decimals=4)  # type: ignore[arg-type]

    def p_matrix(self) -> list[list[float | None]]:
        """Each entry's p-value against each, in their order; None against itself."""
        return [[entry.p_values.get(other.name) for other in self.entries] for entry in self.entries]

    def notes(self) -> list[str]:
        """Each note once, with the entries that it is for unless that is all of them."""
        names: dict[str, list[str]] = {}
        for entry in self.entries:
            for note in entry.notes:
                names.setdefault(note, []).append(entry.name)
        return [
            note if len(group) == len(self.entries) else f"{', '.join(group)}: {note}" for note, group in names.items()
        ]

    def _remarks(self) -> list[str]:
        invalid = (f"Invalid: {name}: {' '.join(reason.splitlines())}" for name, reason in self.invalid.items())
        return [self.legend, *invalid, *(f"Note: {note}" for note in self.notes())]

    def to_dict(self) -> dict[str, Any]:
        settings = {
            name: getattr(self, name)
            for name in ("protocol", "geometry", "metric", "iou", "level", "resamples", "seed", "unit", "units")
        }
        invalid = [{"name": name, "reason": reason} for name, reason in self.invalid.items()]
        return strict_json(
            {
                "detmap": detmap.__version__,
                **settings,
                **({} if self.geometry == "box" else {"size_by": self.size_by}),
                "entries": [entry._asdict() for entry in self.entries],
                "invalid": invalid,
            }
        )

    def to_markdown(self) -> str:
        return "\n\n".join([markdown_table(self.table(), (1, 5)), *map(markdown_text, self._remarks())])

    def to_csv(self) -> str:
        header, rows, _ = self.table()
        invalid: list[list[Cell]] = [
            [None, name, None, None, None, None, reason] for name, reason in self.invalid.items()
        ]
        text = io.StringIO()
        lines: list[list[Cell]] = [[*header, "invalid because"], *([*row, None] for row in rows), *invalid]
        if self.geometry != "box":
            lines = [[*lines[0], "geometry"], *([*line, self.geometry] for line in lines[1:])]
        csv.writer(text, lineterminator="\n").writerows(map(_spreadsheet_cell, line) for line in lines)
        return text.getvalue()

    def __str__(self) -> str:
        return "\n\n".join([self.table().text(), *map(printable, self._remarks())])

    def _repr_html_(self) -> str:
        return self.table().html() + Table([""], [[remark] for remark in self._remarks()]).html()
