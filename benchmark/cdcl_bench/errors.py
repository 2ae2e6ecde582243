"""The error that bad input raises."""

from collections import Counter
from collections.abc import Iterable, Sequence


class InputError(ValueError):
    """A fault in what the user gave us. The message names the file, the place and the fix."""


def some(names: Iterable[object], limit: int = 5) -> str:
    """The first few names, and how many more there are."""
    items = list(names)
    shown = ", ".join(str(name)[:80] for name in items[:limit])
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit:,} more"


def repeats(names: Sequence[str]) -> list[str]:
    return [] if len(set(names)) == len(names) else [name for name, count in Counter(names).items() if count > 1]


def check_format(place: object, version: object, newest: int) -> None:
    """Refuse a stored file whose format this release does not know."""
    if version not in range(1, newest + 1):
        raise InputError(f"{place}: has format version {version}, and this release reads up to {newest}. Upgrade it.")
