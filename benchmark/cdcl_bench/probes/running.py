"""Probe a model in memory: a user's function, a bundled model or a blind baseline."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, NamedTuple, cast, overload

from cdcl_bench.arrays import Floats
from cdcl_bench.blind import BLIND, blind_predictions
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.datasets.reading import optional_annotations
from cdcl_bench.errors import InputError
from cdcl_bench.files.content import PathLike
from cdcl_bench.files.inputs import protecting_inputs
from cdcl_bench.predictions.reading import write_predictions
from cdcl_bench.probes.making import write_probe
from cdcl_bench.probes.planning import Plan
from cdcl_bench.probes.preparing import Prepared, ProbeOptions, prepare
from cdcl_bench.probes.result import ProbeResult
from cdcl_bench.probes.scoring import ProbeComparison, compare_probes, score_probe
from cdcl_bench.probes.streams import ArrayStream, Stream
from cdcl_bench.progress import progress
from cdcl_bench.splits.store import DEFAULT_DIR, DEFAULT_NAME, load_split

PLUGINS = "cdcl_bench.probe"
PREDICTIONS = "predictions.parquet"


class Question(NamedTuple):
    """What a model is told of a query. `id` is that of the source query, and `duration` that of the edited video."""

    id: str
    text: str
    duration: float


Clips = dict[str, list[Floats]]
Model = Callable[[list[Question], Clips], Any]
Seeds = Model | Sequence[Model]


@overload
def probe_model(model: Mapping[str, Seeds], *, batch_size: int = ..., **options: Any) -> ProbeComparison: ...
@overload
def probe_model(model: Seeds, *, batch_size: int = ..., **options: Any) -> ProbeResult: ...
def probe_model(
    model: Seeds | Mapping[str, Seeds], *, batch_size: int = 64, **options: Any
) -> ProbeResult | ProbeComparison:
    """Probe a function from queries and clips to spans, and write nothing.

    It is called with a list of `Question` and a dictionary that has, under "video", "subtitles" and "queries", one
    array for each question. It returns (questions, 2) or (questions, predictions, 2) spans. Several functions are
    the seeds of one method, and a dictionary of methods by name gives their comparison. `options` are those of
    `make_probe` and of `score_probe`.
    """
    if batch_size < 1:
        raise InputError("batch_size must be 1 or more.")
    making, scoring = _sorted_options(options)
    prepared = prepare(**making)

    def answers(seeds: Seeds) -> list[dict[str, Any]]:
        return [_answers_of(seed, prepared, batch_size) for seed in (seeds if isinstance(seeds, Sequence) else [seeds])]

    if isinstance(model, Mapping):
        return compare_probes(prepared.plan.probe, {name: answers(seeds) for name, seeds in model.items()}, **scoring)
    return score_probe(prepared.plan.probe, *answers(model), **scoring)


def _answers_of(model: Model, prepared: Prepared, batch_size: int) -> dict[str, Any]:
    plan, streams, query_features = prepared
    arrays, queries, rows = _by_role(streams), plan.probe.queries, plan.rows_by_source()
    spans: dict[str, Any] = {}
    with progress("Probing", len(rows)) as advance:
        for first in range(0, len(rows), batch_size):
            # Within a batch the order is that of the shuffled ids, which tells nothing of the places.
            batch = sorted(rows[first : first + batch_size])
            questions = [Question(plan.sources[i].id, queries.texts[i], float(queries.duration[i])) for i in batch]
            clips = {role: _cut_in_source_order(stream, plan, batch) for role, stream in arrays.items()}
            if query_features:
                clips["queries"] = [query_features.read(question.id).rows.copy() for question in questions]
            answers = model(questions, clips)
            if not hasattr(answers, "__len__") or len(answers) != len(batch):
                raise InputError(
                    f"The model must return one span, or one list of spans, for each of {len(batch)} queries."
                )
            spans.update(zip([queries.ids[row] for row in batch], answers, strict=True))
            advance(len(batch))
    return spans


@protecting_inputs()
def run_probe(
    model: PathLike | object,
    output: PathLike | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
    device: str = "auto",
    model_files: Sequence[PathLike] = (),
    **options: Any,
) -> ProbeResult:
    """Probe a run's folder, a checkpoint, what `load_run` gives, `similarity` or a blind baseline.

    A run finds its own split and features. With `output`, the probe's labels and the predictions are kept there.
    """
    making, scoring = _sorted_options(options)
    if scoring.get("units") not in (None, "seconds"):
        raise InputError("The bundled models answer in seconds. Leave out --units.")
    if model in BLIND:
        if settings or model_files or device not in ("auto", "cpu"):
            raise InputError(f"{model} takes no --set, --device or --model-file here. Choose its seed with --seed.")
        plan = prepare(**making).plan
        train = _training_labels(making)
        predictions = blind_predictions(str(model), plan.probe.queries, train, seed=making.get("seed", 0))
    else:
        plugin = next(iter(entry_points(group=PLUGINS)), None)
        if plugin is None:
            raise InputError("The bundled models are not registered. Install cdcl-bench again.")
        plan, predictions = plugin.load()(model, making, settings or {}, device, model_files)
    if output is not None:
        write_probe(Path(output), Prepared(plan, [], None))
        write_predictions(predictions, Path(output, PREDICTIONS))
    return score_probe(plan.probe, predictions, **{"name": predictions.source, **scoring, "units": "seconds"})


def edited_clips(prepared: Prepared) -> dict[str, Mapping[str, Floats]]:
    """By role, the clips of each of the probe's videos. They are cut when they are asked for."""
    return {role: _EditedClips(stream, prepared.plan) for role, stream in _by_role(prepared.streams).items()}


def _training_labels(making: ProbeOptions) -> Queries | None:
    labels = optional_annotations(making.get("annotations", ()))
    if labels is not None and not making.get("split"):
        return None
    split = load_split(making.get("split") or DEFAULT_NAME, making.get("splits_dir", DEFAULT_DIR))
    return split.queries("train", labels) if split.size("train") else None


def _sorted_options(options: dict[str, Any]) -> tuple[ProbeOptions, dict[str, Any]]:
    """Those that make the probe, and those that score it."""
    making = {key: value for key, value in options.items() if key in ProbeOptions.__annotations__}
    return cast(ProbeOptions, making), {key: value for key, value in options.items() if key not in making}


def _by_role(streams: list[Stream]) -> dict[str, ArrayStream]:
    """The first video stream is "video", and further ones are "video2" and so on."""
    roles = {}
    for number, stream in enumerate(streams, 1):
        if not isinstance(stream, ArrayStream):
            raise InputError(f"{stream.name}: holds video files, which are edited on disk. Use probe make for them.")
        video_role = "video" if number == 1 else f"video{number}"
        roles["subtitles" if stream.is_subtitles else video_role] = stream
    return roles


def _cut_in_source_order(stream: ArrayStream, plan: Plan, rows: list[int]) -> list[Floats]:
    """The clips of these rows, for which each source video is read once."""
    cut = {row: stream.cut(plan.edits[row]) for row in sorted(rows, key=lambda row: plan.sources[row].video)}
    return [cut[row] for row in rows]


class _EditedClips(Mapping[str, Floats]):
    def __init__(self, stream: ArrayStream, plan: Plan) -> None:
        self.stream, self.edits = stream, dict(zip(plan.probe.queries.video_ids, plan.edits, strict=True))

    def __getitem__(self, video: str) -> Floats:
        return self.stream.cut(self.edits[video])

    def __iter__(self) -> Iterator[str]:
        return iter(self.edits)

    def __len__(self) -> int:
        return len(self.edits)
