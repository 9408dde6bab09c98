"""Open a hostile submission: a file, a gzip, a zip or a folder. Nothing is ever written to disk."""

import gzip
import hashlib
import io
import os
import re
import stat
import zipfile
import zlib
from collections.abc import Callable
from functools import partial
from typing import IO, NamedTuple

from detmap.base.errors import InputError, printable, reading, shown
from detmap.formats.folders import is_litter
from detmap.leaderboard.competition import Limits

_BLOCK = 1 << 20
_ALWAYS_UNPACKED = 32 << 20  # a small file may compress as well as it likes
_ZIP, _GZIP, _ZIP_ENTRY = (b"PK\x03\x04", b"PK\x05\x06"), b"\x1f\x8b", b"PK\x01\x02"
_WORKER_FILE = "metadata"  # Codabench and CodaLab add it to the folder, with the time that a step took
_ARCHIVE_SUFFIXES = (".zip", ".gz", ".tgz", ".tar", ".7z", ".rar", ".bz2", ".xz", ".zst")
_DAMAGE = (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, NotImplementedError, ValueError, OverflowError)


class Member(NamedTuple):
    size: int
    read: Callable[[], bytearray]


class Opened(NamedTuple):
    members: dict[str, Member]  # by path, with `/`
    digest: Callable[[], str]


def _check(name: str, amount: int, limit: int, unit: str, remedy: str) -> None:
    if amount > limit:
        raise InputError(f"{name} is past the limit of {limit:,} {unit}. {remedy}")


def _check_unpacked(name: str, unpacked: int, packed: int, limits: Limits) -> None:
    _check(name, unpacked, limits.unpacked_bytes, "bytes when unpacked", "Keep fewer detections, or round them.")
    if unpacked > max(_ALWAYS_UNPACKED, limits.compression_ratio * packed):
        raise InputError(
            f"{name} unpacks to over {limits.compression_ratio} times its size, as only a zip bomb does. Send plain "
            "predictions."
        )


def _drain(name: str, stream: IO[bytes] | gzip.GzipFile, check: Callable[[int], None]) -> bytearray:
    data = bytearray()
    try:
        while block := stream.read(_BLOCK):
            check(len(data) + len(block))
            data += block
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(
            f"{name} is damaged or truncated ({printable(str(error))[:100]}). Pack and upload it again."
        ) from None
    return data


def _read_file(path: str, name: str, limits: Limits) -> bytearray:
    def check(size: int) -> None:
        _check(name, size, limits.bytes, "bytes", "Keep fewer detections, round them, or compress the file.")

    with reading(name), open(path, "rb") as file:
        check(os.fstat(file.fileno()).st_size)
        return _drain(name, file, check)


def _checked_path(archive: str, raw: str, limits: Limits) -> str | None:
    """A member's path, or None for litter."""
    parts = [part for part in raw.replace("\\", "/").split("/") if part not in ("", ".")]
    if ".." in parts or re.match(r"[/\\]|[A-Za-z]:", raw):
        raise InputError(
            f"the member {shown(raw)} points outside the archive. Pack the files with plain relative names.",
            where=archive,
        )
    _check(f"{archive}: {shown(raw)}", len(parts) - 1, limits.nesting, "nested folders", "Move the files up.")
    is_kept = parts and not any(map(is_litter, parts)) and parts[-1].lower() not in ("thumbs.db", "desktop.ini")
    return "/".join(parts) if is_kept else None


def _not_a_file(archive: str, raw: str) -> InputError:
    return InputError(f"{shown(raw)} is a link or a device, not a file. Pack the file itself.", where=archive)


def _zip_members(name: str, data: bytearray, limits: Limits) -> dict[str, Member]:
    # Counted before zipfile builds an object for each.
    _check(name, data.count(_ZIP_ENTRY), limits.members, "members", "Pack the predictions alone.")
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
    except _DAMAGE:
        raise InputError(f"{name} is a damaged or truncated zip file. Pack and upload it again.") from None
    _check_unpacked(name, sum(entry.file_size for entry in archive.infolist()), len(data), limits)

    def read(entry: zipfile.ZipInfo) -> bytearray:
        try:
            stream = archive.open(entry)  # it yields no more than the size that was checked
        except _DAMAGE:
            raise InputError(
                f"the member {shown(entry.filename)} is damaged. Pack and upload it again.", where=name
            ) from None
        return _drain(name, stream, lambda size: _check_unpacked(name, size, entry.compress_size, limits))

    members: dict[str, Member] = {}
    for entry in archive.infolist():
        if (path := _checked_path(name, entry.filename, limits)) is None or entry.filename.endswith(("/", "\\")):
            continue
        if stat.S_IFMT(entry.external_attr >> 16) not in (0, stat.S_IFREG):
            raise _not_a_file(name, path)
        # zipfile puts no bound on what one read of bzip2 or LZMA yields.
        if entry.flag_bits & 1 or entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError(
                f"{shown(path)} has a password or an unusual compression. Make an ordinary zip (Deflate).", where=name
            )
        if path in members:
            raise InputError(f"{name} holds {shown(path)} twice. Make a new zip in place of adding to an old one.")
        members[path] = Member(entry.file_size, partial(read, entry))
    if packed := [path for path in members if path.lower().endswith(_ARCHIVE_SUFFIXES)]:
        raise InputError(f"{name} holds another archive, {shown(packed[0])}. Pack the predictions once.")
    return members


def _open_file(path: str, name: str, limits: Limits) -> Opened:
    data = _read_file(path, name, limits)
    digest = hashlib.sha256(data).hexdigest()
    if data.startswith(_ZIP):
        return Opened(_zip_members(name, data, limits), lambda: digest)
    if data.startswith(_GZIP):
        packed, inner = io.BytesIO(data), name.removesuffix(".gz")
        data = _drain(
            name, gzip.GzipFile(fileobj=packed), lambda size: _check_unpacked(name, size, packed.tell(), limits)
        )
        name = inner
    if data.startswith((*_ZIP, _GZIP, b"7z\xbc\xaf", b"Rar!", b"BZh", b"\xfd7zXZ")) or data[257:262] == b"ustar":
        raise InputError(
            f"{name} is an archive that is not accepted, or one inside another. Send a plain file, a .gz or a .zip."
        )
    return Opened({name: Member(len(data), lambda: data)}, lambda: digest)


def _folder_files(folder: str, limits: Limits) -> dict[str, tuple[str, int]]:
    """A platform unpacked this folder, so a link in it may lead to the labels."""
    files, pending, entries_seen = {}, [""], 0
    with reading("the submission"):
        while pending:
            with os.scandir(os.path.join(folder, prefix := pending.pop())) as entries:
                for entry in entries:
                    _check(
                        "The submission",
                        entries_seen := entries_seen + 1,
                        limits.members,
                        "members",
                        "Send the predictions alone.",
                    )
                    if (path := _checked_path("The submission", prefix + entry.name, limits)) is None:
                        continue
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(f"{prefix}{entry.name}/")
                    elif entry.is_file(follow_symlinks=False):
                        files[path] = entry.path, entry.stat().st_size
                    else:
                        raise _not_a_file("The submission", path)
    return dict(sorted(files.items()))


def open_submission(path: str, limits: Limits) -> Opened:
    if not os.path.isdir(path):
        return _open_file(path, os.path.basename(path), limits)
    files = _folder_files(path, limits)
    files.pop(_WORKER_FILE, None)
    if len(packed := [name for name in files if name.lower().endswith(_ARCHIVE_SUFFIXES)]) == 1:
        return _open_file(files[packed[0]][0], packed[0], limits)
    total = sum(size for _, size in files.values())
    _check_unpacked("The submission", total, total, limits)
    members = {name: Member(size, partial(_read_file, place, name, limits)) for name, (place, size) in files.items()}

    def digest() -> str:
        """That of the only file; else of a listing like sha256sum's."""
        sums = {name: hashlib.sha256(member.read()).hexdigest() for name, member in members.items()}
        listing = "".join(f"{value}  {name}\n" for name, value in sums.items()).encode(errors="backslashreplace")
        return next(iter(sums.values())) if len(sums) == 1 else hashlib.sha256(listing).hexdigest()

    return Opened(members, digest)
