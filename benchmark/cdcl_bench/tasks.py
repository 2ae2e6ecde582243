"""The tasks: what each ranks, whether it searches a gallery, its measures and its headline."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from cdcl_bench.errors import InputError
from cdcl_bench.measures import moments, ranks
from cdcl_bench.measures.average_precision import qvhighlights_measures
from cdcl_bench.measures.highlights import highlight_measures
from cdcl_bench.measures.measure import Measure, Shown

IOUS = (0.3, 0.5, 0.7)
KS = (1, 5, 10, 100)
V2T_RULE = "each video ranks the caption groups of all videos, a group by its best caption"


@dataclass(frozen=True)
class Task:
    name: str
    title: str
    description: str
    ranks: Literal["moments", "videos", "texts", "clips"]
    searches_gallery: bool  # or else it is given the query's true video
    built_in_measures: Callable[[Sequence[float]], list[Measure]]  # of the IoU thresholds
    headline: str
    beside_headline: tuple[str, ...]
    text_video: bool = False  # its lists are read whole, and equal scores are always ties
    added_measures: dict[str, Measure] = field(default_factory=dict, compare=False)

    @property
    def timed(self) -> bool:
        """Whether its predictions have a start and an end."""
        return self.ranks in ("moments", "clips")

    @property
    def columns(self) -> list[str]:
        """The measures that a table with a row for each method shows, where they apply."""
        return [self.headline, *self.beside_headline, *self.added_measures]

    def measures(self, ious: Sequence[float] = IOUS, brief: bool = False) -> dict[str, Measure]:
        """With `brief`, only those of the one-screen summary."""
        by_name: dict[str, Measure] = {}
        for measure in self.built_in_measures(ious):
            by_name.setdefault(measure.name, measure)  # a threshold that was asked for may be one of QVHighlights' too
        by_name |= self.added_measures
        return {name: measure for name, measure in by_name.items() if not brief or self.in_summary(measure)}

    def in_summary(self, measure: Measure) -> bool:
        return measure.shown == Shown.SUMMARY or (measure.k > 1 and measure.name in self.beside_headline)


def _corpus_moment_measures(ious: Sequence[float]) -> list[Measure]:
    return [moments.recall_at(k, threshold) for threshold in ious for k in KS]


def _single_video_measures(ious: Sequence[float]) -> list[Measure]:
    discounted = [moments.discounted_recall_at(k, threshold) for threshold in ious for k in KS]
    return [*_corpus_moment_measures(ious), moments.MEAN_IOU, *discounted, *qvhighlights_measures()]


def _video_measures(ious: Sequence[float]) -> list[Measure]:
    return [ranks.recall_at(k, Shown.SUMMARY if k in (1, 10) else Shown.FULL_TABLES) for k in KS]


def _text_video_measures(ious: Sequence[float]) -> list[Measure]:
    return [*map(ranks.recall_at, (1, 5, 10)), ranks.MEDIAN_RANK, ranks.MEAN_RANK]


VCMR = Task(
    "VCMR",
    "Video corpus moment retrieval",
    "Given a sentence, find its moment among all the videos of the gallery.",
    ranks="moments",
    searches_gallery=True,
    built_in_measures=_corpus_moment_measures,
    headline="R1@0.5",
    beside_headline=("R1@0.7", "R10@0.5"),
)
VMR = Task(
    "VMR",
    "Video moment retrieval",
    "Given a sentence and its video, find the start and end of the moment.",
    ranks="moments",
    searches_gallery=False,
    built_in_measures=_single_video_measures,
    headline="R1@0.5",
    beside_headline=("R1@0.7", "mIoU", "mAP"),
)
VR = Task(
    "VR",
    "Video retrieval",
    "Given a sentence, find the video that holds its moment.",
    ranks="videos",
    searches_gallery=True,
    built_in_measures=_video_measures,
    headline="R@1",
    beside_headline=("R@5", "R@10"),
)
T2V = Task(
    "T2V",
    "Text-to-video retrieval",
    "Given a caption, find the video that it describes.",
    ranks="videos",
    searches_gallery=True,
    built_in_measures=_text_video_measures,
    headline="R@1",
    beside_headline=("R@5", "R@10"),
    text_video=True,
)
V2T = Task(
    "V2T",
    "Video-to-text retrieval",
    "Given a video, find its captions.",
    ranks="texts",
    searches_gallery=True,
    built_in_measures=_text_video_measures,
    headline="R@1",
    beside_headline=("R@5", "R@10"),
    text_video=True,
)
HD = Task(
    "HD",
    "Highlight detection",
    "Given a sentence and its video, score each clip by how well it shows the sentence.",
    ranks="clips",
    searches_gallery=False,
    built_in_measures=lambda ious: highlight_measures(),
    headline="mAP-VeryGood",
    beside_headline=("HIT@1-VeryGood",),
)
TASKS = {task.name: task for task in (VCMR, VMR, VR, T2V, V2T, HD)}


def register_measure(task: str, measure: Measure) -> None:
    """Add a measure to a task for the rest of this process. Registering a name again replaces the earlier one."""
    if task not in TASKS:
        raise InputError(f"There is no task {task!r}. Choose from {', '.join(TASKS)}.")
    if measure.aggregate not in ("percentage", "mean", "median"):
        raise InputError(f"{measure.name}: its aggregate must be percentage, mean or median.")
    if measure.name in {built_in.name for built_in in TASKS[task].built_in_measures(IOUS)}:
        raise InputError(f"{task} has a built-in measure called {measure.name}. Give yours another name.")
    TASKS[task].added_measures[measure.name] = measure
