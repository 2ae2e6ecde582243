"""Progress on standard error: a bar in a terminal, and a line now and then in a log."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

log = logging.getLogger(__name__)
SECONDS_BETWEEN_LINES = 30


@contextmanager
def progress(title: str, total: int | None, done: int = 0) -> Iterator[Callable[[int], None]]:
    """Yield a function to call with each amount of finished work."""
    if sys.stderr.isatty() and log.isEnabledFor(logging.INFO):
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
            task = bar.add_task(escape(title), total=total, completed=done)
            yield lambda amount: bar.advance(task, amount)
        return
    began = reported = time.monotonic()
    count = done

    def advance(amount: int) -> None:
        nonlocal count, reported
        count += amount
        now = time.monotonic()
        if total and count > done and now - reported > SECONDS_BETWEEN_LINES:
            reported = now
            left = timedelta(seconds=round((now - began) * (total - count) / (count - done)))
            # Work that is done in batches reports its first item late, which says nothing of the rate.
            estimate = f", {left} left" if count - done >= total / 100 else ""
            log.info("%s: %.0f%%%s", title, 100 * count / total, estimate)

    yield advance
