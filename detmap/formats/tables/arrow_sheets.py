"""Parquet, Hugging Face datasets, and any frame that offers Arrow's C stream."""

import contextlib
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from detmap.base.errors import InputError, reading, some
from detmap.base.extras import require
from detmap.base.threads import thread_count
from detmap.data.ids import Ids, read_ids
from detmap.data.origin import Origin
from detmap.data.shape_values import written_column
from detmap.formats.files import Unpacked
from detmap.formats.tables.cells import PlainCells, Sheet, TableColumn
from detmap.formats.tables.column_roles import SHAPES
from detmap.kernels.flags import NUMBERS

pa = require("pyarrow", "tables")
Path = tuple[str, ...]


def _is_list(kind: Any) -> bool:
    return pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)


class ArrowCells:
    def __init__(self, array: Any) -> None:
        self.array = array
        self.is_numeric = pa.types.is_integer(array.type) or pa.types.is_floating(array.type)

    def lengths(self) -> np.ndarray | None:
        if not _is_list(self.array.type):
            return None
        return self.array.value_lengths().fill_null(0).to_numpy()

    def flat(self) -> "ArrowCells":
        return ArrowCells(self.array.flatten())

    def rows(self, rows: np.ndarray) -> "ArrowCells":
        return ArrowCells(self.array.take(rows))

    def missing(self) -> np.ndarray:
        if (lengths := self.lengths()) is not None:
            return lengths == 0
        if pa.types.is_integer(self.array.type) and not self.array.null_count:
            return np.zeros(len(self.array), bool)
        return self.array.is_null(nan_is_null=True).to_numpy(zero_copy_only=False)

    def values(self) -> list[Any]:
        return self.array.to_pylist()

    def numbers(self, name: str, origin: Origin) -> np.ndarray:
        if self.is_numeric:
            return self.array.to_numpy(zero_copy_only=False)
        return PlainCells(self.values()).numbers(name, origin)

    def ids(self, name: str, origin: Origin) -> Ids:
        if self.array.null_count or pa.types.is_nested(self.array.type) or not len(self.array):
            return PlainCells(self.values()).ids(name, origin)
        if self.is_numeric:
            return read_ids(self.array.to_numpy(), name, len(self.array), origin)
        coded = self.array.dictionary_encode()
        codes, used = Ids(coded.indices.to_numpy().astype(np.int64)).coded()  # a category may have no row
        distinct = PlainCells(coded.dictionary.take(used).to_pylist()).ids(name, Origin(origin.name))
        return Ids(distinct.values.take(codes), distinct.vocabulary)


def _without_views(kind: Any) -> Any:
    """polars keeps text as views, from which Arrow cannot take rows."""
    if pa.types.is_dictionary(kind):
        return pa.dictionary(kind.index_type, _without_views(kind.value_type))
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_without_views(field.type)) for field in kind])
    if _is_list(kind) and (inner := _without_views(kind.value_type)) != kind.value_type:
        return pa.large_list(inner)
    return {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}.get(kind, kind)


def _paths(fields: Any, above: Path = ()) -> Iterator[Path]:
    for field in fields:
        kind = field.type.value_type if _is_list(field.type) else field.type
        if pa.types.is_struct(kind) and field.name not in SHAPES:
            yield from _paths(kind, (*above, field.name))
        else:
            yield (*above, field.name)


def _inside(array: Any, path: Path) -> Any:
    if not path:
        return array
    if _is_list(array.type):
        offsets = np.append(0, array.value_lengths().fill_null(0).to_numpy().cumsum())
        return pa.LargeListArray.from_arrays(offsets, _inside(array.flatten(), path))
    return _inside(array.flatten()[array.type.get_field_index(path[0])], path[1:])


def _class_labels(feature: Any, above: Path = ()) -> Iterator[tuple[str, list[str]]]:
    """The names of Hugging Face's ClassLabel columns, from its description of the features."""
    if isinstance(feature, list):
        for item in feature:
            yield from _class_labels(item, above)
    elif isinstance(feature, dict):
        if feature.get("_type") == "ClassLabel":
            yield ".".join(above), feature["names"]
        for name, inner in feature.items():
            yield from _class_labels(inner, above if "_type" in feature else (*above, name))


@contextlib.contextmanager
def _arrow_faults(name: str) -> Iterator[None]:
    try:
        with reading(name):
            yield
    except pa.ArrowException as error:
        raise InputError(f"{name} cannot be read as a table: {error}") from None


def _check_distinct(name: str, columns: Sequence[Any]) -> None:
    if len(set(columns)) < len(columns):
        raise InputError(f"{name} has two columns of one name. Remove one.")


def _sheet(name: str, schema: Any, read: Callable[[list[Path]], Any]) -> Sheet:
    paths = {".".join(path): path for path in _paths(schema)}
    _check_distinct(name, schema.names)

    def cells(table: Any, path: Path) -> TableColumn:
        column = table[path[0]]
        array = _inside(column.chunk(0) if column.num_chunks == 1 else column.combine_chunks(), path[1:])
        return ArrowCells(array.cast(_without_views(array.type)))

    def load(columns: list[str]) -> tuple[list[TableColumn], None]:
        with _arrow_faults(name):
            table = read([paths[column] for column in columns])
            return [cells(table, paths[column]) for column in columns], None

    features = json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features")
    return Sheet(name, list(paths), load, dict(_class_labels(features)))


def parquet_sheet(path: str, threads: int | None) -> Sheet:
    with _arrow_faults(path):
        source = pa.BufferReader(path.content) if isinstance(path, Unpacked) else pa.OSFile(path)
        file = require("pyarrow.parquet", "tables").ParquetFile(source)
    schema, is_threaded = file.schema_arrow, thread_count(threads, file.metadata.num_rows) > 1

    def read(paths: list[Path]) -> Any:
        """A struct's other fields, such as an image's bytes, stay on disk."""
        parts = (part[: 2 if pa.types.is_struct(schema.field(part[0]).type) else 1] for part in paths)
        return file.read(list(dict.fromkeys(map(".".join, parts))), use_threads=is_threaded)

    return _sheet(path, schema, read)


def _plain_cells(series: Any) -> PlainCells:
    pairs = zip(series.tolist(), series.isna().tolist(), strict=True)
    values: Any = (None if is_empty else list(value) if type(value) is tuple else value for value, is_empty in pairs)
    return PlainCells([value.tolist() if hasattr(value, "tolist") else value for value in values])


def _objects_as_arrow(series: Any) -> Any:
    """Lists of floats, such as boxes, are read by a kernel in under half the time that Arrow takes."""
    if len(series) and type(first := series.iloc[0]) is list and float in map(type, first):
        with contextlib.suppress(InputError):
            column = written_column(series.tolist(), "", Origin(""))
            if (column.forms == NUMBERS).all() and (column.spans[1:, 0] == column.spans[:-1, 1]).all():
                return pa.LargeListArray.from_arrays(np.append(column.spans[0, 0], column.spans[:, 1]), column.numbers)
    return pa.array(series)


def _pandas_sheet(frame: Any, name: str) -> Sheet:
    """Arrow has no type for a column that mixes polygons and run lengths, or that holds images."""
    _check_distinct(name, list(frame.columns))
    typed, mixed = frame.loc[:, frame.dtypes != np.dtype(object)], {}
    with _arrow_faults(name):
        table = pa.table(typed)
    arrays = {column: table[column] for column in table.column_names}
    for column in frame.columns.difference(typed.columns, sort=False):
        try:
            arrays[str(column)] = _objects_as_arrow(frame[column])
        except (pa.ArrowException, OverflowError):
            arrays[str(column)], mixed[str(column)] = pa.nulls(len(frame)), frame[column]
    table = pa.table(arrays)
    sheet = _sheet(name, table.schema, lambda _: table)

    def load(columns: list[str]) -> tuple[list[TableColumn], None]:
        pairs = zip(columns, sheet.load(columns)[0], strict=True)
        return [_plain_cells(mixed[column]) if column in mixed else cells for column, cells in pairs], None

    return sheet._replace(load=load)


def frame_sheet(frame: Any, name: str) -> Sheet:
    if isinstance(frame, Mapping):
        raise InputError(f"This dataset has the splits {some(frame)}. Pass one of those.", where=name)
    if hasattr(frame, "with_format") and not hasattr(frame, "__len__"):
        raise InputError("This dataset is streamed. Load it without streaming.", where=name)
    if hasattr(frame, "to_records"):
        return _pandas_sheet(frame, name)
    with _arrow_faults(name):
        table = frame.with_format("arrow")[:] if hasattr(frame, "with_format") else pa.table(frame)
    return _sheet(name, table.schema, lambda _: table)
