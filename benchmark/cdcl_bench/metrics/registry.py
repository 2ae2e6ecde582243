"""The metrics of each task."""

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
