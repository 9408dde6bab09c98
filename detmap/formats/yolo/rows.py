"""Read many files of YOLO rows, and tell box rows from polygon and pose rows."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from detmap.base import memory
from detmap.base.errors import InputError, shown
from detmap.base.messages import Remedy
from detmap.base.progress import tracked
from detmap.data.origin import Origin
from detmap.formats.fields import checked_rows, data_rows, required_number
from detmap.formats.files import check_count, decoded, padded
from detmap.kernels.scan import text_rows

Reader = Callable[[str], bytes]
TOLERANCE = 0.01  # of rounding outside 0..1, as in Ultralytics
_BATCH_BYTES, _SAMPLE_ROWS = 1 << 19, 64
_OTHER_HEADER = re.compile(r"^[ \t\"]*\w+[\s,;\"]+(conf\w*|score|x_?min|x1|left)\b", re.IGNORECASE | re.MULTILINE)


@dataclass
class RowOrigin(Origin):
    """A row's line is found by reading its file again."""

    paths: Sequence[str] = field(default=(), repr=False)
    file: Any = field(default=None, repr=False)
    read: Reader = field(default=bytes, repr=False)  # type: ignore[assignment]
    kept: np.ndarray | None = field(default=None, repr=False)  # the rows that are counted, if not all

    def where(self, row: int) -> str:
        row = row if self.kept is None else int(self.kept[row])
        path = self.paths[self.file[row]]
        before = row - int(np.searchsorted(self.file, self.file[row]))
        line, _ = next(islice(data_rows(decoded(self.read(path))), before, None), (before + 1, None))
        return f"{path}, line {line}"


class Rows(NamedTuple):
    """What is kept of each row. An outline can be thousands of numbers long."""

    file: np.ndarray
    width: np.ndarray
    head: np.ndarray  # its first six values; arbitrary past its width
    last: np.ndarray
    extent: np.ndarray  # xyxy of its pairs after the class; NaN for rows of up to six values
    digest: np.ndarray  # tells apart outlines with one extent; 0 for rows of up to six values
    flagged: np.ndarray  # whether every third value after the box is a keypoint's visibility
    values: np.ndarray = np.empty(0)  # all rows' numbers, end to end, where they were asked for
    sample: Sequence[np.ndarray] = ()  # the numbers of some rows that hold more than a box


class Mending(NamedTuple):
    """What is done to the rows as they are read, in this order."""

    ends_in_id: Callable[[Rows, np.ndarray], np.ndarray] | None = None  # given each last value but one; they lose it
    lacks_score: Callable[[Rows], np.ndarray] | None = None  # these rows get a final 1
    rearranged: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]] | None = None  # values and widths


_AS_WRITTEN = Mending()


def without_values(
    values: np.ndarray, widths: np.ndarray, chosen: np.ndarray, places: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The values and widths once the chosen rows have lost these places."""
    starts = (widths.cumsum() - widths)[chosen, None]
    return np.delete(values, (starts + places).ravel()), widths - places.shape[-1] * chosen.astype(widths.dtype)


def _spread(count: int) -> slice:
    return slice(None, None, count // _SAMPLE_ROWS + 1)


def _wide_parts(
    values: np.ndarray, widths: np.ndarray, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    place = np.arange(len(values)) - starts.repeat(widths)
    paired = (place > 0) & (place <= ((widths - 1) & ~1).repeat(widths))
    axes = [np.where(paired & (place % 2 == parity), values, np.nan) for parity in (1, 0)]
    extent = np.column_stack([extreme.reduceat(axis, starts) for extreme in (np.fmin, np.fmax) for axis in axes])
    extent[(widths <= 6) | np.logical_or.reduceat(np.isnan(values), starts)] = np.nan
    unlike_flag = (place >= 7) & (place % 3 == 1) & (values != 0) & (values != 1) & (values != 2)
    digest = np.where(
        widths > 6, np.add.reduceat(np.nan_to_num(values).clip(-1e9, 1e9) * np.sqrt(place + np.pi), starts), 0
    )
    return extent, digest, (widths >= 8) & (widths % 3 == 2) & ~np.logical_or.reduceat(unlike_flag, starts)


def _summarised(files: np.ndarray, values: np.ndarray, widths: np.ndarray) -> Rows:
    ends = widths.cumsum()
    if (widths == 6).all():
        head = values.reshape(-1, 6).copy()
    else:
        head = values.take((ends - widths)[:, None] + np.arange(6), mode="clip")
    if widths.max(initial=0) > 6:
        return Rows(files, widths, head, values[ends - 1], *_wide_parts(values, widths, ends - widths))
    return Rows(
        files,
        widths,
        head,
        values[ends - 1],
        np.broadcast_to(np.nan, (len(ends), 4)),
        np.broadcast_to(0.0, len(ends)),
        np.zeros(len(ends), bool),
    )


def _mended(files: np.ndarray, values: np.ndarray, widths: np.ndarray, mending: Mending, whole: bool) -> Rows:
    rows, is_wide = _summarised(files, values, widths), widths.max(initial=0) > 7
    if is_wide and mending.ends_in_id and (has_id := mending.ends_in_id(rows, values[widths.cumsum() - 2])).any():
        values, widths = without_values(values, widths, has_id, widths[has_id, None] - 1)
        rows = _summarised(files, values, widths)
    if mending.lacks_score is not None:
        lacking = mending.lacks_score(rows)
        values, widths = np.insert(values, widths.cumsum()[lacking], 1.0), widths + lacking
        rows = _summarised(files, values, widths)
    if mending.rearranged is not None:
        values, widths = mending.rearranged(values, widths)
        rows = _summarised(files, values, widths)
    if is_wide:
        ends, wide = widths.cumsum(), np.flatnonzero(widths > 7)
        rows = rows._replace(
            sample=[values[ends[row] - widths[row] : ends[row]].copy() for row in wide[_spread(len(wide))]]
        )
    return rows._replace(values=values.copy()) if whole else rows


def _plain_form(path: str, data: bytes, layout_stated: bool) -> tuple[list[float], list[int]]:
    """The numbers of a file that the scanner declined, and the width of each row."""
    text, values, widths = decoded(data), list[float](), []
    if not layout_stated and (header := _OTHER_HEADER.search(text[:1000])):
        raise InputError(
            f"its header has {shown(header[1])} second, but YOLO rows are class, centre x, centre y, width, height.",
            Remedy("score_column", "first")
            if header[1][0] in "cCsS"
            else Remedy("box_format", None, "with their layout"),
            where=path,
        )
    for line, fields in checked_rows(text, path):
        values += [
            required_number(part, f"{path}, line {line}", f"column {column}") for column, part in enumerate(fields, 1)
        ]
        widths.append(len(fields))
    return values, widths


def _read_batch(
    paths: Sequence[str],
    contents: list[bytes],
    first: int,
    layout_stated: bool,
    whole: bool,
    mending: Mending,
) -> Rows:
    text = padded(b"\n".join([*contents, b""]))
    room = len(text) // 2
    rows = text_rows.ScannedRows(np.empty(room), np.empty(room, np.int32), np.empty(len(contents), np.int32))
    value_count, row_count = text_rows.scan_number_rows(
        text, np.cumsum([len(data) + 1 for data in contents], dtype=np.int64), rows
    )
    values, widths, per_file = rows.values[:value_count], rows.widths[:row_count].copy(), rows.per_file
    if declined := np.flatnonzero(per_file < 0).tolist():
        forms = [_plain_form(paths[first + file], contents[file], layout_stated) for file in declined]
        row_places = np.maximum(per_file, 0).cumsum()[declined]
        value_places = np.concatenate([[0], widths.cumsum()])[row_places]
        per_file[declined] = [len(form[1]) for form in forms]
        values = np.insert(
            values,
            value_places.repeat([len(form[0]) for form in forms]),
            [value for form in forms for value in form[0]],
        )
        widths = np.insert(
            widths, row_places.repeat(per_file[declined]), [width for form in forms for width in form[1]]
        )
    return _mended(np.arange(first, first + len(contents)).repeat(per_file), values, widths, mending, whole)


def read_rows(
    name: str,
    paths: Sequence[str],
    read: Reader,
    layout_stated: bool = False,
    most: int | None = None,
    format_option: Remedy | None = None,
    whole: bool = False,
    mending: Mending = _AS_WRITTEN,
) -> tuple[Rows, RowOrigin]:
    """`whole` keeps every number, for shapes other than boxes."""
    batches, contents, size, first, total = [], [], 0, 0, 0
    for done, path in enumerate(tracked(paths, f"Reading {name}"), 1):
        contents.append(read(path))
        size += len(contents[-1])
        if size > _BATCH_BYTES or done == len(paths):
            batches.append(_read_batch(paths, contents, first, layout_stated, whole, mending))
            contents, size, first, total = [], 0, done, total + len(batches[-1].file)
            check_count(name, total, most)
    columns, batches = [], batches or [_read_batch(paths, [], 0, False, False, _AS_WRITTEN)]
    for parts in zip(*(batch[:-2] for batch in batches), strict=True):
        if len(parts[0]) and not any(part.strides[0] for part in parts):  # no outlines anywhere
            columns.append(np.broadcast_to(parts[0][0], (total, *parts[0].shape[1:])))
        else:
            columns.append(np.concatenate(parts, out=memory.empty((total, *parts[0].shape[1:]), parts[0].dtype)))
    sample = [row for batch in batches for row in batch.sample]
    rows = Rows._make([*columns, np.concatenate([batch.values for batch in batches]), sample[_spread(len(sample))]])
    return rows, RowOrigin(name, "yolo", paths, rows.file, read, format_option=format_option)


def class_numbers(rows: Rows, origin: Origin) -> np.ndarray:
    values = rows.head[:, 0]
    with np.errstate(invalid="ignore"):
        numbers = memory.copied(values, np.int64)
    origin.refuse(
        (numbers != values) | (numbers < 0),
        lambda row: f"the class is {values[row]:g}, but a row starts with a whole class number of 0 or more.",
    )
    return numbers


def could_be_poses(rows: Rows) -> bool:
    """Whether rows of one length each start with a box that lies in the image and holds its first keypoint."""
    if len(rows.width) < 3 or rows.width[0] <= 6 or (rows.width != rows.width[0]).any():
        return False
    centres, halves, first_x = rows.head[:, 1:3], rows.head[:, 3:5] / 2, rows.head[:, 5]
    in_image = (np.abs(centres - 0.5) + halves <= 0.5 + TOLERANCE).all(axis=1)
    holds_it = (np.abs(first_x - centres[:, 0]) <= 1.2 * halves[:, 0]) | (first_x <= 0)
    return bool((in_image & holds_it).mean() >= 0.95)


def are_pixels(values: np.ndarray) -> bool:
    """Whether most rows hold a number that no fraction of an image could be."""
    sample = values[:: len(values) // 256 | 1]
    return 2 * int((sample > 3).any(axis=1).sum()) > len(sample)


def refuse_pixels(boxes: np.ndarray, origin: Origin) -> None:
    """Rows in pixels follow no one convention, so their layout has to be stated."""
    if not are_pixels(boxes):
        return
    purposes = {"xywh": "if they are left, top, width, height", "cxcywh": "if they start with the centre"}
    if (boxes[:, 2:] >= boxes[:, :2]).all():  # a few sizes can look like corners by chance
        purposes = {"xyxy": "if they are left, top, right, bottom"} | (purposes if len(boxes) < 10 else {})
    raise InputError(
        "YOLO boxes are normalised (fractions from 0 to 1), but these are in pixels.",
        *(remedy for layout, purpose in purposes.items() for remedy in origin.stating(layout, purpose)),
        where=origin.where(int((boxes > 3).any(axis=1).argmax())),
    )


def centred_boxes(rows: Rows, is_polygon: np.ndarray, first_column: int = 1) -> np.ndarray:
    """Each row's own four box values, or its polygon's extent as cxcywh."""
    boxes = memory.copied(rows.head[:, first_column : first_column + 4], np.float64)
    if is_polygon.any():
        low, high = rows.extent[is_polygon, :2], rows.extent[is_polygon, 2:]
        boxes[is_polygon] = np.hstack([(low + high) / 2, high - low])
    return boxes
