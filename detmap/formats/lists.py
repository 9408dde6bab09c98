"""Lists of names or ids: in a file, one on each line, or typed with commas."""

import os
from typing import Any

from detmap.base.hints import Id
from detmap.data.arrays import as_array
from detmap.data.ids import required_id
from detmap.formats.files import read_text


def read_lines(path: str) -> list[str]:
    return [line for line in map(str.strip, read_text(path).splitlines()) if line]


def listed_ids(given: Any, option: str) -> list[Id] | None:
    if given is None:
        return None
    if isinstance(given, os.PathLike) or (isinstance(given, str) and given.endswith(".txt")):
        return list(read_lines(os.fspath(given)))
    if isinstance(given, str):
        return [part.strip() for part in given.split(",")]
    values = given if isinstance(given, list | tuple | set | range) else as_array(given, option).ravel().tolist()
    return [required_id(value, f"An entry of {option}") for value in values]
