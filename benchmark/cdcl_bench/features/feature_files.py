"""What every layout of features offers: to be read an array at a time, and to be written again with other arrays."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Self

from cdcl_bench.arrays import Floats
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.features.keys import ById, require_keys
from cdcl_bench.features.origin import Origin
from cdcl_bench.features.store import Item
from cdcl_bench.files.atomic import DRAFT_PREFIX


class Copy(NamedTuple):
    """Features under a new `key`: those of `source` unchanged, or else `rows` stored as those of `source` are."""

    key: str
    source: str
    rows: Floats | None = None
    seconds: float = 0.0


Copier = Callable[[list[str]], Iterable[Copy]]


class Size(NamedTuple):
    rows: int
    row_bytes: int

    @classmethod
    def of(cls, shape: tuple[int, ...], item_bytes: int) -> Self:
        """An array with a single axis is one row."""
        rows = shape[0] if len(shape) > 1 else 1
        return cls(rows, math.prod(shape) * item_bytes // max(rows, 1))


class FeatureFiles(ABC):
    """`name` is what the user called them. `stored_names` maps each id to its name in the files."""

    paths: list[Path]

    def __init__(self, name: str, stored_names: Collection[str], origin: Origin) -> None:
        self.name, self.origin = name, origin
        self.stored_names = ById((name, name) for name in stored_names)

    @property
    def keys(self) -> list[str]:
        return list(self.stored_names)

    def require(self, keys: Iterable[str], what: str) -> None:
        require_keys(self.name, self.stored_names, keys, what)

    def for_queries(self, queries: Queries) -> Self:
        """These files, which must have features for every query."""
        self.require(queries.ids, "queries")
        return self

    def read(self, key: str) -> Item:
        """The features of one id, in the file's own number type."""
        (item,) = self.read_stored([self.stored_names[key]])
        return item._replace(key=key)

    @abstractmethod
    def read_stored(self, names: Iterable[str]) -> Iterator[Item]:
        """The features under these stored names."""

    @abstractmethod
    def sizes(self, keys: Iterable[str]) -> Iterator[Size]:
        """The size of each id's array, without reading its values."""

    @abstractmethod
    def write_like(self, folder: Path, keys: list[str], copies: Copier) -> str:
        """Write these keys in this layout into a folder of our own, and return the source that opens the result.

        `copies` is asked for the keys that an earlier, killed call has not finished.
        """


@contextmanager
def unflushed(target: Path) -> Iterator[Path]:
    """As `staged`, for a new file among thousands, where waiting for the disk would take longer than the writing.

    A killed writer leaves no half file under the name, and the next one reuses its draft.
    """
    draft = target.with_name(DRAFT_PREFIX + target.name)
    yield draft
    draft.replace(target)
