"""Split rows of text the way people save them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from detmap.base.errors import InputError, shown
from detmap.data.origin import Origin
from detmap.formats.lines import Lines

_QUOTED_DECIMAL_COMMA = re.compile(r'"(-?\d+),(\d[\dEe+-]*)"')
_DECIMAL_COMMA = re.compile(r"[+-]?\d+,\d+(?:[Ee][+-]?\d+)?")
_FIGURE = re.compile(r"(?<![\w])\d")  # in 10px and tensor(0.5), but not in x1
_TEXT = re.compile(r"^[^#\w\n]*\w", re.MULTILINE)
_HEADER = re.compile(
    r'^[ \t"]*(class|cls|label|category|id|name|image)\w*([ \t,;"]+\w+){4}', re.IGNORECASE | re.MULTILINE
)
_NEXT_ROW = re.compile(
    r'(?:[\s,;|\ufeff\x1a]++|"(?=[\s,;|"])|"?#[^\r\n]*+)*+([^\r\n]+)'
)  # past empty rows and comments
_SPREADSHEET_ERROR = re.compile(r"(?:^|[\r\n])(#N/A|#NAME\?|#(?:DIV/0|VALUE|REF|NUM|NULL)!)")
_LONGEST_TITLE = 200  # lines
_SEPARATORS = str.maketrans(dict.fromkeys(';|"\ufeff\x1a', " ") | {"\u2212": "-"})


def as_number(text: str) -> float | None:
    """The value of a field, which may have a decimal comma; None if it is no number."""
    try:
        return None if "_" in text else float(text.replace(",", "."))
    except ValueError:
        return None


def required_number(text: str | None, where: str, name: str) -> float:
    if (value := as_number(text or "")) is None:
        raise InputError(f"{name} is {shown(text) if text else 'missing'}, but it must be a number.", where=where)
    return value


def split_fields(line: str) -> list[str]:
    """Commas separate fields, unless something else does that and they only stand inside numbers."""
    if '"' in line:
        line = _QUOTED_DECIMAL_COMMA.sub(r"\1.\2", line)
    fields = line.translate(_SEPARATORS).split()
    if "," in line and not (
        len(fields) >= 5 and all(_DECIMAL_COMMA.fullmatch(part) for part in fields[-4:] if "," in part)
    ):
        return " ".join(fields).replace(",", " ").split()
    return fields


def data_rows(text: str) -> Iterator[tuple[int, list[str]]]:
    """Each row's line number and fields, less blank rows, comments, and a title or header above the first row."""
    in_title, lines = True, Lines(text, _NEXT_ROW)
    for count, line in enumerate(lines):
        fields = split_fields(line.partition(" #")[0])
        if not fields or fields[0].startswith("#"):
            continue
        in_title = (
            in_title
            and count < _LONGEST_TITLE
            and as_number(fields[0]) is None
            and sum(bool(_FIGURE.search(part)) for part in fields[-4:]) < 3
        )
        in_title = in_title and sum(as_number(part) is not None for part in fields[-4:]) < 2
        if not in_title:
            yield lines.number, fields


def refuse_spreadsheet_errors(text: str, path: str) -> None:
    """At the start of a row, one would pass for a comment."""
    if "#" in text and (error := _SPREADSHEET_ERROR.search(text)):
        raise InputError(f"a row starts with the spreadsheet error {shown(error[1])}. Correct that cell.", where=path)


def checked_rows(text: str, path: str) -> list[tuple[int, list[str]]]:
    """As `data_rows`, for a file that must hold rows or nothing."""
    refuse_spreadsheet_errors(text, path)
    rows = list(data_rows(text))
    if not rows and _TEXT.search(text[:10_000]) and not _HEADER.search(text[:10_000]):
        raise InputError(f"{path} holds text but no rows of numbers. Move it out of the folder.")
    return rows


def place_in_words(place: tuple[str, str, int]) -> str:
    file, unit, number = place
    return f"{file}, {unit} {number}"


@dataclass
class LineOrigin(Origin):
    """Rows that each know their place."""

    places: list[tuple[str, str, int]] = field(default_factory=list, repr=False)

    def where(self, row: int) -> str:
        return place_in_words(self.places[row])
