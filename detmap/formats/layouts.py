"""What a caller says of how the two sides are written."""

from typing import NamedTuple

from detmap.base.errors import InputError, shown
from detmap.base.hints import BoxFormat, FilePath, ScoreColumn
from detmap.data.box_formats import checked_format
from detmap.geometry import geometry_named


def refuse_option(option: str, value: object, reason: str, where: str) -> None:
    """An option that does not apply is refused, since whoever gave it expects it to change something."""
    if value is not None:
        raise InputError(f"the {option} {shown(value)} does not apply, since {reason}. Leave it out.", where=where)


def wanted_kind(geometry: str | None) -> str:
    """The kind of shape that a reader is to hand over."""
    return geometry_named(geometry or "box").kind


class TruthLayout(NamedTuple):
    split: str | None = None
    image_labels: FilePath | None = None
    hierarchy: FilePath | None = None
    box_format: BoxFormat | None = None
    geometry: str = "box"  # whose shapes are read
    angles: str | None = None
    columns: tuple[tuple[str, str], ...] | None = None  # a table's own name for each role
    states_geometry: bool = False  # the caller chose it

    @property
    def asked_geometry(self) -> str | None:
        """None leaves it to the objects: boxes, or their one shape if they have no boxes."""
        return self.geometry if self.states_geometry or self.geometry != "box" else None


class RunLayout(NamedTuple):
    """Of the predictions. None leaves it to the format."""

    box_format: BoxFormat | None = None
    score_column: ScoreColumn | None = None
    geometry: str | None = None
    angles: str | None = None
    no_scores: bool = False  # none is read, and every row gets the score 1
    columns: tuple[tuple[str, str], ...] | None = None

    def checked(self) -> "RunLayout":
        if self.score_column not in (None, "first", "last"):
            raise InputError(f"score_column is {shown(self.score_column)}, but it must be first or last.")
        if self.box_format is not None:
            checked_format(self.box_format)
        return self
