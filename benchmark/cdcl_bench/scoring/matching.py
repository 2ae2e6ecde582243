"""Match a file's ids to the labels, and settle what the file left open: its videos, its task, a matrix's ids."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from cdcl_bench.arrays import Ints, owners
from cdcl_bench.datasets.ids import respell_videos
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.errors import InputError, some
from cdcl_bench.findings import Finding, counted
from cdcl_bench.predictions.matrix import Similarities
from cdcl_bench.predictions.ranking import OWN_VIDEO, Predictions
from cdcl_bench.predictions.tvr_json import named_videos
from cdcl_bench.scoring.joining import respell_queries
from cdcl_bench.tasks import TASKS, VCMR, VMR


def mismatch(given: list[str], known: Mapping[str, int], what: str, labels: str) -> str:
    """How the given ids differ from the known ones; empty if they are the same."""
    present = set(given)
    if present == known.keys():
        return ""
    missing, unknown = [name for name in known if name not in present], [name for name in given if name not in known]
    faults = [f"{kind}: {some(ids)}" for kind, ids in (("missing", missing), ("unknown", unknown)) if ids]
    return f"it has {len(given):,} {what} and {labels} has {len(known):,}; {'; '.join(faults)}"


def rows_of(given: list[str], known: Mapping[str, int], what: str, place: str, labels: str) -> Ints:
    """The row of each given id. The two must hold the same ids."""
    if given == list(known):
        return np.arange(len(given), dtype=np.int32)
    if fault := mismatch(given, known, what, labels):
        is_incomplete = known.keys() > set(given)
        remedy = " List the missing ones too; an empty answer counts as a miss." if is_incomplete else ""
        raise InputError(f"{place}: the ids do not match the labels: {fault}.{remedy}")
    return np.fromiter(map(known.__getitem__, given), np.int32, len(given))


def query_rows(predictions: Predictions, task: str, queries: Queries) -> Ints:
    """For each list, the row of its query. In V2T it is the index of its video."""
    ids, place = predictions.tasks[task].query_ids, f"{predictions.source}, {task}"
    if TASKS[task].ranks == "texts":
        return rows_of(ids, queries.video_of, "videos", place, queries.source)
    return rows_of(ids, queries.row_of, "queries", place, queries.source)


def true_videos(predictions: Predictions, task: str, queries: Queries) -> Ints:
    """For each list, the index into `queries.videos` of its true video."""
    rows = query_rows(predictions, task, queries)
    return rows if TASKS[task].ranks == "texts" else queries.video[rows]


def candidate_videos(predictions: Predictions, task: str, queries: Queries) -> Ints:
    """For each candidate, the index into `queries.videos` of the video that it is or describes; -1 for any other."""
    if TASKS[task].ranks == "texts":
        rows = np.array([queries.row_of.get(name, -1) for name in predictions.texts], np.int32)
        return np.where(rows >= 0, queries.video[rows], -1)
    return np.array([queries.video_of.get(name, -1) for name in predictions.videos], np.int32)


def without_queries(predictions: Predictions, dropped: Collection[str]) -> Predictions:
    tasks = {}
    for task, ranking in predictions.tasks.items():
        kept = [number for number, name in enumerate(ranking.query_ids) if name not in dropped]
        tasks[task] = ranking.of_queries(np.array(kept, np.int64), [ranking.query_ids[number] for number in kept])
    return replace(predictions, tasks=tasks)


def with_label_videos(
    predictions: Predictions, queries: Queries, gallery: Collection[str], video_index: Mapping[str, int]
) -> Predictions:
    """With every video named as the labels spell it, and with a stated task."""
    if predictions.videos_are_numbers:
        if not video_index:
            raise InputError(
                f"{predictions.source}: has no `video2idx`, the map from each video id to its index in the rows. "
                "Add it, or pass video2dur_idx.json as another --annotations."
            )
        predictions = named_videos(predictions, video_index)
    predictions = _with_videos(predictions, respell_videos(predictions.videos, gallery))
    tasks = {
        task: replace(ranking, query_ids=respell_videos(ranking.query_ids, gallery))
        for task, ranking in predictions.tasks.items()
        if TASKS[task].ranks == "texts"
    }
    if tasks:
        predictions = replace(predictions, tasks=predictions.tasks | tasks)
    if OWN_VIDEO in predictions.videos:
        predictions = _in_own_videos(predictions, queries)
    return _with_stated_task(predictions, queries) if predictions.task_unstated else predictions


def _with_videos(predictions: Predictions, names: list[str]) -> Predictions:
    """Rename the videos. Two spellings of one video become one."""
    if names == predictions.videos:
        return predictions
    number_of = {name: number for number, name in enumerate(dict.fromkeys(names))}
    numbers = np.array([number_of[name] for name in names], np.int32)
    tasks = {
        task: ranking if TASKS[task].ranks == "texts" else replace(ranking, video=numbers[ranking.video])
        for task, ranking in predictions.tasks.items()
    }
    return replace(predictions, videos=list(number_of), tasks=tasks)


def _in_own_videos(predictions: Predictions, queries: Queries) -> Predictions:
    others = [name for name in predictions.videos if name not in queries.video_of and name != OWN_VIDEO]
    names = queries.videos + others
    number_of = {name: number for number, name in enumerate(names)}
    numbers = np.array([number_of.get(name, -1) for name in predictions.videos], np.int32)
    tasks = {}
    for task, ranking in predictions.tasks.items():
        video, own = numbers[ranking.video], np.repeat(true_videos(predictions, task, queries), ranking.lengths)
        tasks[task] = replace(ranking, video=np.where(video < 0, own, video))
    return replace(predictions, videos=names, tasks=tasks)


def _with_stated_task(predictions: Predictions, queries: Queries) -> Predictions:
    """VMR if every row names its query's own video, and VCMR if the lists look like a search."""
    ((task, ranking),) = predictions.tasks.items()
    true = true_videos(predictions, task, queries)
    named = candidate_videos(predictions, task, queries)[ranking.video]
    is_elsewhere = named != np.repeat(true, ranking.lengths)
    strays = np.unique(owners(ranking.offsets)[is_elsewhere])
    answered = np.flatnonzero(ranking.lengths)
    are_swapped = task == VMR.name and np.array_equal(
        np.sort(named[ranking.offsets[answered]]), np.sort(true[answered])
    )
    if len(strays) and (len(strays) < len(answered) / 2 or are_swapped):
        ids = some(ranking.query_ids[number] for number in strays)
        raise InputError(
            f"{predictions.source}: is ambiguous: it could be VMR with wrong video ids, or VCMR. Of {len(answered):,} "
            f"queries, {counted(len(strays), 'names', 'name')} another video than the true one ({ids}). "
            "Add a column task that says VMR or VCMR."
        )
    return replace(predictions, tasks={(VCMR if len(strays) else VMR).name: ranking}, task_unstated=False)


def answers_paragraphs(given: Predictions | Similarities, queries: Queries) -> bool:
    """Whether there is one text a video, where the labels have several: the usual protocol on some datasets."""
    videos = len(queries.videos)
    if len(queries) == videos or not (isinstance(given, Similarities) or given.text_video):
        return False
    if isinstance(given, Similarities) and given.query_ids is None:
        return given.matrix.shape == (videos, videos)
    texts = given.query_ids or [] if isinstance(given, Similarities) else given.texts or given.query_ids
    return texts[0] not in queries.row_of and set(respell_videos(texts, queries.videos)) <= queries.video_of.keys()


def labelled_matrix(given: Similarities, queries: Queries, gallery: Collection[str]) -> Similarities:
    """The matrix the right way round, with its own ids or else those of the labels, in their order."""
    query_ids = respell_queries(given.query_ids, queries) if given.query_ids else queries.ids
    video_ids = respell_videos(given.video_ids, gallery) if given.video_ids else list(gallery)
    matrix, findings = given.matrix, given.findings
    if matrix.shape != (len(query_ids), len(video_ids)):
        if matrix.shape != (len(video_ids), len(query_ids)):
            whose = "its ids name" if given.query_ids else f"{queries.source} has"
            raise given.shape_error(whose, len(query_ids), len(video_ids))
        matrix = matrix.T
        findings += (Finding("turned", f"{given.source}: is videos by texts, and was turned to be texts by videos."),)
    return replace(given, matrix=matrix, query_ids=query_ids, video_ids=video_ids, findings=findings)
