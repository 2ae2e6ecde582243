"""The metrics of each task."""

import re
from collections.abc import Callable, Sequence

from cdcl_bench.datasets.queries import Queries
from cdcl_bench.metrics.average_precision import average_precision
from cdcl_bench.metrics.guesses import Guesses
from cdcl_bench.metrics.recall import Columns, moment_recall, single_video_recall, video_recall

Metric = Callable[[Queries, Guesses, Sequence[float]], Columns]

METRICS: dict[str, tuple[Metric, ...]] = {
    "VCMR": (moment_recall,),
    "VMR": (single_video_recall, average_precision),
    "VR": (video_recall,),
}
HEADLINE = {"VCMR": "R1@0.5", "VMR": "R1@0.5", "VR": "R@1", "T2V": "R@1", "V2T": "R@1"}


def is_quoted(metric: str) -> bool:
    """Whether tables show it. JSON and CSV also have deeper dR, and QVHighlights' figures at all ten thresholds."""
    return not re.fullmatch(r"dR(?!1@).*|.*-\w+@.*|mAP@(?!0\.5$|0\.75$).*|R1@0\.(?:[5-9]5|[68])", metric)


def is_top(metric: str) -> bool:
    """Whether it is a quoted figure of the first guess, or the mAP."""
    return is_quoted(metric) and bool(re.fullmatch(r"R1@.*|R@1|mIoU|mAP", metric))
