"""One run's predictions in several files, as ranks, workers and table writers leave them."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from detmap.base.errors import InputError, counted, reading, shown, some
from detmap.base.hints import Id
from detmap.data.detections import Detections
from detmap.data.ids import loosely

_DATA_FILE = re.compile(r"[^._].*\.(json|jsonl|ndjson|parquet|pq|csv|tsv)(\.gz)?", re.IGNORECASE)
_OF_A_RUN = re.compile(r"predictions|(rank|shard|part)[-_]?\d", re.IGNORECASE)
_MOST_REPEATED = 0.1  # of all images; a sampler pads by less than one batch for each rank


def _by_number(name: str) -> list[tuple[str, int]]:
    return [(text, int(digits or -1)) for text, digits in re.findall(r"([^0-9]*)([0-9]*)", name)]


def shard_paths(source: Any) -> list[str]:
    """The files of a list of paths, or of a folder of results. None for any other source."""
    if isinstance(source, list | tuple):
        return list(map(os.fsdecode, source)) if all(isinstance(path, str | os.PathLike) for path in source) else []
    if not isinstance(source, str | os.PathLike) or not os.path.isdir(folder := os.fsdecode(source)):
        return []
    with reading(folder):
        everything = os.listdir(folder)
    names = sorted(filter(_DATA_FILE.fullmatch, everything), key=_by_number)
    if any(name.endswith("predictions.json") for name in names):  # a trainer's folder holds its logs too
        names = [name for name in names if _OF_A_RUN.search(name) and ".json" in name]
    elif "labels" in everything or sum(name.lower().endswith(".txt") for name in everything) >= len(names):
        return []
    return [os.path.join(folder, name) for name in names]


def _image_keys(part: Detections) -> tuple[np.ndarray, list[Id]]:
    """File names go first, as when images are joined."""
    names = part.facts.file_names
    if names is not None and all((coded := names.coded())[1]):
        return coded[0], list(coded[1])
    codes, ids = part.images.coded()
    return codes, list(map(loosely, ids))


def _best(part: Detections, rows: np.ndarray) -> np.ndarray:
    row = rows[part.scores[rows].argmax()]
    return np.append(part.boxes[row], part.scores[row])


def _runs_on(earlier: Detections, its_rows: np.ndarray, later: Detections, rows: np.ndarray) -> bool:
    """Whether a writer cut the table inside this image: it ends one file, and opens the other with other boxes."""
    meet = (its_rows[-1] == len(earlier) - 1 and rows[0] == 0) or (rows[-1] == len(later) - 1 and its_rows[0] == 0)
    return bool(meet) and not np.allclose(_best(earlier, its_rows), _best(later, rows), rtol=0.05, atol=0.01)


def _two_runs(earlier: Detections, later: Detections, shared: int) -> InputError:
    return InputError(
        f"{earlier.origin.name} and {later.origin.name} both cover {counted(shared, 'image')}, so they are two runs "
        "and not shards of one. Pass one run's files, or rank them as rivals."
    )


def one_run(parts: Sequence[Detections], name: str) -> Detections:
    """An image that a sampler gave to two ranks counts once, from the first file."""
    if len(filled := [part for part in parts if len(part)]) < 2:
        return (filled or parts)[0]
    keys, owners = list(map(_image_keys, filled)), dict[Id, tuple[int, int]]()
    repeats = [
        (*owners[image], number, code)
        for number, (_, images) in enumerate(keys)
        for code, image in enumerate(images)
        if owners.setdefault(image, (number, code))[0] != number
    ]
    overlaps = Counter((first, second) for first, _, second, _ in repeats)
    for (first, second), shared in overlaps.most_common():
        is_whole = shared == len(keys[first][1]) == len(keys[second][1])
        if is_whole or len(repeats) > max(len(parts) - 1, _MOST_REPEATED * len(owners)):
            raise _two_runs(filled[first], filled[second], shared)
    kept, dropped = [np.ones(len(part), bool) for part in filled], list[Id]()
    for first, first_code, second, code in repeats:
        its_rows, rows = np.flatnonzero(keys[first][0] == first_code), np.flatnonzero(keys[second][0] == code)
        if not _runs_on(filled[first], its_rows, filled[second], rows):
            kept[second][rows] = False
            dropped.append(keys[second][1][code])
    files = some(os.path.basename(part.origin.name) for part in parts)
    notes = [f"The predictions were read from {counted(len(parts), 'file')}: {files}."]
    if dropped:
        notes.append(
            f"Repeated in a later file, as by a sampler that pads, and counted once: {counted(len(dropped), 'image')}, "
            f"such as {shown(dropped[0])}."
        )
    from detmap.data.joined_detections import joined

    return joined(filled, name, np.flatnonzero(np.concatenate(kept)) if dropped else None, notes)
