"""Read many files of DOTA's rows into columns. The scanner leaves headers and unusual lines to Python."""

import json
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from detmap.base import memory
from detmap.base.errors import InputError, reading, shown
from detmap.base.threads import run_all, thread_count
from detmap.data.ids import Ids
from detmap.data.origin import Origin
from detmap.formats.fields import as_number, refuse_spreadsheet_errors, split_fields
from detmap.formats.files import BYTES_PER_ROW, decoded, padded, read_bytes
from detmap.kernels.scan.tokens import LENGTH_BITS, number_tokens
from detmap.kernels.scan.worded_rows import FIELDS, WordedRows, scan_worded_rows

LABELS, RESULTS = 8, 0  # the place of the name in each kind of row
_LAYOUTS = {LABELS: "x1 y1 x2 y2 x3 y3 x4 y4 class [difficult]", RESULTS: "image score x1 y1 x2 y2 x3 y3 x4 y4"}
_HEADER = re.compile(r"[^\W\d][\w ]+:")
_LINE = re.compile(rb"[^\r\n]*")
_SHORTEST_ROW = 2 * (FIELDS - 1)
_BATCH_BYTES = 1 << 19


class FileSource(NamedTuple):
    """Where the files are: on disk, or in an archive."""

    read: Callable[[str], bytes] = read_bytes
    size: Callable[[str], int] = os.path.getsize


ON_DISK = FileSource()


def _as_utf8(path: str, source: FileSource) -> bytes:
    data = source.read(path)
    return data if json.detect_encoding(data) == "utf-8" else decoded(data).encode()


def _line_at(path: str, offset: int, source: FileSource) -> str:
    return f"{path}, line {len((_as_utf8(path, source)[:offset] + b'.').splitlines())}"


@dataclass
class OffsetOrigin(Origin):
    """A row's line is found by reading its file again."""

    paths: Sequence[str] = field(repr=False, kw_only=True)
    files: np.ndarray = field(repr=False, kw_only=True)
    offsets: np.ndarray = field(repr=False, kw_only=True)
    source: FileSource = field(repr=False, kw_only=True)

    def where(self, row: int) -> str:
        return _line_at(self.paths[self.files[row]], int(self.offsets[row]), self.source)


def fields_of(line: str) -> list[str]:
    """None for a comment, or for a header such as `gsd:0.25`."""
    fields = split_fields(line.partition(" #")[0])
    is_header = len(fields) < FIELDS - 1 and _HEADER.match(" ".join(fields))
    return [] if is_header or not fields or fields[0].startswith("#") else fields


def split_worded(fields: list[str], word_at: int) -> tuple[str, list[float]] | None:
    """A row's name, which may hold spaces, and its nine numbers. None if it is no such row."""
    if word_at == RESULTS:
        words, others = fields[:-9], fields[-9:]
    elif len(fields) >= FIELDS and as_number(fields[-1]) is not None:
        words, others = fields[8:-1], [*fields[:8], fields[-1]]
    else:
        words, others = fields[8:], [*fields[:8], "0"]
    numbers = [number for part in others if (number := as_number(part)) is not None]
    has_spare_numbers = len(words) > 1 and all(as_number(word) is not None for word in words[1:])
    return (" ".join(words), numbers) if words and len(numbers) == 9 and not has_spare_numbers else None


class _ScannedFiles(NamedTuple):
    numbers: np.ndarray
    names: Ids
    counts: list[int]  # of each file's rows
    offsets: np.ndarray


def _names(text: np.ndarray, tokens: np.ndarray, unusual: dict[int, str]) -> Ids:
    is_plain = np.ones(len(tokens), bool)
    is_plain[list(unusual)] = False
    codes = tokens[is_plain]
    table, distinct = np.zeros(2 * len(codes) + 1, np.int32), np.empty(len(codes), np.int64)
    distinct = distinct[: number_tokens(text, codes, int.from_bytes(os.urandom(8), signed=True) | 1, table, distinct)]
    spans, view = zip(*(part.tolist() for part in np.divmod(distinct, 1 << LENGTH_BITS)), strict=True), text.data
    names = [str(view[start : start + length], "utf-8", "backslashreplace") for start, length in spans]
    tokens[is_plain], tokens[~is_plain] = codes, len(names) + np.arange(len(unusual))
    return Ids(tokens, [*names, *unusual.values()])


def _read_batch(paths: Sequence[str], word_at: int, source: FileSource) -> _ScannedFiles:
    contents = [_as_utf8(path, source) for path in paths]
    data = b"\n".join([*contents, b""])
    text, room = padded(data), len(data) // _SHORTEST_ROW + 1
    rows = WordedRows(np.empty((room, 9)), np.empty(room, np.int64), np.empty(room, np.int64))
    unusual, counts, at, row = dict[int, str](), [], 0, 0
    for path, content in zip(paths, contents, strict=True):
        start, stop, first_row = at, at + len(content) + 1, row
        while (reached := scan_worded_rows(text, at, stop, word_at, rows, row))[0] < stop:
            at, row = reached
            line = next(_LINE.finditer(data, at))[0]
            refuse_spreadsheet_errors(spelled := line.decode(errors="backslashreplace"), path)
            fields = fields_of(spelled)
            if split := split_worded(fields, word_at) if fields else None:
                (unusual[row], rows.numbers[row]), rows.starts[row] = split, at
                row += 1
            elif fields and (row > first_row or any(as_number(part) is not None for part in fields)):  # else a title
                cause = f"expected `{_LAYOUTS[word_at]}`, but found {shown(' '.join(fields))}."
                raise InputError(cause, where=_line_at(path, at - start, source))
            at += len(line) + 1
        at, row = reached
        rows.starts[first_row:row] -= start
        counts.append(row - first_row)
    return _ScannedFiles(rows.numbers[:row], _names(text, rows.words[:row], unusual), counts, rows.starts[:row])


class DotaRows(NamedTuple):
    corners: np.ndarray
    measures: np.ndarray  # a result's score, or a label's difficult flag
    names: Ids
    origin: OffsetOrigin


def read_dota_rows(
    name: str, paths: Sequence[str], word_at: int, threads: int | None, source: FileSource = ON_DISK
) -> DotaRows:
    with reading(name):
        ends = np.cumsum([0, *map(source.size, paths)])
    groups: dict[int, list[str]] = {0: []}
    for path, start in zip(paths, ends.tolist(), strict=False):
        groups.setdefault(start // _BATCH_BYTES, []).append(path)
    threads = thread_count(threads, int(ends[-1]) // BYTES_PER_ROW)
    batches = run_all(lambda group: _read_batch(group, word_at, source), list(groups.values()), threads)
    places, codes = dict[object, int](), []
    for batch in batches:
        own = [places.setdefault(word, len(places)) for word in batch.names.vocabulary or ()]
        codes.append(np.array(own, np.int64)[batch.names.values])
    files = np.arange(len(paths)).repeat([count for batch in batches for count in batch.counts])
    corner_columns, measure_column = (slice(1, 9), 0) if word_at == RESULTS else (slice(8), 8)
    corners = np.concatenate([batch.numbers[:, corner_columns] for batch in batches], out=memory.empty((len(files), 8)))
    offsets = np.concatenate([batch.offsets for batch in batches])
    origin = OffsetOrigin(name, "named", paths=paths, files=files, offsets=offsets, source=source)
    measures = np.concatenate([batch.numbers[:, measure_column] for batch in batches])
    return DotaRows(corners, measures, Ids(np.concatenate(codes), list(map(str, places))), origin)
