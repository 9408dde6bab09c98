"""Several sources' detections as one."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from detmap.base.errors import InputError, shown
from detmap.base.hints import Id
from detmap.base.messages import Note
from detmap.data.detections import DetectionColumns, Detections, RunFacts, detections_from
from detmap.data.ids import Catalog, Ids
from detmap.data.origin import Origin
from detmap.data.shapes import Written, joined_columns


@dataclass
class JoinedOrigin(Origin):
    """Points at the row in its own file."""

    parts: Sequence[Origin] = field(kw_only=True)
    starts: np.ndarray = field(kw_only=True)
    rows: np.ndarray | None = field(kw_only=True)  # that were kept; None for all

    def where(self, row: int) -> str:
        row = row if self.rows is None else int(self.rows[row])
        part = int(self.starts.searchsorted(row, "right")) - 1
        return self.parts[part].where(row - int(self.starts[part]))


def joined_ids(parts: Sequence[Ids]) -> Ids:
    if all(part.vocabulary is None for part in parts):
        return Ids(np.concatenate([part.values for part in parts]))
    places: dict[Id, int] = {}
    columns = [
        np.array([places.setdefault(value, len(places)) for value in values], np.int64).take(codes)
        for codes, values in map(Ids.coded, parts)
    ]
    return Ids(np.concatenate(columns), list(places))


def _joined_catalog(parts: Sequence[Detections], listing: str, noun: str) -> Catalog | None:
    names: dict[Id, tuple[str | None, str]] = {}
    for part in parts:
        catalog = getattr(part.facts, listing) or Catalog(())
        for value, name in zip(catalog.ids, catalog.names, strict=True):
            first, source = names.setdefault(value, (name, part.origin.name))
            if first != name:
                raise InputError(
                    f"The {noun} {shown(value)} is {shown(first)} in {source}, but {shown(name)} in "
                    f"{part.origin.name}. Give every file the same numbering."
                )
    return Catalog(list(names), [name for name, _ in names.values()]) if names else None


def _form(part: Detections) -> tuple[object, ...]:
    shapes = part.written and (part.written.kind, sorted(part.written.columns), part.written[3:])
    return part.origin.kind, part.normalised, shapes, part.areas is None, part.facts.file_names is None


def joined(parts: Sequence[Detections], name: str, rows: np.ndarray | None, notes: Sequence[Note]) -> Detections:
    """End to end, and then only `rows` if given. There is at least one part, and none is empty."""
    first, kept = parts[0], slice(None) if rows is None else rows
    if odd := next((part for part in parts if _form(part) != _form(first)), None):
        raise InputError(
            f"{first.origin.name} and {odd.origin.name} differ in their fields, units or shapes, so they are not "
            "shards of one run. Pass one run's files, all written alike."
        )
    starts, origins = np.cumsum([0, *map(len, parts)]), [part.origin for part in parts]
    origin = JoinedOrigin(
        name, first.origin.kind, format_option=first.origin.format_option, parts=origins, starts=starts, rows=rows
    )

    def numbers(column: str) -> np.ndarray:
        return np.concatenate([getattr(part, column) for part in parts])[kept]

    def ids(columns: Sequence[Ids]) -> Ids:
        whole = joined_ids(columns)
        return whole._replace(values=whole.values[kept])

    def shapes(written: Sequence[Written]) -> Written:
        whole = {key: joined_columns([part.columns[key] for part in written]) for key in written[0].columns}
        columns = {
            key: column._replace(forms=column.forms[kept], spans=column.spans[kept], sizes=column.sizes[kept])
            for key, column in whole.items()
        }
        return written[0]._replace(columns=columns, origin=origin)

    facts: list[RunFacts] = [part.facts for part in parts]
    is_one_layout = len({part.box_format for part in parts}) == 1
    columns = DetectionColumns(
        ids([part.images for part in parts]),
        ids([part.classes for part in parts]),
        numbers("boxes"),
        numbers("scores"),
        "xywhn" if first.normalised else "xywh",
        None if first.areas is None else numbers("areas"),
        first.written and shapes([part.written for part in parts if part.written]),
    )
    whole_facts = first.facts._replace(
        format_stated=all(each.format_stated for each in facts),
        converted_from=first.box_format if is_one_layout else None,
        file_names=first.facts.file_names and ids([each.file_names for each in facts if each.file_names]),
        image_list=_joined_catalog(parts, "image_list", "image"),
        class_list=_joined_catalog(parts, "class_list", "class"),
        notes=(*dict.fromkeys(note for each in facts for note in each.notes), *notes),
    )
    return detections_from(origin, columns, whole_facts)
