"""The organiser's side: tell which contest a file answers, and score it without saying anything of the labels."""

from dataclasses import replace

from cdcl_bench.contests.contest import Contest, contests_of, has_public_ids
from cdcl_bench.contests.validating import check_answers
from cdcl_bench.errors import InputError
from cdcl_bench.files.content import PathLike
from cdcl_bench.predictions.ranking import Predictions
from cdcl_bench.predictions.reading import AnyPredictions
from cdcl_bench.scoring.evaluation import evaluate
from cdcl_bench.scoring.result import Result
from cdcl_bench.scoring.rules import Rules
from cdcl_bench.scoring.targets import Target
from cdcl_bench.splits.split import Split
from cdcl_bench.splits.store import stored_splits, versions
from cdcl_bench.tasks import TASKS


def contest_answered(
    given: AnyPredictions, split: str | Split | None, subset: str, splits_dir: PathLike
) -> Contest | None:
    """None for a file that is under a split's own ids.

    A file whose ids fit nothing counts as a contest's if there is one, since the usual error would list true ids.
    """
    splits = [each for each in _named_splits(split, splits_dir) if each.built and each.size("test")]
    ids = {*(given.query_ids or ()), *(given.texts if isinstance(given, Predictions) else ())}
    if has_public_ids(ids):
        possible = (Contest(each, gives_videos) for each in splits for gives_videos in (False, True))
        if contest := next((each for each in possible if not ids.isdisjoint(each.true_id)), None):
            return contest
    running = [contest for each in splits for contest in contests_of(each)]
    if not running or any(
        contest.split.queries(subset).row_of.keys() == ids - {*contest.labels.videos} for contest in running
    ):
        return None
    if split is None and len(splits) > 1:
        raise InputError(
            f"{given.source}: has none of the query ids of the contest on {running[-1].split}. "
            "Name its split with --split."
        )
    return running[-1]


def score_answers(path: PathLike, given: AnyPredictions, contest: Contest, rules: Rules) -> Result:
    """Its errors and warnings are those that `validate` gives the participant, and so quote no label."""
    checked = check_answers(path, given, contest.questions, rules)
    target = Target(contest.labels, contest.split, "test")
    try:
        result = evaluate(_with_true_ids(checked, contest), target, replace(rules, units="seconds"))
    except InputError:
        raise InputError(f"{given.source}: is valid, but the labels of {contest.split} cannot score it.") from None
    return replace(result, findings=list(checked.findings))


def _named_splits(split: str | Split | None, splits_dir: PathLike) -> list[Split]:
    if isinstance(split, Split):
        return [split]
    return versions(split, splits_dir) if split else stored_splits(splits_dir)


def _with_true_ids(given: AnyPredictions, contest: Contest) -> AnyPredictions:
    true_video = {public: name for name, public in contest.public_video.items()}

    def renamed(ids: list[str], true_id: dict[str, str]) -> list[str]:
        return [true_id.get(name, f"unknown {name}") for name in ids]

    given = replace(given, provenance=None)  # it describes the participant's copy of the split
    if not isinstance(given, Predictions):
        query_ids, video_ids = given.ids()
        return replace(given, query_ids=renamed(query_ids, contest.true_id), video_ids=renamed(video_ids, true_video))
    tasks = {}
    for task, ranking in given.tasks.items():
        askers = true_video if TASKS[task].ranks == "texts" else contest.true_id
        tasks[task] = replace(ranking, query_ids=renamed(ranking.query_ids, askers))
    videos, texts = renamed(given.videos, true_video), renamed(given.texts, contest.true_id)
    return replace(given, videos=videos, tasks=tasks, texts=texts, asked=None)
