"""The files that the running command has read, which it must never replace."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_inputs: ContextVar[set[tuple[int, ...]] | None] = ContextVar("inputs", default=None)


@contextmanager
def protecting_inputs() -> Iterator[None]:
    """Enclose or decorate one command or Python call. A later call may replace what this one read."""
    outer = _inputs.get()
    token = _inputs.set(set() if outer is None else outer)
    try:
        yield
    finally:
        _inputs.reset(token)


def note_input(status: os.stat_result) -> None:
    inputs = _inputs.get()
    if inputs is not None:
        inputs.add(_identity(status))


def is_input(status: os.stat_result) -> bool:
    return _identity(status) in (_inputs.get() or ())


def _identity(status: os.stat_result) -> tuple[int, ...]:
    """The same by every path and link to a file. The time tells it from a later file that is given its inode."""
    return status.st_dev, status.st_ino, status.st_mtime_ns
