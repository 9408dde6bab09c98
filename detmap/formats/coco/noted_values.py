"""Decode the shapes whose places in a JSON file the record scanner noted."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from detmap.base import memory
from detmap.base.threads import even_slices, run_all
from detmap.data.origin import Origin
from detmap.data.shapes import WrittenColumn, empty_column
from detmap.formats.json_document import Document
from detmap.kernels.flags import OTHER_FORM, STRING
from detmap.kernels.scan.json_shapes import ScannedValues, scan_values
from detmap.kernels.scan.json_syntax import spelling


def key_table(keys: Sequence[str]) -> np.ndarray:
    """Keys of up to 15 letters, with their closing quote, as the scanner compares them."""
    quoted = [f'{key.partition(".")[0]}"'.encode() for key in keys]
    return np.array([[*spelling(key[:8]), *spelling(key[8:])] for key in quoted], np.int64).reshape(-1, 4)


def noted_column(
    document: Document, starts: np.ndarray, record_starts: np.ndarray, key: str, origin: Origin, threads: int
) -> WrittenColumn:
    """`record_starts` has the end of the last record too."""
    count, starts = len(starts), np.ascontiguousarray(starts)
    if not starts.any():
        return empty_column(count)
    firsts = (record_starts - record_starts[0]) // 2  # a record's numbers fit before the next one's
    # Only the pages that are written to take memory.
    numbers = np.empty(firsts[-1] + 1)
    values = ScannedValues(
        np.empty(count, np.uint8), memory.empty((count, 2), np.int64), memory.empty((count, 2)), numbers
    )

    def scan(part: slice) -> None:
        own = ScannedValues(values.forms[part], values.spans[part], values.sizes[part], numbers)
        scan_values(document.text, starts[part], own, int(firsts[part.start]), False)

    run_all(scan, even_slices(count, threads), threads)
    has_strings = ((values.forms >= STRING) & (values.forms != OTHER_FORM)).any()
    column = WrittenColumn(*values, document.text if has_strings else np.empty(0, np.uint8))
    if not len(rows := np.flatnonzero(values.forms == OTHER_FORM)):
        return column
    from detmap.data.shape_values import value_under, written_column

    outer = key.partition(".")[0]
    unusual = [value_under({outer: document.value(start)[0]}, key) for start in starts[rows].tolist()]
    return column.with_rows(rows, written_column(unusual, key, origin, rows.tolist()))


@dataclass
class NotedColumns(Mapping[str, WrittenColumn]):
    """Each key's column, decoded when it is first read."""

    document: Document
    starts: np.ndarray  # by record and key
    record_starts: np.ndarray
    names: Sequence[str]
    origin: Origin
    threads: int
    decoded: dict[str, WrittenColumn] = field(default_factory=dict)

    def __getitem__(self, key: str) -> WrittenColumn:
        if key not in self.decoded:
            starts = dict(zip(self.names, self.starts.T, strict=True))[key]
            self.decoded[key] = noted_column(self.document, starts, self.record_starts, key, self.origin, self.threads)
        return self.decoded[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)
