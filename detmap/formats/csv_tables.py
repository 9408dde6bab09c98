"""Read CSV by column name, as spreadsheets save it."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import islice

from detmap.base.errors import InputError, shown
from detmap.formats.lines import Lines

_LINES_ABOVE_HEADER, _MOST_SEPARATORS, LARGEST_CELL = 20, 1_000_000, 32 << 20
_MOST_FILLERS = 10_000  # rows of empty quoted cells, or headers, beside two for each real row
_SEPARATORS = ",;\t|"
_NEXT_LINE = re.compile(r"(?:[\s,;|]*[\r\n])?+([^\r\n]+)")  # past any empty rows


def column_key(name: str) -> str:
    return re.sub(r"[\s_\ufeff-]", "", name).casefold()


def _cells(line: str, separator: str) -> list[str]:
    return next(csv.reader([line[:10_000]], delimiter=separator, skipinitialspace=True))


def first_rows(text: str) -> Iterator[list[str]]:
    """The lines that may be the header, split at each separator in turn."""
    for line in islice(Lines(text, _NEXT_LINE), _LINES_ABOVE_HEADER):
        yield from (_cells(line, separator) for separator in _SEPARATORS)


def _header(lines: Lines, required: Sequence[str], name: str) -> tuple[str, list[str]]:
    """The separator and the columns of the first line that has the wanted ones."""
    for line in islice(lines, _LINES_ABOVE_HEADER):
        for separator in _SEPARATORS:
            keys = list(map(column_key, _cells(line, separator)))
            if {*map(column_key, required)} <= {*keys}:
                return separator, keys
    first = shown(next(iter(Lines(lines.text, _NEXT_LINE)), "").strip())
    raise InputError(f"{name} needs a header with the columns {', '.join(required)}, but it starts with {first}.")


def _records(lines: Lines, separator: str, name: str) -> Iterator[list[str]]:
    def bounded(line: str) -> str:
        if line.count(separator) > _MOST_SEPARATORS:
            raise csv.Error(f"over {_MOST_SEPARATORS:,} cells")
        return line + "\n"

    csv.field_size_limit(max(csv.field_size_limit(), LARGEST_CELL))  # a cell may hold all of an image's boxes
    try:
        yield from csv.reader(map(bounded, lines), delimiter=separator, skipinitialspace=True, strict=True)
    except csv.Error as error:
        raise InputError(
            f"this is not valid CSV ({error}). The file may be truncated.", where=f"{name}, line {lines.number}"
        ) from None


def table_rows(
    text: str, name: str, required: Sequence[str], optional: Sequence[str] = (), whole: bool = False
) -> Iterator[tuple[int, list[str]]]:
    """Each row's line number and its cells for the columns named. An absent cell is empty, or if `whole` a fault."""
    lines = Lines(text, _NEXT_LINE)
    separator, keys = _header(lines, required, name)
    wanted = [column_key(column) for column in (*required, *optional)]
    if repeated := [key for key in wanted if keys.count(key) > 1]:
        raise InputError(f"{name} has the column {shown(repeated[0])} twice. Remove one.")
    places = [keys.index(key) if key in keys else len(keys) for key in wanted]
    spare = _MOST_FILLERS
    for cells in _records(lines, separator, name):
        if any(cell.strip() for cell in cells[len(keys) :]):
            raise InputError(
                f"more cells than the header has. Quote cells that hold {shown(separator)}.",
                where=f"{name}, line {lines.number}",
            )
        if whole and len(cells) <= max(places):
            if not any(map(str.isalnum, "".join(cells))):  # a rule or a fence
                continue
            raise InputError(
                "fewer cells than the header has. Complete or remove it.", where=f"{name}, line {lines.number}"
            )
        cells += [""] * (len(keys) + 1 - len(cells))
        row = [cells[place].strip() for place in places]
        if any(row) and column_key(row[0]) != wanted[0]:  # files that were joined repeat their header
            spare += 2
            yield lines.number, row
        elif (spare := spare - 1) < 0:
            raise InputError(f"{name} has over {_MOST_FILLERS:,} rows that hold nothing. Remove them.")
