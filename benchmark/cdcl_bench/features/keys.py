"""The ids under which features are found."""

import hashlib
import unicodedata
from collections.abc import Collection, Iterable
from functools import cached_property
from typing import Any

import msgspec

from cdcl_bench.datasets.ids import bare_video, query_key, video_key
from cdcl_bench.errors import InputError, some


class ById[T](dict[str, T]):
    """A finished table in which `k0` finds `k0.avi`, and the reverse: a video's extension never matters."""

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {_plain(key): key for key in self}

    def spelling(self, key: str) -> str:
        """The key as this table has it."""
        return key if super().__contains__(key) else self._spellings[_plain(key)]

    def __missing__(self, key: str) -> T:
        return self[self.spelling(key)]

    def __contains__(self, key: object) -> bool:
        return super().__contains__(key) or _plain(str(key)) in self._spellings

    def get(self, key: str, default: Any = None, /) -> Any:
        return self[key] if key in self else default


def _plain(key: str) -> str:
    """File systems differ in whether an accent is a character of its own."""
    return unicodedata.normalize("NFC", video_key(query_key(key)))


def stamp_of(*source: object) -> str:
    """A short digest of what an array is made from."""
    return hashlib.sha256(msgspec.json.encode(source)).hexdigest()[:16]


def sentence_stamp(text: str) -> str:
    return stamp_of([text])


def require_keys(place: str, present: Collection[str], wanted: Iterable[str], what: str) -> None:
    missing = [key for key in wanted if key not in present]
    if not missing:
        return
    message = f"{place}: has no features for {len(missing):,} of the {what}: {some(missing)}."
    examples = list(present)[:2]
    message += f" Its keys look like {some(examples)}."
    if bare_video(missing[0]) in present:
        message += " A video's id is the name of its file alone, so remove the folders from the labels."
    elif any(missing[0] in key or key in missing[0] for key in present) and len(missing[0]) > 3:
        message += " If file names differ from the ids, give their pattern, such as 'FOLDER/{id}_rgb.npy'."
    raise InputError(message)
