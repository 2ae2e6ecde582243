"""Units in which predicted times may be given."""

import math
from typing import NamedTuple

from cdcl_bench.arrays import Floats
from cdcl_bench.errors import InputError

SPELLINGS = "seconds, ms, minutes, fraction, percent, frames:FPS or clips:SECONDS"


class Unit(NamedTuple):
    """A time in this unit is `time * times / per` seconds, or that fraction of its video."""

    option: str  # as --units takes it
    words: str
    times: float = 1.0
    per: float = 1.0  # kept apart from `times`, since 3 / 10 is closer to 0.3 than 3 * 0.1 is
    of_video: bool = False

    @staticmethod
    def parse(option: str) -> Unit:
        kind, _, amount = option.strip().lower().partition(":")
        if kind in _FIXED and not amount:
            return _FIXED[kind]
        try:
            number = float(amount)
        except ValueError:
            number = math.nan
        if kind not in ("frames", "clips") or not 0 < number < math.inf:
            raise InputError(f"--units must be {SPELLINGS}, such as frames:30; not {option!r}.")
        return frames(number) if kind == "frames" else clips(number)

    def seconds(self, times: Floats, duration: Floats) -> Floats:
        """`duration` is that of each time's video."""
        return times * (duration if self.of_video else self.times) / self.per


def frames(rate: float) -> Unit:
    return Unit(f"frames:{rate:g}", f"frames, at about {rate:g} a second", per=rate)


def clips(seconds: float) -> Unit:
    return Unit(f"clips:{seconds:g}", f"indices of clips of about {seconds:g} s", times=seconds)


SECONDS = Unit("seconds", "seconds")
MILLISECONDS = Unit("ms", "milliseconds", per=1000)
MINUTES = Unit("minutes", "minutes", times=60)
FRACTION = Unit("fraction", "fractions of the video", of_video=True)
PERCENT = Unit("percent", "percentages of the video", per=100, of_video=True)
_FIXED = {unit.option: unit for unit in (SECONDS, MILLISECONDS, MINUTES, FRACTION, PERCENT)}
