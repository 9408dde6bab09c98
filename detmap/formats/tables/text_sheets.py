"""CSV and JSON Lines, which need no extra."""

import ast
import json
import re
from collections.abc import Iterator
from typing import Any

from detmap.base.errors import InputError, shown
from detmap.data.ids import Ids, loosely, read_ids
from detmap.data.origin import Origin
from detmap.formats.csv_tables import column_key, first_rows, table_rows
from detmap.formats.fields import as_number
from detmap.formats.lines import Lines
from detmap.formats.tables.cells import PlainCells, Sheet, TableColumn
from detmap.formats.tables.column_roles import KNOWN_NAMES, SHAPES, Stated

_RETINANET = ["path", "x1", "y1", "x2", "y2", "class"]  # keras-retinanet writes no header
_NEXT_LINE = re.compile(r"[\s\ufeff]*+([^\r\n]+)")
_NESTED = re.compile(r"""[\[(]\s*[-\d.\[({'"\])]|\{\s*['"]""")
_SPACED = re.compile(r"(?<=[\d.\]])\s+(?=[-\d\[])")  # as numpy prints an array
_PADDED = re.compile(r"0\d")
_DEEPEST = 3


class TextCells(PlainCells):
    def ids(self, name: str, origin: Origin) -> Ids:
        """A column of whole numbers holds numbers, unless zeros in front show them to be names."""
        distinct = set(self.items)
        numbers = {text: loosely(text) for text in distinct if not _PADDED.match(text)}
        if sum(type(number) is int for number in numbers.values()) < len(distinct):
            return super().ids(name, origin)
        return read_ids([numbers[text] for text in self.items], name, len(self.items), origin)

    def rows(self, rows: Any) -> "TextCells":
        return TextCells(super().rows(rows).items)


def _literal(text: str) -> Any:
    try:
        return json.loads(text or "null")
    except ValueError:
        value = ast.literal_eval(text if "," in text else _SPACED.sub(",", text))
        return list(value) if isinstance(value, tuple) else value


def _csv_cells(texts: list[str], lines: list[int], path: str) -> TableColumn:
    """A frame's lists are saved as Python prints them."""
    if not all(_NESTED.match(text) and text[-1] in "])}" for text in texts if text) or not any(texts):
        return TextCells(texts)
    values = []
    for text, line in zip(texts, lines, strict=True):
        try:
            values.append(_literal(text))
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            raise InputError(f"{shown(text)} is not a list of values.", where=f"{path}, line {line}") from None
    return PlainCells(values)


def _header(text: str, stated: Stated | None) -> list[str]:
    """The line near the top with most names that mean something; else the first."""
    known = KNOWN_NAMES | {column_key(column) for _, column in stated or ()}
    rows = list(first_rows(text))
    best = max(rows, key=lambda cells: len(known & {*map(column_key, cells)}), default=[])
    return best if len(known & {*map(column_key, best)}) > 1 else max(rows[:4], key=len, default=[])


def csv_sheet(text: str, path: str, stated: Stated | None) -> Sheet:
    header, added = _header(text, stated), 0
    if not header:
        raise InputError(f"{path} is empty. A table without rows still needs its header.")
    if len(header) == 6 and all(not cell or as_number(cell) is not None for cell in header[1:5]):
        header, added, text = _RETINANET, 1, ",".join(_RETINANET) + "\n" + text

    def load(columns: list[str]) -> tuple[list[TableColumn], list[int]]:
        rows = list(table_rows(text, path, columns, whole=True))
        lines = [line - added for line, _ in rows]
        return [_csv_cells([row[at] for _, row in rows], lines, path) for at in range(len(columns))], lines

    return Sheet(path, [name.strip("\ufeff ") for name in header if name.strip("\ufeff ")], load)


def _paths(record: dict[str, Any], above: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    for key, value in record.items():
        inner = value[0] if type(value) is list and value else value
        if type(inner) is dict and key not in SHAPES and len(above) < _DEEPEST:
            yield from _paths(inner, (*above, key))
        else:
            yield (*above, key)


def _inside(value: Any, path: tuple[str, ...]) -> Any:
    for depth, key in enumerate(path):
        if type(value) is list:
            return [_inside(item, path[depth:]) if type(item) is dict else None for item in value]
        value = value.get(key) if type(value) is dict else None
    return value


def json_lines_sheet(text: str, path: str) -> Sheet:
    walk, records, lines = Lines(text, _NEXT_LINE), [], []
    for line in walk:
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            record = None
        if type(record) is not dict:
            raise InputError(
                f"each line must be one whole JSON object, unlike {shown(line)}.", where=f"{path}, line {walk.number}"
            )
        records.append(record)
        lines.append(walk.number)
    found = dict.fromkeys(inner for record in records for inner in _paths(record))
    parents = {inner[:-1] for inner in found}  # an image without objects shows only the name of their list
    paths = {".".join(inner): inner for inner in found if inner not in parents}
    paths = paths if records else {key: (key,) for key in ("image_id", "category_id", "bbox", "score")}

    def load(columns: list[str]) -> tuple[list[TableColumn], list[int]]:
        return [PlainCells([_inside(record, paths[column]) for record in records]) for column in columns], lines

    return Sheet(path, list(paths), load)
