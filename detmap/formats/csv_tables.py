"""Read CSV by column name, as spreadsheets save it."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from detmap.base.errors import InputError, shown

_LINES_ABOVE_HEADER, _MOST_CELLS = 20, 20_000
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")


def column_key(name: str) -> str:
    return re.sub(r"[\s_\ufeff-]", "", name).casefold()


def _header(lines: Sequence[str], required: Sequence[str], name: str) -> tuple[int, str, list[str]]:
    """The header is the first line that has the wanted columns under some separator."""
    for number, line in enumerate(lines, 1):
        for separator in ",;\t|":
            keys = [column_key(cell.strip().strip('"')) for cell in line[:10_000].split(separator)]
            if {*map(column_key, required)} <= {*keys}:
                return number, separator, keys
    first = shown(lines[0].strip()) if lines else "nothing"
    raise InputError(f"{name} needs a header with the columns {', '.join(required)}, but it starts with {first}.")


def table_rows(
    text: str, name: str, required: Sequence[str], optional: Sequence[str] = ()
) -> Iterator[tuple[int, list[str]]]:
    """Each row's line number and its cells for the columns named. A cell that is absent is empty."""
    # Not a StringIO, which would hold the text again at four bytes a character.
    lines = enumerate((match[0].rstrip("\r\n") + "\n" for match in _LINE.finditer(text)), 1)
    top = list(islice(lines, _LINES_ABOVE_HEADER))
    above, separator, keys = _header([line for _, line in top], required, name)
    wanted = [column_key(column) for column in (*required, *optional)]
    if repeated := [key for key in wanted if keys.count(key) > 1]:
        raise InputError(f"{name} has the column {shown(repeated[0])} twice. Remove one.")
    places = [keys.index(key) if key in keys else len(keys) for key in wanted]
    for number, cells in _cells(chain(top[above:], lines), separator, name):
        if any(cell.strip() for cell in cells[len(keys) :]):
            raise InputError(
                f"{name}, line {number}: more cells than the header has. Quote cells that hold {shown(separator)}."
            )
        cells += [""] * (len(keys) + 1 - len(cells))
        row = [cells[place].strip() for place in places]
        if any(row) and column_key(row[0]) != wanted[0]:  # files that were joined repeat their header
            yield number, row


def _cells(lines: Iterator[tuple[int, str]], separator: str, name: str) -> Iterator[tuple[int, list[str]]]:
    for number, line in lines:
        if line.count('"') % 2 and f'{separator}"' in separator + line:  # a cell with a line break
            parts = [line]
            for _, more in lines:
                parts.append(more)
                if more.count('"') % 2:
                    break
            line = "".join(parts)
        if '"' not in line or (len(line) > csv.field_size_limit() and line.count('"') % 2 == 0):
            # The csv module's limit on a cell is global state, and a cell of boxes can pass it.
            yield number, line.replace('"', "").split(separator, _MOST_CELLS)
            continue
        try:
            yield number, next(csv.reader([line], delimiter=separator, skipinitialspace=True, strict=True))
        except csv.Error as error:
            raise InputError(
                f"{name}, line {number}: its quotes do not pair up ({error}). The file may be truncated."
            ) from None
