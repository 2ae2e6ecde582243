"""The metrics of each task."""

import re
from collections.abc import Callable, Collection, Sequence

from cdcl_bench.datasets.queries import Queries
from cdcl_bench.measures.average_precision import average_precision
from cdcl_bench.measures.guesses import Guesses
from cdcl_bench.measures.recall import Columns, moment_recall, single_video_recall, video_recall

Metric = Callable[[Queries, Guesses, Sequence[float]], Columns]

METRICS: dict[str, tuple[Metric, ...]] = {
    "VCMR": (moment_recall,),
    "VMR": (single_video_recall, average_precision),
    "VR": (video_recall,),
}
HEADLINE = {"VCMR": "R1@0.5", "VMR": "R1@0.5", "VR": "R@1", "T2V": "R@1", "V2T": "R@1"}


def task_values(task: str, queries: Queries, guesses: Guesses, ious: Sequence[float]) -> Columns:
    """Every metric of the task, for each query."""
    return {name: column for metric in METRICS[task] for name, column in metric(queries, guesses, ious).items()}


def quoted(metrics: Collection[str]) -> list[str]:
    """Those that tables show. JSON and CSV also have deeper dR, and QVHighlights' figures at all ten thresholds."""
    hidden = r"dR(?!1@).*|.*-\w+@.*|mAP@(?!0\.5$|0\.75$).*"
    unasked = {name for name in metrics if name.startswith("R1@") and f"R5{name[2:]}" not in metrics}
    return [name for name in metrics if name not in unasked and not re.fullmatch(hidden, name)]


def of_top_guess(metrics: Collection[str]) -> list[str]:
    """The quoted figures of the first guess, and the mAP."""
    return [name for name in quoted(metrics) if re.fullmatch(r"R1@.*|R@1|mIoU|mAP", name)]
