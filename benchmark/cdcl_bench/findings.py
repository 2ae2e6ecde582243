"""Things that the user should know about a result, and that do not stop it."""

import logging
from collections.abc import Hashable, Iterable
from typing import NamedTuple

log = logging.getLogger(__name__)
_given: set[Hashable] = set()


class Finding(NamedTuple):
    topic: str  # the same for the same cause, whatever the counts in the text
    text: str


def warn_once(findings: Iterable[Finding], about: Hashable) -> None:
    """Log each topic once for the same subject, however often a training loop scores it."""
    for finding in findings:
        if (finding.topic, about) not in _given:
            _given.add((finding.topic, about))
            log.warning("%s", finding.text)


def forget_warnings() -> None:
    _given.clear()


def counted(count: int, singular: str, plural: str) -> str:
    """Such as "1 query has" or "1,200 queries have"."""
    return f"{count:,} {singular if count == 1 else plural}"
