"""Answer a probe with a bundled model, for `cdcl-bench probe run`."""

import logging
import runpy
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

import cdcl_baselines
from cdcl_baselines.cli import needing_extra
from cdcl_bench.datasets.reading import optional_annotations
from cdcl_bench.errors import InputError
from cdcl_bench.files.content import PathLike
from cdcl_bench.predictions.ranking import Predictions
from cdcl_bench.probes.planning import Plan
from cdcl_bench.probes.preparing import ProbeOptions, prepare, source_labels
from cdcl_bench.probes.running import edited_clips
from cdcl_bench.splits.store import DEFAULT_DIR, load_split

if TYPE_CHECKING:
    from cdcl_baselines.runs.building import Run

log = logging.getLogger(__name__)


@needing_extra()
def answerer(
    model: "PathLike | Run",
    given: ProbeOptions,
    settings: Mapping[str, Any],
    device: str,
    model_files: Sequence[PathLike],
) -> tuple[Plan, Predictions]:
    """Plan the probe on the model's own features and split, unless others are given, and answer it in memory."""
    from cdcl_baselines.models.protocol import MomentModel
    from cdcl_baselines.runs.loading import needs_no_training

    for file in model_files:
        runpy.run_path(str(file))

    def load(clip_seconds: float | None) -> "Run":
        wanted = ("queries", "video", "subtitles", "split", "splits_dir")
        sources = cast(dict[str, Any], {key: value for key, value in given.items() if key in wanted})
        changes = {**settings, "clip_seconds": clip_seconds} if clip_seconds else settings
        return cdcl_baselines.load_run(model, settings=changes, device=device, **sources)

    run = load(given.get("clip_seconds"))
    if not isinstance(run.model, MomentModel):
        raise InputError(f"{run.name} ranks whole videos, so it has no moment to move.")
    options = given.copy()
    options["video"], options["subtitles"] = run.inputs.get("video") or [], run.inputs.get("subtitles")
    options["queries"] = None  # the model reads them itself
    if not needs_no_training(model) or "clip_seconds" in settings:
        options["clip_seconds"] = run.clip_seconds
    if not options.get("split") and optional_annotations(options.get("annotations", ())) is None:
        options["split"] = run.record.split or None
    _check_held_out(run, options)

    prepared = prepare(**options)
    probe = prepared.plan.probe
    if probe.manifest.parameters.clip_seconds != run.clip_seconds:  # an untrained model had only assumed its own
        run = load(probe.manifest.parameters.clip_seconds)
    return prepared.plan, cdcl_baselines.locate(run, probe.queries, edited_clips(prepared), probe.source_ids)


def _check_held_out(run: "Run", options: ProbeOptions) -> None:
    from cdcl_baselines.runs.leaks import count_trained_videos

    splits_dir, name = options.get("splits_dir", DEFAULT_DIR), options.get("split")
    split = load_split(name, splits_dir) if name else None
    subset = options.get("subset") or "test"
    trained = count_trained_videos(run.record, source_labels(**options), split, subset, splits_dir)
    if trained and subset in ("train", "all"):
        log.warning("The model was trained on %d of these videos, so its recall here is too high.", trained)
