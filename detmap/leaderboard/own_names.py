"""A submission is read by its ids. Where it has names too, they may show that those ids are its own.

Names are compared with the public list alone, since the labels may hold ones that participants must not learn.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from detmap.base.errors import InputError, shown
from detmap.base.hints import Id
from detmap.data.ids import Ids, as_id
from detmap.formats.coco.records import Columns
from detmap.formats.json_document import Document
from detmap.joining.class_maps import AS_WRITTEN
from detmap.joining.class_names import NameIndex
from detmap.joining.images import FileIndex
from detmap.leaderboard.competition import Competition
from detmap.leaderboard.organiser import public_lists

_LARGEST_LIST = 8 << 20  # bytes; as Python objects it takes many times that
_MOST_ROWS = 4096  # a wrong numbering runs through the whole file


def own_lists(document: Document) -> Mapping[str, Any]:
    """The images and categories of a submission that is a whole dataset."""

    def bounded(at: int) -> tuple[Any, int]:
        return (None, end) if (end := document.skip(at)) - at > _LARGEST_LIST else document.value(at)

    return document.sections({"images": bounded, "categories": bounded})


def _named(ids: Ids, names: Ids | None, listed: Any, key: str) -> list[tuple[Id, str]]:
    """Ids in use, with what the records or else the list call them."""
    rows = range(0, len(ids.values), len(ids.values) // _MOST_ROWS | 1)
    if names is not None:
        return list(dict.fromkeys((ids.at(row), str(names.at(row))) for row in rows if names.at(row) != ""))
    if not isinstance(listed, list):
        return []
    entries = (entry for entry in listed if isinstance(entry, Mapping) and isinstance(entry.get(key), str))
    called = {as_id(entry.get("id")): entry[key] for entry in entries}
    return [(value, called[value]) for value in dict.fromkeys(map(ids.at, rows)) if value in called]


def _refuse_clash(noun: str, places: Iterable[tuple[Id, str, int, int]], ids: list[Id], where: str) -> None:
    for value, name, by_id, by_name in places:
        if min(by_id, by_name) >= 0 and by_id != by_name:
            raise InputError(
                f"it calls the {noun} {shown(value)} {shown(name)}, which in this competition is the {noun} "
                f"{shown(ids[by_name])}. Use the ids of the competition's list.",
                where=where,
            )


def check_own_names(columns: Columns, lists: Mapping[str, Any], competition: Competition) -> None:
    images = [] if competition.by_file_name else _named(columns.images, columns.files, lists.get("images"), "file_name")
    classes = _named(columns.classes, columns.class_names, lists.get("categories"), "name")
    if columns.faults or not (images or classes):
        return
    known, reading = public_lists(competition)
    if known is None or not known.lists_classes:
        return
    files, names, where = FileIndex(known.images), NameIndex(known.classes, known.placeholder), columns.origin.name
    places = ((value, name, known.images.position(value), files.position(name)) for value, name in images)
    _refuse_clash("image", places, list(known.images.ids), where)
    if reading is AS_WRITTEN:
        places = ((value, name, known.classes.position(value), names.position(name)) for value, name in classes)
        _refuse_clash("class", places, list(known.classes.ids), where)
