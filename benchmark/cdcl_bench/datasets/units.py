"""Notice labels whose times and durations are not both in seconds, and name the likely unit.

A moment ends at most a little after its video, and across a dataset some moments end near the end. Strong evidence
against that refuses the file. Evidence that a valid file could also give is a warning.
"""

import logging
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cdcl_bench.arrays import Floats, owners
from cdcl_bench.datasets.columns import Columns
from cdcl_bench.errors import InputError

log = logging.getLogger(__name__)

FEW = 5  # different moments, below which chance or a made-up example explains almost anything
MANY = 30  # different moments, from which on it means something that none ends late in its video
MAX_SAMPLE = 5000
_MILLISECONDS = "are milliseconds. Divide them by 1,000"
_PERCENTAGES = "times are percentages of the video. Multiply them by the duration / 100"


class _Moments(NamedTuple):
    start: Floats
    end: Floats
    duration: Floats

    @property
    def reach(self) -> Floats:
        """How far into its video each moment ends: 1 at the very end."""
        return self.end / self.duration


class _Finding(NamedTuple):
    evidence: str
    cause: str
    strong: bool


def check_label_units(columns: Columns, source: str) -> None:
    moments = _different_moments(columns)
    if not len(moments.end):
        return
    finding = _durations_of_moments(moments) or _beyond_the_video(moments) or _at_the_very_start(moments)
    finding = finding or _stopping_at_100(moments)
    if finding is None:
        return
    if finding.strong:
        raise InputError(f"{source}: must be in seconds, but {finding.evidence}. It seems that the {finding.cause}.")
    log.warning("%s: is read as seconds, but %s. Perhaps the %s in that case.", source, finding.evidence, finding.cause)


def duration_advice(labelled: ArrayLike, actual: ArrayLike) -> str:
    """For labels whose durations are not those that the videos are known to have."""
    ratio = float(np.median(np.asarray(labelled) / np.asarray(actual)))
    factor = np.format_float_positional(ratio, precision=2, fractional=False, trim="-")
    evidence = f"The labels make them about {factor} times as long."
    if 45 < ratio < 75:
        return f"{evidence} A spreadsheet saves 0:12 as 00:12:00, which is 12 minutes. Write the times in seconds."
    return f"{evidence} Check their unit, and that these are the right files."


def _different_moments(columns: Columns) -> _Moments:
    """Those with a length and a duration. Repeats are no further evidence, and a sample of a large file is enough."""
    table = np.column_stack([columns.windows, columns.duration[owners(columns.window_offsets)]])
    start, end, duration = table.T
    table = table[np.isfinite(table).all(axis=1) & (end > np.maximum(start, 0)) & (duration > 0)]
    sample = table[:: len(table) // MAX_SAMPLE + 1]
    _, first_rows = np.unique(sample[:, 0] + 1j * sample[:, 1], return_index=True)
    return _Moments(*sample[first_rows].T)


def _durations_of_moments(moments: _Moments) -> _Finding | None:
    later = moments.start > 0.2  # a moment that starts at zero may well be as long as its video
    own_length = np.isclose(moments.duration, moments.end - moments.start, rtol=0, atol=0.11)[later]
    if len(own_length) < 2 or own_length.mean() < 0.9:
        return None
    cause = "durations are those of the moments. Give the length of the whole video"
    return _Finding("each duration equals end minus start", cause, len(own_length) >= FEW)


def _beyond_the_video(moments: _Moments) -> _Finding | None:
    """Of the public datasets, Charades-STA overshoots most: 15% of its moments, but few by more than a fifth."""
    far = moments.end > 1.2 * moments.duration + 1
    if far.sum() < FEW and not (moments.reach > 50).all():
        return None
    scale, late_end = np.quantile(moments.reach, 0.95), np.quantile(moments.end, 0.95)
    up_to_100 = 70 <= late_end <= 112 and scale < 15  # percentages overshoot in short videos only
    if far.mean() < (0.05 if up_to_100 and np.mean(moments.reach > 1) > 0.15 else 0.25):
        return None
    if np.quantile(moments.reach[far], 0.9) > 150:
        cause = f"times {_MILLISECONDS}"
    elif 40 < scale < 70 and (moments.duration % 1).any() and (moments.end % 1).any():
        cause = "durations are minutes. Multiply them by 60"
    elif up_to_100:
        cause = f"{_PERCENTAGES}, or if they are frames divide them by their rate"
    else:
        cause = f"times are frames, about {scale:.0f} a second, or the durations minutes. Convert them"
    return _Finding(f"{far.mean():.0%} of the moments end far beyond their video", cause, True)


def _at_the_very_start(moments: _Moments) -> _Finding | None:
    count, reach = len(moments.end), float(moments.reach.max())
    within_a_second = np.mean(moments.end <= 1.05) > 0.9 and moments.end.max() < 1.5
    if count >= 2 and within_a_second and np.median(moments.duration) > 5:
        cause = "times are fractions of the video (0 to 1), or else minutes. Multiply them by the duration, or by 60"
        return _Finding(f"no moment ends after {moments.end.max():.3g} s", cause, count >= FEW)
    evidence = f"every moment lies in the first {reach:.2%} of its video"
    if count >= 2 and reach < 0.0015:
        return _Finding(evidence, f"durations {_MILLISECONDS}", count >= FEW)
    if count >= MANY and reach < 0.05:
        cause = f"durations are frames, about {1 / reach:.0f} a second. Divide them by the frame rate"
        if reach < 1 / 50:
            cause = "times are minutes, or the durations frames. Convert them"
        usual_rate = 1 / reach < 33 or 48 < 1 / reach < 66  # 24 to 30 or 50 to 60 frames a second, or 60 s a minute
        return _Finding(evidence, cause, usual_rate and _ends_follow_durations(moments))
    return None


def _ends_follow_durations(moments: _Moments) -> bool:
    """Whether moments reach the same fraction of short and of long videos, as they do if one column is scaled."""
    quarter = len(moments.end) // 4
    by_duration = np.argsort(moments.duration)
    short, long = by_duration[:quarter], by_duration[-quarter:]
    longer = moments.duration[long].min() > 1.1 * moments.duration[short].max()
    later = moments.end[long].max() > 1.2 * moments.end[short].max()
    same_fraction = 0.8 < moments.reach[short].max() / moments.reach[long].max() < 1.25
    return bool(quarter >= 2 * FEW and longer and later and same_fraction)


def _stopping_at_100(moments: _Moments) -> _Finding | None:
    """Percentages fit inside videos of over 100 s, but then no moment ends later, and many end just there."""
    end = moments.end[moments.duration > 130]
    if len(end) < MANY or not 95 <= moments.end.max() <= 100.5:
        return None
    piled_up = bool(np.mean(end >= 99.5) > 0.05)
    return _Finding("no moment ends after 100 s, though videos are longer", _PERCENTAGES, piled_up)
