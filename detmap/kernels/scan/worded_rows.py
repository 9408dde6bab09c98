"""Read rows of nine numbers and one word, as DOTA writes them."""

from typing import NamedTuple

from detmap.kernels.compiling.machine import byte_at
from detmap.kernels.compiling.runtime import Bytes, DoubleTable, Integers, inlined, kernel
from detmap.kernels.scan.json_syntax import COMMA, NEWLINE, QUOTE, RETURN, SPACE, TAB
from detmap.kernels.scan.numbers import read_double
from detmap.kernels.scan.tokens import LENGTH_BITS

FIELDS = 10
_HASH, _SEMICOLON, _BAR = b"#;|"


class WordedRows(NamedTuple):
    numbers: DoubleTable  # nine to a row
    words: Integers  # as tokens
    starts: Integers  # in the text


@inlined
def _end_of_word(text: Bytes, start: int) -> int:
    at, byte = start, byte_at(text, start)
    while byte > SPACE and byte != COMMA and byte != QUOTE and byte != _HASH and byte != _SEMICOLON and byte != _BAR:
        at += 1
        byte = byte_at(text, at)
    return start if (at - start) >> LENGTH_BITS else at


@kernel
def scan_worded_rows(text: Bytes, at: int, stop: int, word_at: int, rows: WordedRows, row: int) -> tuple[int, int]:
    """Go on to `stop`, which follows a newline, or to the start of an unusual line. Returns that and the next row.

    `word_at` is the word's place among the fields. After a word that is not first, the last number may be left out.
    """
    start, field = at, 0
    while at < stop:
        byte = byte_at(text, at)
        if byte > SPACE:
            if field == FIELDS:
                return start, row
            if field == word_at:
                end = _end_of_word(text, at)
                rows.words[row], rows.numbers[row, 8] = at << LENGTH_BITS | (end - at), 0.0
            else:
                end, rows.numbers[row, field - (field > word_at)] = read_double(text, at)
            byte = byte_at(text, end)
            if end == at or byte > SPACE:
                return start, row
            at, field = end, field + 1
        if byte == NEWLINE or byte == RETURN:
            if field == FIELDS or (field == FIELDS - 1 and word_at > 0):
                rows.starts[row] = start
                row += 1
            elif field:
                return start, row
            start, field = at + 1, 0
        elif byte != SPACE and byte != TAB:
            return start, row
        at += 1
    return at, row
