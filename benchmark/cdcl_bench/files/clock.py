"""Times as people type them: `12.5`, `00:10` or `1:02:03.5`."""

import re

_CLOCK = re.compile(r"(?:(?P<hours>\d+):(?=[0-5]?\d:))?(?P<minutes>\d+):(?P<seconds>[0-5]?\d(?:\.\d*)?)")


def seconds_of(time: str | float) -> float:
    """A number of seconds, or [hours:]minutes:seconds. Raises ValueError for anything else."""
    clock = _CLOCK.fullmatch(time.strip()) if isinstance(time, str) else None
    if clock is None:
        return float(time)
    whole, point, decimals = clock["seconds"].partition(".")
    seconds = 3600 * int(clock["hours"] or 0) + 60 * int(clock["minutes"]) + int(whole)
    return float(f"{seconds}{point}{decimals}")  # adding floats could differ from the plain spelling in the last bit
