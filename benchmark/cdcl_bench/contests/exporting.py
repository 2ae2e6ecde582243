"""Write the folder that a contest's participants get."""

import logging
from pathlib import Path

import msgspec

from cdcl_bench.contests.contest import EXPORTS, FORMAT_VERSION, Contest, Exported, Questions, read_exports
from cdcl_bench.contests.schema_check import SCHEMA_OF_LAYOUT
from cdcl_bench.datasets import tvr
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.errors import InputError
from cdcl_bench.files.atomic import locked, write_bytes
from cdcl_bench.files.content import PathLike
from cdcl_bench.files.csv_text import csv_text
from cdcl_bench.files.inputs import protecting_inputs
from cdcl_bench.files.schemas import SCHEMAS
from cdcl_bench.splits.split import INDEX, Split
from cdcl_bench.splits.store import DEFAULT_DIR, load_split
from cdcl_bench.tasks import TASKS

log = logging.getLogger(__name__)
ABOUT, GALLERY, TEST = "contest.json", "gallery.csv", "test.jsonl"


class About(msgspec.Struct):
    """`contest.json`."""

    format_version: int
    split: str
    tasks: list[str]


@protecting_inputs()
def export_split(
    split: str | Split, output: PathLike, *, task: str | None = None, splits_dir: PathLike = DEFAULT_DIR
) -> list[str]:
    """Write train and val with their labels, and test without. Returns the tasks that participants can enter.

    True videos are withheld unless `task` is one, such as VMR, that is given its video.
    """
    contest, output = _contest(load_split(split, splits_dir), task), Path(output)
    files = _files(contest)
    strangers = [path.name for path in output.glob("*") if path.name not in files and path.name[0] != "."]
    if strangers:  # the whole folder is handed out, so whatever lies in it would be too
        raise InputError(f"{output}: holds other files, such as {min(strangers)}. Give the contest a new folder.")
    for name, data in files.items():
        write_bytes(output / name, data)
    _record(contest)
    if contest.renames_videos:
        _write_new_names(contest)
    return contest.tasks


def _contest(split: Split, task: str | None) -> Contest:
    if task is not None and task not in TASKS:
        raise InputError(f"There is no task {task!r}. Choose from {', '.join(TASKS)}.")
    if not split.size("test"):
        raise InputError(f"{split}: has no test queries to hold a contest on.")
    contest = Contest(split, gives_videos=task is not None and not TASKS[task].searches_gallery)
    if task is not None and task not in contest.tasks:
        raise InputError(f"{split}: lacks the labels that {task} is scored on.")
    return contest


def _files(contest: Contest) -> dict[str, bytes]:
    labelled = {name: _without_test_queries(contest.split.queries(name), contest.labels) for name in ("train", "val")}
    gallery = contest.questions.gallery
    durations = {name: queries.video_durations for name, queries in labelled.items()} | {"test": gallery}
    number = {video: i for i, video in enumerate(sorted(set().union(*durations.values())))}
    index = {name: {video: (own[video], number[video]) for video in sorted(own)} for name, own in durations.items()}
    files = {f"{name}.jsonl": tvr.lines(queries) for name, queries in labelled.items() if len(queries)}
    files[TEST] = _test_lines(contest.questions)
    files[GALLERY] = csv_text([("video_id", "duration"), *gallery.items()]).encode()
    files[INDEX] = msgspec.json.encode(index)
    files[ABOUT] = msgspec.json.encode(About(FORMAT_VERSION, str(contest.split), contest.tasks)) + b"\n"
    for name in SCHEMA_OF_LAYOUT.values():
        files[f"{name}.schema.json"] = (SCHEMAS / f"{name}.schema.json").read_bytes()
    return files


def _without_test_queries(queries: Queries, test: Queries) -> Queries:
    """Where an imported split has a video on both sides, a sentence that train repeats would bring its label along."""
    hidden = set(zip(test.video_ids, test.texts, strict=True))
    rows = [row for row, pair in enumerate(zip(queries.video_ids, queries.texts, strict=True)) if pair not in hidden]
    if len(rows) < len(queries):
        log.warning("%d queries of %s repeat a test query, and are left out.", len(queries) - len(rows), queries.source)
    return queries.take(rows)


def _test_lines(questions: Questions) -> bytes:
    """TVR's layout, made from the fields that are given and from nothing else."""
    protocol = questions.queries.protocol
    lines = []
    for query in questions.queries:
        record: dict[str, object] = {"desc_id": query.id, "desc": query.text}
        if query.video:
            record |= {"vid_name": query.video, "duration": query.duration}
        if protocol != "tvr":
            record["protocol"] = protocol
        lines.append(msgspec.json.encode(record) + b"\n")
    return b"".join(lines)


def _record(contest: Contest) -> None:
    """Note the contest beside the split, where `leaderboard add` and `build` look for it."""
    home, exported = contest.split.folder.parent, Exported(contest.split.manifest.version, contest.gives_videos)
    with locked(home):
        exports = read_exports(home)
        if any(earlier.gives_videos != contest.gives_videos for earlier in exports.exported):
            log.warning(
                "%s was exported both with and without true videos. Hand out only one of the two: the sentences "
                "join them.",
                contest.split,
            )
        if exported not in exports.exported:
            exports.exported.append(exported)
            write_bytes(home / EXPORTS, msgspec.json.encode(exports) + b"\n", ours=True)


def _write_new_names(contest: Contest) -> None:
    """For the organiser alone, who must hand out the test videos or their features under these names."""
    path = contest.split.folder.parent / f"contest-videos-v{contest.split.manifest.version}.csv"
    write_bytes(path, csv_text([("video_id", "public_id"), *sorted(contest.public_video.items())]).encode(), ours=True)
    log.warning(
        "The test videos have new ids, since with the seed of %s their own would tell which are test-IID. Hand out "
        "their files under the names in %s, and keep that list private. To keep their ids, run make-split with a "
        "secret --seed of 13 digits or more.",
        contest.split,
        path,
    )
