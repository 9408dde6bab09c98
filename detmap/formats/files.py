"""Get the bytes or the text of a file."""

import gzip
import io
import json
import os
import re
import stat
import zlib

import numpy as np

from detmap.base import memory
from detmap.base.errors import InputError, reading
from detmap.base.threads import even_slices, run_all, thread_count
from detmap.kernels.scan.numbers import PADDING

LARGEST_FILE = 8 << 30
LARGEST_UNPACKED = 1 << 30
BYTES_PER_ROW = 50  # reading this many bytes is about as much work as matching one detection
_GZIP = b"\x1f\x8b"
_SECOND_OBJECT = re.compile(r"\s*\{[^\r\n]*\}[ \t]*[\r\n]\s*\{")
_TOLD_BY_NAME = (".csv", ".tsv", ".jsonl", ".ndjson", ".parquet", ".pq", ".xml", ".txt", ".yaml", ".yml")


class Unpacked(str):
    """The path of a pipe or a gzip file with its content, so that it is read only once."""

    content: bytes

    def __new__(cls, path: str, content: bytes) -> "Unpacked":
        unpacked = super().__new__(cls, path)
        unpacked.content = content
        return unpacked

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        """What was read from it keeps only the name when it is copied or sent."""
        return str, (str(self),)


def _check_size(path: str, size: int) -> None:
    if size > LARGEST_FILE:
        raise InputError(f"{path} is past the limit of {LARGEST_FILE >> 30} GiB for one file.")


def check_count(name: str, count: int, most: int | None) -> None:
    if most is not None and count > most:
        raise InputError(f"{name} has more than the limit of {most:,} detections. Keep the best-scored.")


def read_bytes(path: str) -> bytes:
    """The whole of a file or pipe. Plain descriptors halve the cost for a folder of small files."""
    if isinstance(path, Unpacked):
        return path.content
    try:
        descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
        try:
            blocks, size = [], 0
            while block := os.read(descriptor, 1 << 16):
                blocks.append(block)
                size += len(block)
                if size > 1 << 20:
                    _check_size(path, max(size, os.fstat(descriptor).st_size))
            return b"".join(blocks)
        finally:
            os.close(descriptor)
    except OSError:
        with reading(path):
            raise


def read_start(path: str) -> bytes:
    """Enough of a file to tell its format."""
    if isinstance(path, Unpacked):
        return path.content[:4096]
    with reading(path), open(path, "rb", buffering=0) as file:
        return file.read(4096)


def _gunzipped(path: str, data: bytes) -> bytes:
    content = io.BytesIO()
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as file:
            while block := file.read(1 << 20):
                if content.tell() + len(block) > LARGEST_UNPACKED:
                    raise InputError(f"{path} unpacks past the limit of {LARGEST_UNPACKED >> 30} GiB. Unpack it first.")
                content.write(block)
    except (OSError, EOFError, zlib.error):
        raise InputError(f"{path} is a damaged or truncated gzip file. Save or download it again.") from None
    return content.getvalue()


def opened(path: str) -> str:
    """`Unpacked` for a pipe or a gzip file. Any other path stays as it is."""
    if isinstance(path, Unpacked) or not os.path.exists(path) or os.path.isdir(path):
        return path
    if os.path.isfile(path) and not read_start(path).startswith(_GZIP):
        return path
    data = read_bytes(path)
    return Unpacked(path, _gunzipped(path, data) if data.startswith(_GZIP) else data)


def suffix_of(path: str) -> str:
    """The suffix of a file's format: from its name, or from its start where the name leaves that open."""
    if os.path.isdir(path):
        return "/"
    suffix = os.path.splitext(path.lower().removesuffix(".gz"))[1]
    if suffix in _TOLD_BY_NAME or not (isinstance(path, Unpacked) or os.path.isfile(path)):
        return suffix
    start = path.content[: 1 << 20] if isinstance(path, Unpacked) else read_start(path)
    text = decoded(start).lstrip()
    if _SECOND_OBJECT.match(text):
        return ".jsonl"
    if suffix:
        return suffix
    if start.startswith(b"PAR1"):
        return ".parquet"
    return {"<": ".xml", "{": ".json", "[": ".json", "": ".json"}.get(text[:1], ".csv")


def decoded(data: bytes | bytearray, declared: str | None = None) -> str:
    """Bytes that are not Unicode are spelled out, so that they matter only where they are read."""
    return data.decode(declared or json.detect_encoding(data), "backslashreplace")


def read_text(path: str) -> str:
    return decoded(read_bytes(path))


def padded(data: bytes) -> np.ndarray:
    """Bytes as the scanners need them."""
    text = np.zeros(len(data) + PADDING, np.uint8)
    text[: len(data)] = np.frombuffer(data, np.uint8)
    return text


def read_padded(path: str, threads: int | None) -> np.ndarray:
    """As `padded(read_bytes(path))`, with a regular file read straight into place by several threads."""
    with reading(path):
        status = os.stat(path)
        if isinstance(path, Unpacked) or not stat.S_ISREG(status.st_mode) or status.st_size == 0:
            return padded(read_bytes(path))
        _check_size(path, status.st_size)
        text = memory.empty(status.st_size + PADDING, np.uint8)
        text[status.st_size :] = 0

        def read(part: slice) -> None:
            with open(path, "rb") as file:
                file.seek(part.start)
                if file.readinto(text[part].data) != part.stop - part.start:
                    raise InputError(f"{path} shrank while it was being read. Wait until it is written.")

        threads = thread_count(threads, status.st_size // (2 * BYTES_PER_ROW))
        run_all(read, even_slices(status.st_size, threads), threads)
    return text
