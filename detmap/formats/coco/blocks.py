"""Read a large, plain list of COCO results block by block, so that the file is never in memory whole.

Each block is scanned while it is still in the CPU's cache. Whatever needs the text again (ids that are no integers,
names, unusual records, faults) is left to `scanning`, which reads the whole file.
"""

import contextlib
import os
from queue import SimpleQueue
from typing import NamedTuple, cast

import numpy as np

from detmap.base import memory
from detmap.base.errors import reading
from detmap.base.threads import even_slices, run_all, thread_count
from detmap.data.ids import Ids
from detmap.data.shapes import WrittenColumn
from detmap.formats.coco.noted_values import key_table
from detmap.formats.coco.records import Columns, RecordOrigin, Wanted
from detmap.formats.coco.scanning import empty_layout, empty_records, shortest_record
from detmap.formats.files import BYTES_PER_ROW, LARGEST_FILE, padded
from detmap.formats.json_document import Document
from detmap.geometry import shapes_in
from detmap.kernels.flags import COUNTS, ESCAPED_STRING, OTHER_FORM, STRING
from detmap.kernels.scan import json_fields as fields
from detmap.kernels.scan import json_records as scanner
from detmap.kernels.scan.json_shapes import ScannedValues, gather_strings, scan_values
from detmap.kernels.scan.json_syntax import OPEN_ARRAY, end_of_space
from detmap.kernels.scan.numbers import PADDING

BLOCK_BYTES = 3 << 20  # smaller ones lose more to threads that wait for the GIL than they gain in the cache
MARGIN = 1 << 14  # read on both sides of a block, to find where its records start and end
_WITH_CONFIDENCES = "keypoints"  # of which only the sign is ever read


class _NotPlain(Exception):
    pass


class _Space(NamedTuple):
    """One thread's."""

    text: np.ndarray
    records: fields.Records
    values: ScannedValues  # the rows of one key after those of the other


class _Progress(NamedTuple):
    """What the blocks up to some point hold."""

    end: int  # in the file
    rows: int
    numbers: int
    characters: int  # of counts strings


class _BlockReader:
    def __init__(self, path: str, size: int, first: int, wanted: Wanted) -> None:
        self.path, self.size, self.first, self.wanted = path, size, first, wanted
        self.schema = scanner.Schema(fields.RESULTS, key_table(wanted.keys))
        self.parts = even_slices(size, -(-size // BLOCK_BYTES))
        # Each block hands its progress on to the next, or None if it failed.
        self.progress: list[SimpleQueue[_Progress | None]] = [SimpleQueue() for _ in range(len(self.parts) + 1)]
        self.progress[0].put(_Progress(first, 0, 0, 0))
        self.idle: list[_Space] = []
        # Only the pages that are written to take memory.
        room = size // shortest_record(wanted) + 1
        self.records, self.numbers = empty_records(room, 0), np.empty(size // 2 if wanted.keys else 0)
        self.forms = np.zeros((len(wanted.keys), room), np.uint8)
        self.spans, self.sizes = np.zeros((len(wanted.keys), room, 2), np.int64), np.zeros((len(wanted.keys), room, 2))
        self.strings = np.empty(size if wanted.keys else 0, np.uint8)

    def _space(self) -> _Space:
        with contextlib.suppress(IndexError):
            return self.idle.pop()
        length, keys = BLOCK_BYTES + 2 * MARGIN, len(self.wanted.keys)
        room = length // shortest_record(self.wanted) + 1
        values = np.empty(keys * room, np.uint8), np.empty((keys * room, 2), np.int64), np.empty((keys * room, 2))
        return _Space(
            memory.empty(length + PADDING, np.uint8),
            empty_records(room, keys, np.empty),  # huge pages would be mostly unused
            ScannedValues(*values, np.empty(length // 2 if keys else 0)),
        )

    def _scan(self, part: slice, space: _Space) -> tuple[int, int, int]:
        """Where the block's records start and end in the file, and their count."""
        shift, text = max(part.start - MARGIN, 0), space.text
        length = min(part.stop + MARGIN, self.size) - shift
        with reading(self.path), open(self.path, "rb", buffering=0) as file:
            file.seek(shift)
            if file.readinto(text[:length].data) != length:
                raise _NotPlain
        text[length : length + PADDING], is_last = 0, part.stop == self.size
        start = scanner.guess_record_start(text, part.start - shift, length) if part.start else self.first
        stop = length if is_last else scanner.guess_record_start(text, part.stop - shift, length)
        end, reason, count, marks = scanner.scan_records(text, start, stop, self.schema, space.records, empty_layout())
        if (
            marks
            or reason != (scanner.CLOSED if is_last else scanner.PAUSED)
            or (is_last and end_of_space(text, end) != length)
        ):
            raise _NotPlain
        return shift + start, shift + end, count

    def _scan_shapes(self, count: int, space: _Space) -> tuple[dict[int, ScannedValues], int]:
        """The values under each key that some record has, and the count of their numbers."""
        places, used = {}, 0
        for key, starts in enumerate(space.records.noted[:count].T):
            if starts.any():
                rows = slice(key * count, (key + 1) * count)
                forms, spans, sizes, numbers = space.values
                places[key] = own = ScannedValues(forms[rows], spans[rows], sizes[rows], numbers)
                scan_values(
                    space.text, np.ascontiguousarray(starts), own, used, self.wanted.keys[key] == _WITH_CONFIDENCES
                )
                if own.forms.max() == OTHER_FORM:
                    raise _NotPlain
                used = int(own.spans[:, 1].max(initial=used, where=own.forms < STRING))
        return places, used

    def read(self, block: int) -> None:
        try:
            space = self._space()
            start, end, count = self._scan(self.parts[block], space)
            places, used = self._scan_shapes(count, space)
            before = self.progress[block].get()
            if before is None or before.end != start:  # or the guess was inside a record
                raise _NotPlain
            lengths = (np.diff(own.spans)[:, 0].sum(where=own.forms == ESCAPED_STRING) for own in places.values())
            after = _Progress(end, before.rows + count, before.numbers + used, before.characters + int(sum(lengths)))
        except BaseException:
            self.progress[block + 1].put(None)
            raise
        self.progress[block + 1].put(after)
        rows = slice(before.rows, before.rows + count)
        for whole, column in zip(self.records[:4], space.records, strict=False):
            whole[rows] = column[:count]
        self.numbers[before.numbers : before.numbers + used] = space.values.numbers[:used]
        characters = before.characters
        for key, own in places.items():
            if own.forms.max() >= COUNTS:
                self.sizes[key, rows] = own.sizes
                characters = gather_strings(space.text, own.forms, own.spans, self.strings, characters)
            self.forms[key, rows] = own.forms
            self.spans[key, rows] = own.spans + (before.numbers * (own.forms < STRING))[:, None]
        self.idle.append(space)

    def columns(self, held_shapes: frozenset[str]) -> Columns:
        _, count, used, characters = cast(_Progress, self.progress[-1].get())
        image, label, boxes, scores = (column[:count] for column in self.records[:4])
        origin, shapes = RecordOrigin(self.path, "coco"), dict[str, WrittenColumn]()
        for place, key in enumerate(self.wanted.keys):
            forms, spans, sizes = (table[place, :count] for table in (self.forms, self.spans, self.sizes))
            shapes[key] = WrittenColumn(forms, spans, sizes, self.numbers[:used], self.strings[:characters])
        written = self.wanted.written(shapes, boxes, origin) if shapes else None
        flags = np.zeros(count, np.uint8)
        return Columns(
            origin, Ids(image), Ids(label), boxes, scores, flags, None, written=written, held_shapes=held_shapes
        )


def read_in_blocks(path: str, wanted: Wanted, threads: int | None) -> Columns | None:
    """None for a file that is small or not plain."""
    if not os.path.isfile(path) or not 2 * BLOCK_BYTES <= (size := os.path.getsize(path)) <= LARGEST_FILE:
        return None
    with reading(path), open(path, "rb") as file:
        head = Document(padded(file.read(MARGIN)), path)
    if head.text[head.start] != OPEN_ARRAY or not isinstance(
        record := head.glance(first := head.skip_space(head.start + 1)), dict
    ):
        return None
    wanted = wanted.settled(record)
    if any(isinstance(record.get(key), str) for key in ("image_id", "file_name", "category_name")):
        return None
    reader = _BlockReader(path, size, first, wanted)
    try:
        run_all(reader.read, range(len(reader.parts)), thread_count(threads, size // BYTES_PER_ROW))
    except _NotPlain:
        return None
    return reader.columns(shapes_in(record))
