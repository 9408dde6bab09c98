"""Read a JSON array of COCO results or annotations into columns, on several threads.

The array is cut where records seem to start. A piece counts only if the piece before it ended
exactly there; otherwise it is scanned again from where that one did end.
"""

import os
import re
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from detmap.base import memory
from detmap.base.errors import MOST_FAULTS, InputError
from detmap.base.hints import Id
from detmap.base.messages import Fault
from detmap.base.threads import even_slices, run_all, thread_count
from detmap.data.ids import Ids, as_id, required_id
from detmap.data.origin import Origin
from detmap.formats.coco.noted_values import NotedColumns, key_table
from detmap.formats.coco.records import Columns, Record, RecordOrigin, Wanted, read_record
from detmap.formats.files import BYTES_PER_ROW, check_count
from detmap.formats.json_document import Document
from detmap.geometry import shapes_in
from detmap.kernels.flags import CALLED_DIFFICULT, CROWD, IGNORE
from detmap.kernels.scan import json_fields as fields
from detmap.kernels.scan import json_records as scanner
from detmap.kernels.scan.json_syntax import CLOSE_ARRAY, OPEN_ARRAY, OPEN_OBJECT
from detmap.kernels.scan.tokens import number_tokens

_TURN = re.compile(rb'"rotation"\s*:\s*-?[0.]*[1-9]')


class _RecordsAt:
    """Records by row, parsed when a message needs one."""

    def __init__(self, document: Document, starts: Any) -> None:
        self.document, self.starts = document, starts

    def __getitem__(self, row: int) -> Any:
        return self.document.value(int(self.starts[row]))[0]


def _rows(records: fields.Records, rows: slice) -> fields.Records:
    return fields.Records(*(column[rows] for column in records))


def shortest_record(wanted: Wanted) -> int:
    return scanner.SHORTEST_WITHOUT_BOX if wanted.keys else scanner.SHORTEST_RECORD


def empty_records(room: int, keys: int, empty: Callable[..., np.ndarray] = memory.empty) -> fields.Records:
    image, label, file, class_name, start = (empty(room, np.int64) for _ in range(5))
    boxes, measure, marks, noted = empty((room, 4)), empty(room), empty(room, np.uint8), empty((room, keys), np.int64)
    return fields.Records(image, label, boxes, measure, marks, file, class_name, start, noted)


def empty_layout() -> np.ndarray:
    return np.empty(scanner.LAYOUT_LENGTH, np.int64)


def _scan(
    document: Document, first: int, wanted: Wanted, threads: int, most: int | None
) -> tuple[fields.Records, int, int, int]:
    """The records up to the array's end or its first fault; that position; why it stopped; and all marks."""
    text, stop = document.text, document.size + 1
    schema = scanner.Schema(fields.ANNOTATIONS if wanted.annotations else fields.RESULTS, key_table(wanted.keys))
    parts = even_slices(stop - first, 1 if threads == 1 else 4 * threads)
    guesses = [scanner.guess_record_start(text, first + part.start, first + part.stop) for part in parts[1:]]
    pieces = list(pairwise([first, *guesses, stop]))

    def room_for(piece: tuple[int, int]) -> int:
        room = (piece[1] - piece[0]) // shortest_record(wanted) + 1
        room = room if threads == 1 else min(room, scanner.count_byte(text[slice(*piece)], OPEN_OBJECT))
        return room if most is None else min(room, most + 1)

    offsets = np.cumsum([0, *run_all(room_for, pieces, threads)]).tolist()
    records = empty_records(offsets[-1], len(wanted.keys))

    def scan(piece: int, at: int) -> tuple[int, int, int, int]:
        room = _rows(records, slice(offsets[piece], offsets[piece + 1]))
        return scanner.scan_records(text, at, pieces[piece][1], schema, room, empty_layout())

    at, reason, total, all_marks = first, scanner.PAUSED, 0, 0
    for piece, answer in enumerate(run_all(lambda piece: scan(piece, pieces[piece][0]), range(len(pieces)), threads)):
        at, reason, count, piece_marks = answer if at == pieces[piece][0] else scan(piece, at)
        if offsets[piece] != total:
            for column in records:
                column[total : total + count] = column[offsets[piece] : offsets[piece] + count]
        total, all_marks = total + count, all_marks | piece_marks
        check_count(document.name, total, most)
        if reason != scanner.PAUSED:
            break
    return _rows(records, slice(total)), at, reason, all_marks


def _decode_tokens(document: Document, tokens: np.ndarray) -> list[Any]:
    """Replace each token by its place in the list returned."""
    table, distinct = np.zeros(2 * len(tokens) + 1, np.int32), np.empty(len(tokens), np.int64)
    seed = int.from_bytes(os.urandom(8), signed=True) | 1
    return document.values_of(distinct[: number_tokens(document.text, tokens, seed, table, distinct)])


def _id_column(
    document: Document,
    values: np.ndarray,
    is_token: np.ndarray | None,
    unusual: dict[int, Any],
    origin: Origin,
    field: str,
) -> Ids:
    """Bring integers, tokens and the ids of unusual records into one column."""
    if is_token is None and all(type(value) is int and abs(value) < 2**63 for value in unusual.values()):
        values[list(unusual)] = list(unusual.values())
        return Ids(values)
    is_plain = np.ones(len(values), bool) if is_token is None else ~is_token
    is_plain[list(unusual)] = False
    vocabulary: list[Any] = []
    if is_token is not None:
        tokens = values if is_token.all() else values[is_token]
        spelled = _decode_tokens(document, tokens)
        vocabulary = list(map(as_id, spelled))
        if None in vocabulary:
            code = vocabulary.index(None)
            required_id(spelled[code], field, origin.where(np.flatnonzero(is_token)[(tokens == code).argmax()]))
        if tokens is values:
            return Ids(values, vocabulary)
        values[is_token] = tokens
    codes, plain = Ids(values[is_plain]).coded()
    values[is_plain] = codes + len(vocabulary)
    rare: Sequence[Id] = list(dict.fromkeys(unusual.values()))
    places = {value: place for place, value in enumerate(rare, len(vocabulary) + len(plain))}
    values[list(unusual)] = [places[value] for value in unusual.values()]
    return Ids(values, [*vocabulary, *plain, *rare])


def _read_unusual(
    document: Document, records: fields.Records, wanted: Wanted, origin: Origin
) -> tuple[dict[int, Record], list[Fault]]:
    """Fill in what the scanner left, until there are enough faults for a message. A faulty row holds zeros."""
    parsed, unusual, faults = _RecordsAt(document, records.start), {}, list[Fault]()
    for row in map(int, np.flatnonzero(records.marks == fields.UNUSUAL)):
        try:
            record = read_record(parsed[row], wanted, origin, row)
        except InputError as error:
            record = Record(0, 0, [0.0] * 4, 0.0, 0)
            faults.append((row, error.messages[0]))
        unusual[row] = record
        records.boxes[row], records.measure[row], records.marks[row] = record.box, record.measure, record.flags
        if len(faults) == MOST_FAULTS:
            break
    return unusual, faults


def read_records(
    document: Document, at: int, wanted: Wanted, threads: int | None = None, most: int | None = None
) -> tuple[Any, int]:
    """The columns of the array that starts here, and its end. Any other value is returned as it is."""
    if document.text[at] != OPEN_ARRAY or document.text[first := document.skip_space(at + 1)] == CLOSE_ARRAY:
        return document.value(at)
    threads = thread_count(threads, (document.size - first) // BYTES_PER_ROW)
    first_record = document.glance(first)
    wanted = wanted.settled(first_record)
    records, end, reason, all_marks = _scan(document, first, wanted, threads, most)
    origin = RecordOrigin(document.name, "coco", _RecordsAt(document, records.start) if wanted.annotations else None)

    unusual, faults = _read_unusual(document, records, wanted, origin) if all_marks & fields.UNUSUAL else ({}, [])
    if reason == scanner.STUCK and not faults:
        row, item = len(records.marks), document.value(end)[0]
        read_record(item, wanted, RecordOrigin(document.name, "coco", {row: item}), row)
    if reason != scanner.CLOSED:
        raise InputError.listing(faults) if faults else document.refusal(document.checked(end))
    if len(faults) == MOST_FAULTS:
        records = _rows(records, slice(faults[-1][0] + 1))

    def column(name: str, mark: int, field: str) -> Ids:
        is_token = records.marks & mark != 0 if all_marks & mark else None
        rare = {row: getattr(record, name) for row, record in unusual.items()}
        return _id_column(document, getattr(records, name), is_token, rare, origin, field)

    def names(name: str, mark: int, field: str) -> Ids | None:
        if not all_marks & mark and not any(getattr(record, name) for record in unusual.values()):
            return None
        getattr(records, name)[records.marks & mark == 0] = 0
        codes, texts = column(name, mark, field).coded()
        return Ids(codes, [text or "" for text in texts]) if any(texts) else None

    record_starts = np.append(records.start, end) if wanted.keys else records.start
    shapes = NotedColumns(document, records.noted, record_starts, () if faults else wanted.keys, origin, threads)
    return Columns(
        origin,
        column("image", fields.IMAGE_TOKEN, '"image_id"'),
        column("label", fields.CLASS_TOKEN, '"category_id"'),
        records.boxes,
        records.measure,
        records.marks & (CROWD | IGNORE | CALLED_DIFFICULT),
        names("file", fields.HAS_FILE, '"file_name"'),
        faults,
        names("class_name", fields.HAS_NAME, '"category_name"'),
        wanted.written(shapes if wanted.deferred else dict(shapes), records.boxes, origin) if wanted.keys else None,
        shapes_in(first_record),
        wanted.may_be_turned(first_record) and _TURN.search(document.text.data, first, end) is not None,
    ), end
