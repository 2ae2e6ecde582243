"""Fetch pinned annotation files into the user's cache."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import msgspec

from cdcl_bench.errors import InputError
from cdcl_bench.files.atomic import write_bytes
from cdcl_bench.files.cache import cache_folder
from cdcl_bench.files.content import Bytes
from cdcl_bench.progress import progress

MAX_DOWNLOAD = 256 << 20
TIMEOUT_SECONDS = 30


class Source(msgspec.Struct, frozen=True):
    """A published file. `content` is its `Queries.digest`, by which a re-saved copy is known too."""

    url: str
    git_blob: str
    content: str | None = None
    role: str = "annotations"  # or the subset that it holds

    @property
    def name(self) -> str:
        return self.url.rsplit("/", 1)[-1]


def git_blob_id(data: Bytes) -> str:
    digest = hashlib.sha1(b"blob %d\0" % len(data), usedforsecurity=False)
    digest.update(data)
    return digest.hexdigest()


def cached_path(source: Source) -> Path:
    return cache_folder() / source.git_blob / source.name


def fetch(sources: Sequence[Source], option: str = "--annotations") -> list[Path]:
    """The cached path of each source. Only a file with the pinned checksum is kept or used.

    If a download fails, the message tells the user to pass their own copies with `option`.
    """
    from http.client import HTTPException

    paths = [cached_path(source) for source in sources]
    for source, path in zip(sources, paths, strict=True):
        if path.is_file() and git_blob_id(path.read_bytes()) == source.git_blob:
            continue
        try:
            data = _download(source)
        except (OSError, HTTPException) as error:
            urls = "".join(f"  {each.url}\n" for each in sources)
            options = " ".join(f"{option} {each.name}" for each in sources)
            raise InputError(
                f"{source.name}: the download failed: {getattr(error, 'reason', error)}. "
                f"Try again, or get these files yourself:\n{urls}and pass them with {options}"
            ) from None
        write_bytes(path, data, ours=True)
    return paths


def _download(source: Source) -> bytes:
    from urllib.request import urlopen

    data = bytearray()
    with urlopen(source.url, timeout=TIMEOUT_SECONDS) as reply:
        size = reply.length
        with progress(f"Downloading {source.name}", size) as advance:
            while len(data) < MAX_DOWNLOAD and (block := reply.read(1 << 16)):
                data += block
                advance(len(block))
    if size and len(data) < size:
        raise OSError(f"it was cut off after {len(data):,} of {size:,} bytes")
    if git_blob_id(bytes(data)) != source.git_blob:
        raise OSError("its checksum is not the pinned one")
    return bytes(data)
