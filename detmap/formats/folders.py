"""List the files of a dataset's folders."""

import os
import re
from collections.abc import Callable

from detmap.base.errors import reading
from detmap.data.file_names import is_image
from detmap.formats.files import decoded, read_bytes

# Text files that annotation tools and exporters leave among the labels.
NAME_FILES = ("classes.txt", "obj.names", "classes.names", "labels.txt", "_darknet.labels", "predefined_classes.txt")
_ROW = re.compile(r"\s*[^\s,;]+([ \t,;]+[-\d.e]+){4}")
_LIST_NAME = re.compile(r"(?:^|/)(?:train|val|test|default)[a-z]*(?:\d{4})?\.txt$", re.IGNORECASE)
_NOT_ROWS = frozenset(NAME_FILES) | {"readme.txt", "readme.dataset.txt", "readme.roboflow.txt", "license.txt"}


def is_litter(name: str) -> bool:
    """What macOS, notebooks and version control add to a folder."""
    return name.startswith(".") or name == "__MACOSX"


def files_under(folder: str) -> list[str]:
    """Paths relative to a folder, with `/`, sorted. Links are followed, each folder once."""
    found: list[str] = []
    pending, seen = [""], set()
    with reading(folder):
        while pending:
            prefix = pending.pop()
            if (real := os.path.realpath(os.path.join(folder, prefix))) not in seen:
                seen.add(real)
                with os.scandir(real) as entries:
                    for entry in entries:
                        if is_litter(name := entry.name):
                            continue
                        if entry.is_dir():
                            pending.append(f"{prefix}{name}/")
                        else:
                            found.append(prefix + name)
    return sorted(found)


def with_suffix(files: list[str], suffix: str) -> list[str]:
    return [file for file in files if file[-len(suffix) :].lower() == suffix]


def holds_rows(path: str, read: Callable[[str], bytes] = read_bytes) -> bool:
    return _ROW.match(decoded(read(path))) is not None


def _lists_images(path: str, read: Callable[[str], bytes]) -> bool:
    return is_image(decoded(read(path)).lstrip().partition("\n")[0].strip())


def row_files(files: list[str], folder: str | None = None, read: Callable[[str], bytes] = read_bytes) -> list[str]:
    """The text files that hold one image's or one class's rows. An image may be called license.jpg too."""
    texts = [
        file
        for file in with_suffix(files, ".txt")
        if file.rpartition("/")[2].lower() not in _NOT_ROWS
        or (folder is not None and holds_rows(os.path.join(folder, file), read))
    ]
    if folder is None:
        return texts
    return [file for file in texts if not (_LIST_NAME.search(file) and _lists_images(os.path.join(folder, file), read))]


def first_existing(*paths: str) -> str | None:
    return next(filter(os.path.exists, paths), None)


def child(folder: str, name: str) -> str | None:
    """The path of an entry of a folder, in whatever letter case it has."""
    if os.path.exists(path := os.path.join(folder, name)):
        return path
    with reading(folder):
        return next(
            (os.path.join(folder, entry) for entry in os.listdir(folder) if entry.lower() == name.lower()), None
        )
