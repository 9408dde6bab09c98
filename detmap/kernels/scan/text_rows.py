"""Read files that hold only rows of plain numbers."""

from typing import NamedTuple

from detmap.kernels.compiling.machine import byte_at
from detmap.kernels.compiling.runtime import Bytes, Doubles, Indexes, Integers, kernel
from detmap.kernels.scan.json_syntax import NEWLINE, RETURN, SPACE, TAB
from detmap.kernels.scan.numbers import read_double


class ScannedRows(NamedTuple):
    values: Doubles  # room for one in every two bytes
    widths: Indexes  # likewise
    per_file: Indexes  # each file's rows; -1 if it holds anything else, and then it adds none


@kernel
def scan_number_rows(text: Bytes, ends: Integers, rows: ScannedRows) -> tuple[int, int]:
    """Each file ends in a newline just before its entry in `ends`. Returns the counts of values and rows."""
    values, count, at = 0, 0, 0
    for file in range(len(ends)):
        file_values, file_rows, row_start = values, count, values
        while at < ends[file]:
            byte = byte_at(text, at)
            if byte > SPACE:
                end, rows.values[values] = read_double(text, at)
                byte = byte_at(text, end)
                if end == at or byte > SPACE:
                    break
                at, values = end, values + 1
            if byte == NEWLINE or byte == RETURN:
                if values > row_start:
                    rows.widths[count] = values - row_start
                    count, row_start = count + 1, values
            elif byte != SPACE and byte != TAB:
                break
            at += 1
        rows.per_file[file] = count - file_rows
        if at < ends[file]:
            rows.per_file[file], values, count, at = -1, file_values, file_rows, ends[file]
    return values, count
