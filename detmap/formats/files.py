"""Get the bytes or the text of a file."""

import json
import os
import stat

import numpy as np

from detmap.base import memory
from detmap.base.errors import InputError, reading
from detmap.base.threads import even_slices, run_all, thread_count
from detmap.kernels.scan.numbers import PADDING

LARGEST_FILE = 8 << 30
BYTES_PER_ROW = 50  # reading this many bytes is about as much work as matching one detection


def _check_size(path: str, size: int) -> None:
    if size > LARGEST_FILE:
        raise InputError(f"{path} is past the limit of {LARGEST_FILE >> 30} GiB for one file.")


def check_count(name: str, count: int, most: int | None) -> None:
    if most is not None and count > most:
        raise InputError(f"{name} has more than the limit of {most:,} detections. Keep the best-scored.")


def read_bytes(path: str) -> bytes:
    """The whole of a file or pipe. Plain descriptors halve the cost for a folder of small files."""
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
    with reading(path), open(path, "rb") as file:
        return file.read(4096)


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
        if not stat.S_ISREG(status.st_mode) or status.st_size == 0:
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
