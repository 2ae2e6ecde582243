"""Pool annotation files, lists of videos and files of durations into one table of queries."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cdcl_bench.arrays import owners
from cdcl_bench.datasets.columns import Columns, Rows
from cdcl_bench.datasets.companions import Durations, VideoList
from cdcl_bench.datasets.ids import respell_videos, video_key
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.datasets.units import check_label_units
from cdcl_bench.errors import InputError, some

File = Rows | VideoList | Durations


def assemble(files: Sequence[File], numbered: Counter[str] | None = None) -> Queries:
    """A query with no id gets `VIDEO#N`, where N counts that video's queries from 0, going on from `numbered`."""
    parts = [file for file in files if isinstance(file, Rows)]
    lists = [file for file in files if isinstance(file, VideoList)]
    durations = [file for file in files if isinstance(file, Durations)]
    if not parts:
        raise InputError(f"{files[0].source}: holds only video ids or durations. Pass the file of the queries too.")
    source = " + ".join(part.source for part in parts)
    protocol = common_protocol({part.protocol for part in parts}, source)

    seconds = {video: value for file in durations for video, value in file.seconds.items()}
    completed = [_with_durations(part.columns, seconds) for part in parts]
    for part, columns in zip(parts, completed, strict=True):
        check_label_units(columns, part.source)
    columns = with_one_spelling(Columns.concatenate(completed))
    if lists:
        columns = _listed(columns, lists, source)
    if not len(columns):
        raise InputError(f"{source}: holds no queries.")
    columns = _with_ids(columns, Counter() if numbered is None else numbered)
    queries = Queries(columns, protocol, source, video_index=_video_index(columns, durations))
    _refuse_infinite_times(queries)
    return queries


def common_protocol(protocols: set[str], source: str) -> str:
    if len(protocols) > 1:
        raise InputError(
            f"{source}: cannot be pooled, as they are scored by different rules ({some(sorted(protocols))}). "
            "Use files of one dataset."
        )
    return min(protocols)


def with_one_spelling(columns: Columns) -> Columns:
    """A video that is named both with and without an extension is named without.

    Two different extensions stay apart: DiDeMo lists some videos as .mov and as .mp4, and its digest depends on them.
    """
    names = set(columns.video_ids)
    bare = {name: video_key(name) for name in names if "." in name}
    bare = {name: key for name, key in bare.items() if key != name and key in names}
    return replace(columns, video_ids=[bare.get(name, name) for name in columns.video_ids]) if bare else columns


def with_durations(queries: Queries, seconds: dict[str, float]) -> Queries:
    """These queries, with the durations that they lack taken from `seconds`."""
    columns = _with_durations(queries.columns, seconds)
    check_label_units(columns, queries.source)
    return Queries(columns, queries.protocol, queries.source)


def _with_durations(columns: Columns, seconds: dict[str, float]) -> Columns:
    """The annotations' own durations come first."""
    if not seconds or columns.duration.all():
        return columns
    given = [seconds.get(video, 0.0) for video in respell_videos(columns.video_ids, seconds)]
    return replace(columns, duration=np.where(columns.duration == 0, given, columns.duration))


def _listed(columns: Columns, lists: list[VideoList], source: str) -> Columns:
    """The queries on the listed videos, in the order of the lists."""
    known = set(columns.video_ids)
    place: dict[str, int] = {}
    for listed in lists:
        videos = respell_videos(listed.videos, known)
        if missing := [video for video in videos if video not in known]:
            raise InputError(f"{listed.source}: lists {len(missing):,} videos that {source} lacks: {some(missing)}.")
        for video in videos:
            place.setdefault(video, len(place))
    places = np.array([place.get(video, -1) for video in columns.video_ids], np.int64)
    order = np.argsort(places, kind="stable")
    return columns.take(order[places[order] >= 0])


def _with_ids(columns: Columns, numbered: Counter[str]) -> Columns:
    if all(columns.ids):
        return columns
    ids = list(columns.ids)
    for row, video in enumerate(columns.video_ids):
        if not ids[row]:
            ids[row] = f"{video}#{numbered[video]}"
            numbered[video] += 1
    return replace(columns, ids=ids)


def _video_index(columns: Columns, files: list[Durations]) -> dict[str, int]:
    """The videos' numbers. Where each subset counts from 0 again, only the subsets of these queries apply."""
    subsets = [index for file in files for index in file.indices]
    if not subsets:
        return {}
    videos = set(columns.video_ids)
    subsets = [dict(zip(respell_videos(index, videos), index.values(), strict=True)) for index in subsets]
    for chosen in (subsets, [index for index in subsets if not videos.isdisjoint(index)]):
        pairs = {pair for index in chosen for pair in index.items()}
        merged = dict(sorted(pairs))
        if len(pairs) == len(set(merged.values())):
            return merged
    return {}  # a number would stand for two videos, or a video would have two


def _refuse_infinite_times(queries: Queries) -> None:
    bad = ~np.isfinite(queries.duration)
    bad[owners(queries.window_offsets)[~np.isfinite(queries.windows).all(axis=1)]] = True
    if bad.any():
        ids = some(queries.ids_where(bad))
        raise InputError(f"{queries.source}: these queries have a time that is NaN or infinite: {ids}.")
