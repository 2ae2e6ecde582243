"""An entry's probe: the same moments moved to five places in their videos, to see whether the method follows."""

from collections.abc import Sequence
from pathlib import Path

from cdcl_bench.errors import InputError
from cdcl_bench.files.content import PathLike
from cdcl_bench.leaderboard.results import ProbeResults
from cdcl_bench.leaderboard.submission import Submission
from cdcl_bench.probes.planning import rebuild_probe
from cdcl_bench.probes.probe import AT_MOST, MANIFEST, Probe
from cdcl_bench.probes.result import ProbeResult
from cdcl_bench.probes.scoring import score_probe
from cdcl_bench.scoring.result import Result
from cdcl_bench.splits.split import Split

MOST_UNUSABLE = 0.05  # of the videos; an entry's author says which its features lack, and could choose them
RUN_PREDICTIONS = "predictions.parquet"  # as `probe run` leaves them in its folder


def probe_files(probe: PathLike | None, predictions: Sequence[PathLike]) -> list[Path]:
    """The probe's manifest, and then its predictions. `probe` is the probe's folder, or that manifest."""
    if probe is None:
        if predictions:
            raise InputError("Pass the folder of the probe that those predictions answer, with --probe.")
        return []
    manifest = Path(probe) / MANIFEST if Path(probe).is_dir() else Path(probe)
    if not predictions and not manifest.with_name(RUN_PREDICTIONS).exists():
        raise InputError(f"{probe}: holds no {RUN_PREDICTIONS}. Pass the answers to it with --probe-predictions.")
    return [manifest, *map(Path, predictions or [manifest.with_name(RUN_PREDICTIONS)])]


def scored_probe(submission: Submission, split: Split, paths: Sequence[Path]) -> ProbeResult:
    manifest, *predictions = paths
    if submission.hidden_labels:
        raise InputError("A probe is made from the test labels, so an entry in a contest cannot have one.")
    labels = split.queries(submission.subset)
    probe = rebuild_probe(manifest, labels)
    _refuse_a_chosen_sample(probe, len(labels.videos), manifest)
    return score_probe(probe, *predictions, name=submission.method, **submission.scoring.options())


def probe_results(submission: Submission, result: Result, paths: Sequence[Path]) -> ProbeResults:
    assert result.split is not None
    scored = scored_probe(submission, result.split, paths)
    manifest = scored.probe.manifest
    anywhere = scored.anywhere_intervals[scored.metric]
    return ProbeResults(scored.verdict, scored.metric, anywhere, manifest.sampled_queries, len(manifest.left_out))


def _refuse_a_chosen_sample(probe: Probe, videos: int, place: Path) -> None:
    parameters = probe.manifest.parameters
    if parameters.seed or parameters.at_most < AT_MOST or "move" not in parameters.kinds:
        raise InputError(f"{place}: an entry's probe must be a move probe with the default --seed and --at-most.")
    if len(parameters.unusable_videos) > MOST_UNUSABLE * videos:
        raise InputError(
            f"{place}: leaves out {len(parameters.unusable_videos):,} of {videos:,} videos for lack of features. "
            f"An entry's probe may leave out {MOST_UNUSABLE:.0%}."
        )
