"""Shapes from Python's values, as COCO's records hold them."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from detmap.base import memory
from detmap.base.errors import InputError, shown
from detmap.data.arrays import length_of
from detmap.data.origin import Origin
from detmap.data.shapes import WrittenColumn
from detmap.kernels.flags import COUNTS, NOTHING, NUMBERS, OTHER_FORM, PARTS, STRING
from detmap.kernels.scan.dict_shapes import lay_out_values, read_values
from detmap.kernels.scan.dicts import KNOWN


def value_under(record: Mapping[str, Any], key: str) -> Any:
    """A dot in the key goes one level in. A box of four numbers is no shape."""
    outer, _, inner = key.partition(".")
    value = record.get(outer)
    if inner:
        return value.get(inner) if isinstance(value, Mapping) else None
    return None if key == "bbox" and length_of(value) == 4 else value


def _numbers(values: Any) -> list[float]:
    """Raises TypeError or ValueError for anything but finite numbers."""
    numbers = list(map(float, values.tolist() if hasattr(values, "tolist") else values))
    if not math.isfinite(sum(numbers)):
        raise ValueError
    return numbers


def _form_of(value: Any) -> tuple[int, bytes | list[float]]:
    if isinstance(value, Mapping):
        if isinstance(counts := value["counts"], str | bytes):
            return STRING, counts.encode(errors="surrogatepass") if isinstance(counts, str) else counts
        return COUNTS, _numbers(counts)
    value = value.tolist() if hasattr(value, "tolist") else value
    if not isinstance(value, list | tuple):
        return (NOTHING, []) if value is None else (NUMBERS, _numbers([value]))
    if not value or not hasattr(value[0], "__len__") or isinstance(value[0], str):
        return NUMBERS if value else NOTHING, _numbers(value)
    numbers: list[float] = []
    for part in value:
        numbers += _numbers(part)
        numbers.append(math.nan)
    return PARTS, numbers


def _one_by_one(values: Sequence[Any], key: str, origin: Origin, rows: Sequence[int]) -> WrittenColumn:
    forms, spans, sizes, numbers, text = [], list[int](), list[float](), list[float](), bytearray()
    for place, value in enumerate(values):
        try:
            form, content = _form_of(value)
            height, width = map(float, value["size"]) if form >= COUNTS else (math.nan, math.nan)
        except (KeyError, TypeError, ValueError, OverflowError):
            raise InputError(
                f'"{key}" must hold finite numbers, lists of them, or run lengths with "size" and "counts", not '
                f"{shown(value)}.",
                where=origin.where(rows[place]),
            ) from None
        store: Any = text if form == STRING else numbers
        spans += len(store), len(store) + len(content)
        store += content
        sizes += height, width
        forms.append(form)
    return WrittenColumn(
        np.array(forms, np.uint8),
        np.array(spans, np.int64).reshape(-1, 2),
        np.array(sizes, np.float64).reshape(-1, 2),
        np.array(numbers, np.float64),
        np.frombuffer(text, np.uint8),
    )


def written_column(values: Sequence[Any], key: str, origin: Origin, rows: Sequence[int] | None = None) -> WrittenColumn:
    """`rows` says where each value is in the origin."""
    held, count = tuple(values), len(values)
    forms, spans = np.empty(count, np.uint8), memory.empty((count, 2), np.int64)
    numbers, characters = lay_out_values(id(held), KNOWN, forms, spans)
    column = WrittenColumn(
        forms, spans, memory.empty((count, 2)), memory.empty(numbers), memory.empty(characters, np.uint8)
    )
    read_values(id(held), KNOWN, *column[:4], column.text.__array_interface__["data"][0])
    if np.count_nonzero(forms == OTHER_FORM):
        return _one_by_one(held, key, origin, range(count) if rows is None else rows)
    return column
