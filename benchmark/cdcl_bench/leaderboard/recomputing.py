"""Compute an entry's results from its predictions, when it is added and whenever it is checked."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

import msgspec

from cdcl_bench.contests.organising import contest_answered, score_answers
from cdcl_bench.errors import InputError
from cdcl_bench.files.content import PathLike
from cdcl_bench.leaderboard.leads import lead_over_blind
from cdcl_bench.leaderboard.probing import probe_results
from cdcl_bench.leaderboard.results import FORMAT_VERSION, Figure, Gaps, Results, Searched, TaskResults, ranked_group
from cdcl_bench.leaderboard.submission import Scoring, Submission
from cdcl_bench.measures.measure import Shown
from cdcl_bench.predictions.ranking import DEPTH
from cdcl_bench.predictions.reading import read_predictions
from cdcl_bench.scoring.evaluation import evaluate
from cdcl_bench.scoring.methods import Method, spread
from cdcl_bench.scoring.result import Result
from cdcl_bench.scoring.rules import Rules
from cdcl_bench.scoring.targets import find_target
from cdcl_bench.splits.split import Split
from cdcl_bench.splits.store import DEFAULT_DIR
from cdcl_bench.tasks import TASKS


def score_file(
    path: Path, split: str | Split | None, subset: str, scoring: Scoring, splits_dir: PathLike = DEFAULT_DIR
) -> Result:
    """As `score` does, but a contest's file is taken as it comes, and warnings are not logged."""
    given, rules = read_predictions(path, depth=DEPTH), Rules(**scoring.options())
    contest = contest_answered(given, split, subset, splits_dir)
    if contest is None:
        return evaluate(given, find_target(given, split, subset, None, splits_dir), rules)
    if subset != "test":
        raise InputError(f"{path}: answers a contest, which is scored on test. Leave out --subset.")
    return score_answers(path, given, contest, rules)


def results_of(submission: Submission, scored: Method, probe_paths: Sequence[Path]) -> Results:
    """With the digits that are stored, and no more. Refuses an entry whose claims do not hold."""
    _check_claims(submission, scored)
    first = scored.results[0]
    tasks = {task: _task_results(scored, task) for task in first.values}
    gallery = Searched(first.gallery.name, first.gallery.videos, first.gallery.standard)
    probe = probe_results(submission, first, probe_paths) if probe_paths else None
    results = Results(FORMAT_VERSION, submission.basis, gallery, tasks, probe, first.by_paragraph)
    return msgspec.json.decode(results.encoded(), type=Results)


def _check_claims(submission: Submission, scored: Method) -> None:
    for key, claim in submission.claimed.items():
        words = key.split()
        group, task, measure = words if len(words) == 3 else ["all", *key.partition(" ")[::2]]
        figures = scored.figures(group, task, measure) if group in scored.pooled.members else []
        if not figures:
            raise InputError(f"The entry claims {key!r}, which is no figure of it. Write [SUBSET] TASK METRIC.")
        half_of_last_digit = 0.5 * 10.0 ** -len(claim.partition(".")[2])
        if abs(fmean(figures) - float(claim)) > half_of_last_digit + 1e-9:
            raise InputError(f"The entry claims {claim} for {key}, but the predictions give {fmean(figures):.4f}.")


def _task_results(scored: Method, task: str) -> TaskResults:
    headline, measures = TASKS[task].headline, scored.results[0].measures[task]
    stored = [name for name in measures if measures[name].shown < Shown.EXPORTS]
    figures: dict[str, dict[str, Figure]] = {group: {} for group in scored.pooled.intervals}
    for group, own in figures.items():
        for name in stored:
            if of_seeds := scored.figures(group, task, name):
                own[name] = Figure(*scored.interval(group, task, name), spread(of_seeds))
    group = ranked_group(figures)
    if headline not in figures[group]:
        raise InputError(f"The entry's {task} gives no {headline}, by which entries are ranked.")
    gap = scored.pooled.gaps.get(task, {}).get(headline)
    gaps = Gaps(gap.raw, gap.length_matched) if gap else None
    evidence = scored.evidence(group, task, headline)
    return TaskResults(figures, gaps, evidence, lead_over_blind(scored, TASKS[task], group))
