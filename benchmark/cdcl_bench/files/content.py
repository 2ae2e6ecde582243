"""The bytes of an input file, unpacked if it is gzip or zip, within the size limits."""

import codecs
import io
import mmap
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO

from cdcl_bench.errors import InputError, some
from cdcl_bench.files.inputs import note_input

PathLike = str | os.PathLike[str]
Bytes = bytes | mmap.mmap

MAX_BYTES = 8 << 30
MAX_RATIO = 100  # of unpacked to packed size; a full TVR submission has about 3
ALWAYS_UNPACKED = 256 << 20
PIECE_BYTES = 64 << 20


@dataclass(frozen=True)
class Content:
    """A file's name, for messages, and its bytes."""

    name: str
    data: Bytes

    @property
    def head(self) -> bytes:
        """Enough of the beginning to tell the layout."""
        return self.data[: 1 << 16].lstrip()

    def text(self) -> str:
        try:
            return str(self.data, "utf-8")
        except UnicodeDecodeError as error:
            raise self.error_at(error.start, "is not UTF-8 text. Save the file as UTF-8.") from None

    def pieces(self, first: int) -> Iterator[tuple[int, int]]:
        """The bounds of runs of whole lines, from an offset on. A mapped piece leaves memory once it has been used."""
        while first < len(self.data):
            stop = self.data.find(b"\n", first + PIECE_BYTES) + 1 or len(self.data)
            yield first, stop
            if isinstance(self.data, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
                self.data.madvise(mmap.MADV_DONTNEED)
            first = stop

    def records(self, pattern: str, mark: str, form: str) -> list[re.Match[str]]:
        """The match of each line. Empty rows are passed over, and so are leading lines that lack the `mark`."""
        found: list[re.Match[str]] = []
        for number, line in enumerate(io.StringIO(self.text(), newline=None), 1):
            if match := re.fullmatch(pattern, line.strip()):
                found.append(match)
            elif line.strip(" \t\n,;") and (found or re.search(mark, line)):
                raise InputError(f"{self.name}, line {number}: must read `{form}`.")
        return found

    def refuse_foreign(self) -> None:
        """Name the cause where a file fits no layout because it is a pickle, a web page or not UTF-8."""
        if self.data[:1] == b"\x80":
            raise InputError(f"{self.name}: is a pickle, which can run code and is never read. Save it as JSON.")
        if self.head.startswith(b"<"):
            raise InputError(f"{self.name}: is a web page or XML, perhaps from a failed download.")
        self.text()

    def error_at(self, offset: int, cause: str) -> InputError:
        before = self.data[:offset]
        line, column = before.count(b"\n") + 1, offset - before.rfind(b"\n")
        return InputError(f"{self.name}, line {line}, column {column}: {cause}")


def read_content(path: PathLike) -> Content:
    """Map a file into memory. Packed files are unpacked to a temporary file, so memory stays small."""
    name = os.fspath(path)
    try:
        with Path(path).open("rb") as file:
            status = os.fstat(file.fileno())
            note_input(status)
            size = status.st_size
            if size > MAX_BYTES:
                raise InputError(f"{name}: is larger than the limit of {MAX_BYTES >> 30} GiB.")
            data = _mapped(file) if size else _spooled(file, name, MAX_BYTES)  # a pipe has no size
    except OSError as error:
        raise InputError(f"{name}: cannot be read: {error.strerror}.") from None
    if data[:2] == b"\x1f\x8b" or data[:4] in (b"PK\x03\x04", b"PK\x05\x06"):
        name, data = _unpacked(name, data)
    if data[:3] == codecs.BOM_UTF8:
        data = data[3:]
    content = Content(name, data)
    if not content.head and len(data) <= 1 << 16:
        raise InputError(f"{name}: is empty.")
    return content


def unpacked_limit(packed: int) -> int:
    return min(MAX_BYTES, max(ALWAYS_UNPACKED, MAX_RATIO * packed))


def _too_large(name: str, limit: int) -> InputError:
    return InputError(f"{name}: unpacks to more than {limit >> 20:,} MiB, the limit for a file of its size.")


def _mapped(file: IO[bytes]) -> Bytes:
    return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def _spooled(stream: IO[bytes] | io.BufferedIOBase, name: str, limit: int) -> Bytes:
    import tempfile

    with tempfile.TemporaryFile() as spool:
        while block := stream.read(1 << 20):
            if spool.tell() + len(block) > limit:
                raise _too_large(name, limit)
            spool.write(block)
        spool.flush()
        return _mapped(spool) if spool.tell() else b""


def _unpacked(name: str, data: Bytes) -> tuple[str, Bytes]:
    import gzip
    import zipfile
    import zlib

    limit = unpacked_limit(len(data))
    try:
        if data[:2] == b"\x1f\x8b":
            return name, _spooled(gzip.GzipFile(fileobj=io.BytesIO(data)), name, limit)
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(item.file_size for item in archive.infolist()) > limit:
                raise _too_large(name, limit)
            if archive.namelist() and all(member.endswith(".npy") for member in archive.namelist()):
                return name, data  # an .npz
            if "[Content_Types].xml" in archive.namelist():
                raise InputError(f"{name}: is an Office document. Save it as CSV.")
            member = _only_member(name, [item.filename for item in archive.infolist() if not item.is_dir()])
            return f"{name} ({member})", _spooled(archive.open(member), name, limit)
    except (EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise InputError(f"{name}: cannot be unpacked; it is cut off, damaged or locked ({error}).") from None


def _only_member(name: str, members: list[str]) -> str:
    """The one data file of a zip, passing over what macOS adds and notes that come along."""
    paths = [path for path in map(PurePosixPath, members) if "__MACOSX" not in path.parts and path.name[0] != "."]
    data = [path for path in paths if path.suffix.lower() in (".json", ".jsonl", ".parquet", ".csv")] or paths
    if len(data) != 1:
        raise InputError(f"{name}: must hold one data file, but holds {some(data) or 'none'}.")
    return next(member for member in members if PurePosixPath(member) == data[0])
