"""Write predictions with a trained model, with `similarity`, or with a blind baseline, which needs no torch."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from cdcl_bench.blind import BLIND, blind_predictions
from cdcl_bench.datasets.ids import respell_videos
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.datasets.reading import Annotations, optional_annotations, read_video_ids
from cdcl_bench.errors import InputError
from cdcl_bench.features.packing import FeatureSource
from cdcl_bench.files.content import PathLike
from cdcl_bench.files.inputs import protecting_inputs
from cdcl_bench.predictions.matrix import Similarities, check_listable
from cdcl_bench.predictions.nms import suppress_overlaps
from cdcl_bench.predictions.provenance import Provenance
from cdcl_bench.predictions.ranking import DEPTH, Predictions
from cdcl_bench.predictions.reading import AnyPredictions, check_output, write_predictions
from cdcl_bench.splits.split import Split
from cdcl_bench.splits.store import DEFAULT_DIR, DEFAULT_NAME, load_split
from cdcl_bench.tasks import VMR

if TYPE_CHECKING:
    from cdcl_baselines.runs.building import Run

log = logging.getLogger(__name__)


@protecting_inputs()
def predict(
    model: "PathLike | Run",
    output: PathLike | None = None,
    *,
    split: str | Split | None = None,
    subset: str | None = None,
    annotations: Annotations = (),
    gallery: PathLike | None = None,
    queries: FeatureSource | None = None,
    video: FeatureSource | None = None,
    subtitles: FeatureSource | None = None,
    clip_seconds: float | None = None,
    settings: Mapping[str, Any] | None = None,
    depth: int | None = None,
    nms: float | None = None,
    scores: bool = True,
    device: str = "auto",
    splits_dir: PathLike = DEFAULT_DIR,
) -> AnyPredictions:
    """Answer a subset of a split, by default `test` of the one trained on, or else the queries of `annotations`.

    The gallery is the videos of those queries. If they name none, it is every video that has features.
    """
    suffix = None if output is None else check_output(output)
    if (depth is not None and depth < 1) or (nms is not None and not 0 <= nms <= 1):
        raise InputError("--depth must be at least 1, and --nms from 0 to 1.")
    request = _Request(optional_annotations(annotations), split, subset, splits_dir)
    sources = {"queries": queries, "video": video, "subtitles": subtitles}
    if model in BLIND:
        unused = sources | {"gallery": gallery, "clip-seconds": clip_seconds, "device": device not in ("auto", "cpu")}
        if given := [option for option, value in unused.items() if value]:
            raise InputError(
                f"{model} reads no features, searches no gallery and runs on the CPU. Leave out --{given[0]}."
            )
        return _written(_blind(str(model), request, settings or {}, depth, nms), output, scores)

    import torch

    from cdcl_baselines import ranks
    from cdcl_baselines.searching.answering import predictor

    settings = {**(settings or {}), **({} if clip_seconds is None else {"clip_seconds": clip_seconds})}
    run, asked, provenance = _open(model, request, sources, settings, device, wants_matrix=suffix == ".npz")
    videos = _gallery(asked, gallery, run)
    if run.clip_seconds is None and (depth or not scores or suffix not in (None, ".npz")):
        check_listable(len(asked), len(videos), depth)  # before the work, not after it
    if run.clip_seconds and not run.record.split and "clip_seconds" not in settings:
        run.features.require_clip_length(videos)
    with ranks.joined(run.device), torch.inference_mode():
        predictions = predictor(run, asked, videos, depth, nms)()
        return _written(replace(predictions, provenance=provenance), output if ranks.rank() == 0 else None, scores)


class _Request:
    """Which queries the user asks about: those of files, or a subset of a split."""

    def __init__(
        self, annotations: Queries | None, split: str | Split | None, subset: str | None, splits_dir: PathLike
    ) -> None:
        if annotations is not None and subset is not None:
            raise InputError("--subset chooses from a split, and --annotations replaces it. Pass one of the two.")
        self.annotations, self.subset, self.splits_dir = annotations, subset or "test", splits_dir
        self.split = load_split(split, splits_dir) if split else None

    def queries(self, default_split: str = "") -> Queries:
        if self.annotations is not None:
            return self.annotations
        self.split = self.split or load_split(default_split or DEFAULT_NAME, self.splits_dir)
        if not self.split.size(self.subset):
            raise InputError(f"{self.split}: has no queries in {self.subset}. Choose another with --subset.")
        return self.split.queries(self.subset)


def _open(
    model: "PathLike | Run",
    request: _Request,
    sources: Mapping[str, Any],
    settings: Mapping[str, Any],
    device: str,
    wants_matrix: bool,
) -> tuple["Run", Queries, Provenance]:
    from cdcl_baselines.runs.leaks import count_trained_videos
    from cdcl_baselines.runs.loading import load_run, needs_no_training

    asked = request.queries() if needs_no_training(model) else None
    if model == "similarity" and asked is not None and (wants_matrix or _describe_whole_videos(asked)):
        model = "pooled-similarity"
    run = load_run(
        model, **sources, settings=settings, device=device, split=request.split, splits_dir=request.splits_dir
    )
    record = run.record
    asked = asked or request.queries(record.split)
    split = request.split if request.annotations is None else None
    provenance = Provenance(
        model=record.model,
        trained_on=record.split,
        trained_on_digest=record.split_digest,
        questions_digest=asked.questions_digest,
        trained_videos=count_trained_videos(record, asked, split, request.subset, request.splits_dir),
        untrained=bool(record.split) and not record.progress.best_step,
    )
    return run, asked, provenance


def _describe_whole_videos(queries: Queries) -> bool:
    """Captions name their videos and give no times. Queries whose moments are hidden still give durations."""
    return "" not in queries.videos and not queries.has_windows.any() and not queries.duration.any()


def _blind(
    name: str, request: _Request, settings: Mapping[str, Any], depth: int | None, nms: float | None
) -> Predictions:
    if not all(key in ("seed", "draws") and str(value).isdecimal() for key, value in settings.items()):
        raise InputError(f"{name} takes the settings seed and draws only, as whole numbers.")
    asked, split = request.queries(), request.split
    train = split.queries("train") if split and split.size("train") and BLIND[name].needs_training else None
    options = ({"draws": depth} if depth else {}) | {key: int(value) for key, value in settings.items()}
    predictions = blind_predictions(name, asked, train, **options)
    ranking = predictions.tasks[VMR.name]
    ranking = ranking.first(depth) if nms is None else suppress_overlaps(ranking, nms, depth or DEPTH)
    provenance = Provenance(model=name, questions_digest=asked.questions_digest)
    return replace(predictions, tasks={VMR.name: ranking}, provenance=provenance)


def _gallery(asked: Queries, listed: PathLike | None, run: "Run") -> dict[str, float]:
    """Videos and their durations, which are 0 where the features must give them."""
    known = asked.video_durations
    if listed is not None:
        return {name: known.get(name, 0.0) for name in respell_videos(read_video_ids(listed), asked.videos)}
    if "" not in known:
        return known
    source = run.features.videos
    message = "%s names no videos, so all those of %s are searched. Narrow them with --gallery."
    log.warning(message, asked.source, source.name)
    return dict.fromkeys(source.entries, 0.0)


def _written(predictions: AnyPredictions, output: PathLike | None, scores: bool) -> AnyPredictions:
    if not scores:
        lists = predictions.ranked() if isinstance(predictions, Similarities) else predictions
        predictions = replace(lists.without_scores(), provenance=predictions.provenance)
    if output is not None:
        write_predictions(predictions, output)
        log.info("Wrote %s", output)
    return predictions
