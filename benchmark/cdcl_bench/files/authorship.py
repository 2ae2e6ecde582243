"""Tell the files that cdcl-bench wrote, and that nobody has edited since, from everyone else's.

A format with room for a remark carries a seal: a digest of the rest of the file, which travels with it. For other
formats, such as CSV, the digest goes into a ledger in the cache. Release 0.1.0 did neither, so its files are told by
their form.
"""

import hashlib
import mmap
import os
import re
import zlib
from contextlib import suppress
from pathlib import Path

from cdcl_bench.files.cache import cache_folder

_SEAL_PREFIX = "cdcl-bench digest "
_DIGITS = 32
# A writer puts this text anywhere in its file, uncompressed, and the digest is filled in when the file is complete.
BLANK_SEAL = _SEAL_PREFIX + "0" * _DIGITS
_CHECKSUM_BYTES = 4  # PNG follows the seal with a checksum of it, which the seal therefore cannot cover

# By a pattern of the name, what the bytes begin with.
_UNSEALED_OUTPUTS = {
    "*.json": rb'\{"format_version":1,"(video2idx":\{|T2V":\[|V2T":\[)',
    "*.parquet": rb'PAR1.*(cdcl_bench\.format_version|"field_name": "type", [^}]*\}, \{"name": "[A-Z2]+ R\d*@)',
    "*.csv": rb"query_id,video_id,subset,type(,[A-Z2]+ [^,\n]+)+\n([^\n]*,[-.\de]*\n)++\Z",  # --per-query
    "*.npz": rb"PK\x03\x04.{26}format_version\.npy",
    "*.htm*": rb'<!doctype html>\n<html lang="en">\n.{,500}<style>\nbody \{ font: 16px/1\.5 system-ui, sans-serif; '
    rb"color: #1d1a22; background: #fff; max-width: 74rem;.*</body>\n</html>\Z",
    "synthetic-density.png": rb"\x89PNG.{,100}Matplotlib",
}
_OUR_GZIP_HEADER = b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff"  # no name and no time
# Runs and feature stores are continued on other machines, where no ledger knows them.
_PARTS = {
    "*.safetensors": rb'.{8}\{"__metadata__":\{"cdcl_bench":',
    "run.json": rb'\{\s*"model":.*"format_version":',
    "curves.csv": rb"(epoch,step,rate(,(val|loss) [^,\n]+)*)?\n([-+.,\deinfa]+\n)*\Z",
    "store.json": rb'\{"format_version":\d+,"origin":',
    "journal.jsonl": rb'\{"kind":',
}


def fill_seal(path: Path) -> bool:
    """Fill in the file's blank seal. Returns whether it has one."""
    if not path.stat().st_size:
        return False
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as data:
        start = data.find(_SEAL_PREFIX.encode())
        end = start + len(BLANK_SEAL)
        if start < 0 or data[start:end] != BLANK_SEAL.encode():
            return False
        data[start:end] = _seal_of(data, start)
        if data[:4] == b"\x89PNG":
            chunk = data[data.rfind(b"tEXt", 0, start) : end]
            data[end : end + _CHECKSUM_BYTES] = zlib.crc32(chunk).to_bytes(_CHECKSUM_BYTES, "big")
        data.flush()
    return True


def remember(path: Path, *, sealed: bool, part: bool) -> None:
    """Note a file that was just written. Without a cache that can be written, seals and forms must do."""
    with suppress(OSError):
        if not part:
            _note("paths", os.fsencode(path))
        if not sealed and path.stat().st_size:
            with _mapped(path) as data:
                if not (part and _has_form(path, data, _PARTS)):
                    _note("parts" if part else "outputs", data)


def is_ours(path: Path, *, part: bool) -> bool:
    """Whether we wrote this file, which is not empty, as an output or else as a `part` of a folder that we keep."""
    with _mapped(path) as data:
        if part and _has_form(path, data, _PARTS):
            return True
        start = data.find(_SEAL_PREFIX.encode())
        if start >= 0:
            return data[start : start + len(BLANK_SEAL)] == _seal_of(data, start)
        if _ledger_entry("parts" if part else "outputs", data).exists():
            return True
        # Where the ledger knows the path and not the bytes, the user has saved over our file.
        return not _ledger_entry("paths", os.fsencode(path)).exists() and _is_unsealed_output(path, data)


def _mapped(path: Path) -> mmap.mmap:
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def _seal_of(data: mmap.mmap, start: int) -> bytes:
    with memoryview(data) as view:
        digest = hashlib.sha256(view[:start])
        digest.update(view[start + len(BLANK_SEAL) + _CHECKSUM_BYTES :])
    return (_SEAL_PREFIX + digest.hexdigest()[:_DIGITS]).encode()


def _ledger_entry(kind: str, data: bytes | mmap.mmap) -> Path:
    return cache_folder() / "written" / kind / hashlib.sha256(data).hexdigest()[:_DIGITS]


def _note(kind: str, data: bytes | mmap.mmap) -> None:
    entry = _ledger_entry(kind, data)
    entry.parent.mkdir(parents=True, exist_ok=True)
    entry.touch()


def _has_form(path: Path, data: bytes | mmap.mmap, forms: dict[str, bytes]) -> bool:
    name = Path(path.name.lower())
    return any(name.match(pattern) and re.match(form, data, re.DOTALL) for pattern, form in forms.items())


def _is_unsealed_output(path: Path, data: mmap.mmap) -> bool:
    if data[: len(_OUR_GZIP_HEADER)] != _OUR_GZIP_HEADER:
        return _has_form(path, data, _UNSEALED_OUTPUTS)
    try:
        head = zlib.decompressobj(wbits=31).decompress(data[: 1 << 12])
    except zlib.error:
        return False
    return head.startswith(b'{"format_version":')
