"""Which images are drawn together for an interval, such as the frames of a clip."""

import csv
import json
import os
import re
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from detmap.base.errors import InputError, counted, shown, some
from detmap.base.hints import FilePath, Grouping, Id
from detmap.data.ground_truth import GroundTruth
from detmap.data.ids import UNKNOWN, loosely, required_id
from detmap.formats.csv_tables import column_key
from detmap.formats.files import read_text
from detmap.joining.images import FileIndex

Pair = tuple[Id, Id]  # an image, and its group
_FILE_SUFFIXES = (".csv", ".tsv", ".txt", ".json")
_IMAGE_COLUMNS = ("filename", "file", "image", "imagename", "imagepath", "path", "imageid", "stem", "name", "id")
_GROUP_COLUMNS = tuple(kind + end for kind in ("group", "clip", "video", "sequence") for end in ("", "id", "name"))


def image_groups(
    truth: GroundTruth, given: Grouping, folder: FilePath = "", images: np.ndarray | None = None
) -> np.ndarray:
    """Each image's group number, by the image's position.

    Args:
        given: a file with an image and its group on each row, a mapping, or a pattern on file names.
        folder: what a relative path starts from.
        images: the positions that need a group; by default all. The others get -1.
    """
    wanted = list(range(len(truth.images))) if images is None else images.tolist()
    if isinstance(given, Mapping):
        source = "The mapping of groups"
        groups = _listed(truth, _mapping_pairs(given, source), wanted, source)
    elif isinstance(given, os.PathLike) or (isinstance(given, str) and _is_path(given, folder)):
        source = os.path.join(folder, given)
        groups = _listed(truth, _file_pairs(source), wanted, source)
    elif isinstance(given, str | re.Pattern):
        pattern = _compiled(given)
        source = f"The pattern {shown(pattern.pattern)}"
        found = ((at, pattern.search(truth.images.name(at).replace("\\", "/"))) for at in wanted)
        groups = {at: "/".join(match.groups("") or [match[0]]) for at, match in found if match}
    else:
        raise InputError(f"groups must be a file, a mapping from image to group, or a pattern, not {shown(given)}.")
    if missing := [truth.images.name(at) for at in wanted if at not in groups]:
        raise InputError(f"{source} gives no group to {counted(len(missing), 'image')}: {some(missing)}.")
    numbers = _numbered(groups, wanted)
    if max(numbers, default=1) == 0:
        raise InputError(
            f"{source} puts every image in the one group {shown(groups[wanted[0]])}. An interval needs two or more."
        )
    by_position = np.full(len(truth.images), -1)
    by_position[wanted] = numbers
    return by_position


def _is_path(text: str, folder: FilePath) -> bool:
    return text.lower().endswith(_FILE_SUFFIXES) or os.path.isfile(os.path.join(folder, text))


def _compiled(pattern: str | re.Pattern[str]) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:
        raise InputError(f"groups is {shown(pattern)}, which is neither a file nor a pattern: {error}.") from None


def _numbered(groups: dict[int, Id], wanted: Sequence[int]) -> list[int]:
    numbers: dict[Id, int] = {}
    return [numbers.setdefault(groups[at], len(numbers)) for at in wanted]


def _mapping_pairs(mapping: Mapping[Id, Id] | Mapping[int, Id] | Mapping[str, Id], source: str) -> list[Pair]:
    return [
        (required_id(image, "An image", source), required_id(group, f"The group of {shown(image)}", source))
        for image, group in mapping.items()
    ]


def _file_pairs(path: str) -> list[Pair]:
    text = read_text(path)
    try:
        if text.lstrip().startswith("{"):
            return _mapping_pairs(json.loads(text), path)
        rows = _rows([line for line in text.splitlines() if line.strip(" \t,;|") and not line.startswith("sep=")])
    except (json.JSONDecodeError, csv.Error) as error:
        raise InputError(f"this cannot be read as groups ({error}).", where=path) from None
    header = list(map(column_key, rows[0])) if rows else []
    columns = [
        next((header.index(name) for name in names if name in header), None)
        for names in (_IMAGE_COLUMNS, _GROUP_COLUMNS)
    ]
    if columns[0] is not None and columns[1] is not None:
        image, group = columns[0], columns[1]
    elif any(any(row[2:]) for row in rows):
        raise InputError("there are more than two columns. In a header, name two of them image and group.", where=path)
    else:
        image, group = (1, 0) if columns[0] == 1 or columns[1] == 0 else (0, 1)
    return [(row[image], row[group]) for row in rows if len(row) > max(image, group) and row[group]]


def _rows(lines: list[str]) -> list[list[str]]:
    """The separator is one that every line has; failing that, one that the first has; failing that, spaces."""
    marks = [mark for sample in (lines, lines[:1]) for mark in "\t;,|" if all(mark in line for line in sample)]
    rows = csv.reader(lines, delimiter=marks[0] if marks else " ", skipinitialspace=True)
    return [[cell.strip() for cell in row] for row in rows]


def _listed(truth: GroundTruth, pairs: list[Pair], wanted: list[int], source: str) -> dict[int, Id]:
    """Groups by position. Exact ids and names are tried before loose ones, and rows for other images are left out."""
    files, ids = FileIndex(truth.images, truth.image_paths), {str(id_): at for at, id_ in enumerate(truth.images.ids)}

    def exact_id(image: Id) -> int:
        return ids.get(str(image), UNKNOWN)

    def exact_name(image: Id) -> int:
        return files.position(image) if isinstance(image, str) else UNKNOWN

    def loose_name(image: Id) -> int:
        return files.position(loosely(image))  # a spreadsheet drops a stem's leading zeros

    def read(position: Callable[[Id], int]) -> dict[int, list[Id]]:
        groups: dict[int, list[Id]] = {at: [] for at in wanted}
        for image, group in pairs:
            groups.get(position(image), []).append(group)
        return {at: list(dict.fromkeys(found)) for at, found in groups.items() if found}

    tried: list[dict[int, list[Id]]] = []
    for ways in ((exact_id, exact_name), (truth.images.position, loose_name)):
        tried += map(read, ways)
        if whole := [reading for reading in tried if len(reading) == len(wanted)]:
            break
    readings = whole or [max(tried, key=len)]
    for at, groups in readings[0].items():
        if len(groups) > 1:
            raise InputError(f"{source} puts {shown(truth.images.name(at))} in several groups: {some(groups)}.")
    chosen = [{at: groups[0] for at, groups in reading.items()} for reading in readings]
    if len(chosen) > 1 and _numbered(chosen[0], wanted) != _numbered(chosen[1], wanted):
        raise InputError(
            f"{source} could name images by id or by file stem, which in {truth.name} are different images. "
            f"Give whole file names, such as {shown(truth.images.name(wanted[0]))}."
        )
    return chosen[0]
