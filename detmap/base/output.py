"""Write a file so that a reader never sees half of it."""

import contextlib
import os

from detmap.base.errors import reading


def write_atomically(path: str | os.PathLike[str], text: str) -> None:
    path = os.fspath(path)
    draft = os.path.join(folder := os.path.dirname(path), f".detmap-{os.urandom(6).hex()}.tmp")
    with reading(path):
        os.makedirs(folder or ".", exist_ok=True)
        try:
            with open(draft, "x", encoding="utf-8", errors="backslashreplace", newline="") as file:
                file.write(text)
            os.replace(draft, path)
        finally:
            with contextlib.suppress(FileNotFoundError):
                os.remove(draft)
