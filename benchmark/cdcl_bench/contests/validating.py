"""Check a file against the questions alone. Participants and the organiser run this same check."""

from dataclasses import replace
from pathlib import Path

from cdcl_bench.contests.contest import FORMAT_VERSION, Questions, has_public_ids
from cdcl_bench.contests.exporting import ABOUT, GALLERY, About
from cdcl_bench.contests.schema_check import check_against_schema
from cdcl_bench.datasets.companions import Durations, VideoList
from cdcl_bench.datasets.reading import Paths, path_list, read_annotations, read_file
from cdcl_bench.errors import InputError
from cdcl_bench.files.content import PathLike, read_content
from cdcl_bench.files.json_text import decode_versioned
from cdcl_bench.findings import warn_once
from cdcl_bench.predictions.ranking import DEPTH, OWN_VIDEO, Predictions
from cdcl_bench.predictions.reading import AnyPredictions, read_predictions
from cdcl_bench.scoring.evaluation import check_predictions
from cdcl_bench.scoring.rules import Rules
from cdcl_bench.tasks import TASKS


def validate(
    predictions: PathLike, annotations: Paths, *, gallery: PathLike | None = None, units: str | None = None
) -> list[str]:
    """Raise the error that scoring would, without any labels. Returns the tasks that would be scored.

    `annotations` hold the queries, such as a contest's test.jsonl. `gallery` lists the videos to search, and is needed
    only where the queries name no videos and come without a contest's folder.
    """
    questions = _read_questions(path_list(annotations), gallery)
    checked = check_answers(predictions, read_predictions(predictions, depth=DEPTH), questions, Rules(units=units))
    warn_once(checked.findings, about=checked.source)
    return _tasks_of(checked)


def check_answers(path: PathLike, given: AnyPredictions, questions: Questions, rules: Rules) -> AnyPredictions:
    """`given` was read from `path`. It comes back in seconds, and with only the tasks that were asked."""
    check_against_schema(read_content(path))
    if isinstance(given, Predictions) and not any(questions.queries.video_ids):
        given = _as_a_search(given)
    given = _asked_tasks(given, questions)
    return _asked_tasks(check_predictions(given, questions.queries, questions.gallery, rules), questions)


def _read_questions(paths: list[PathLike], gallery: PathLike | None) -> Questions:
    queries, folder, tasks = read_annotations(paths), Path(paths[0]).parent, list(TASKS)
    if has_public_ids(queries.ids):
        if not (folder / ABOUT).exists():
            raise InputError(f"{paths[0]}: is from a contest. Leave it in the contest's folder, beside {ABOUT}.")
        tasks = decode_versioned(read_content(folder / ABOUT), About, FORMAT_VERSION).tasks
        gallery = gallery or folder / GALLERY
    if gallery is not None:
        return Questions(queries, _read_gallery(gallery), tasks)
    if not all(queries.video_ids):
        raise InputError(f"{queries.source}: names no videos. Pass the list of the videos to search with --gallery.")
    return Questions(queries, queries.video_durations, tasks)


def _read_gallery(path: PathLike) -> dict[str, float]:
    file = read_file(path)
    if isinstance(file, Durations):
        return file.seconds
    return dict.fromkeys(file.videos, 0.0) if isinstance(file, VideoList) else read_annotations(path).video_durations


def _as_a_search(given: Predictions) -> Predictions:
    """Where the true videos are withheld, every moment must name its video, and is the result of a search."""
    if OWN_VIDEO in given.videos:
        raise InputError(f"{given.source}: does not name its videos. The true ones are withheld, so add video_id.")
    if not given.task_unstated:
        return given
    search = next(task for task in TASKS.values() if task.searches_gallery and task.ranks == "moments")
    (ranking,) = given.tasks.values()
    return replace(given, tasks={search.name: ranking}, task_unstated=False)


def _asked_tasks(given: AnyPredictions, questions: Questions) -> AnyPredictions:
    if isinstance(given, Predictions) and given.task_unstated:
        return given  # `check_predictions` settles its task
    answered = _tasks_of(given)
    others = [task for task in answered if task not in questions.tasks]
    if others == answered:
        raise InputError(
            f"{given.source}: answers {' and '.join(answered)}, but this contest takes {' or '.join(questions.tasks)}."
        )
    if others and isinstance(given, Predictions):
        kept = replace(given, tasks={task: given.tasks[task] for task in answered if task not in others})
        return kept.with_finding("other tasks", f"this contest does not score {' or '.join(others)}.")
    return given


def _tasks_of(given: AnyPredictions) -> list[str]:
    return list(given.tasks) if isinstance(given, Predictions) else [name for name in TASKS if TASKS[name].text_video]
