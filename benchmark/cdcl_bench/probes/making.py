"""Write a probe into a folder, with its features or video files in the layout that they came in."""

import logging
import shlex
import shutil
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Unpack

import msgspec

from cdcl_bench.errors import InputError
from cdcl_bench.features.feature_files import Copy, FeatureFiles
from cdcl_bench.features.keys import stamp_of
from cdcl_bench.features.layouts import Address
from cdcl_bench.features.parallel import in_parallel
from cdcl_bench.files.atomic import DRAFT_PREFIX, LOCK, locked, write_bytes
from cdcl_bench.files.content import PathLike
from cdcl_bench.files.inputs import protecting_inputs
from cdcl_bench.probes.listings import edit_lines, query_lines
from cdcl_bench.probes.planning import Plan
from cdcl_bench.probes.preparing import Prepared, ProbeOptions, prepare
from cdcl_bench.probes.probe import EDITS, MANIFEST, QUERIES, UNFINISHED, Manifest, Probe, read_manifest
from cdcl_bench.probes.streams import ArrayStream, Stream, VideoStream
from cdcl_bench.progress import progress

log = logging.getLogger(__name__)
H264_SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv")  # other video files become .mp4


@protecting_inputs()
def make_probe(output: PathLike, **options: Unpack[ProbeOptions]) -> Probe:
    """Write a probe for the user's own code to answer. Call it again to finish one that was interrupted."""
    prepared = prepare(**options)
    folder = Path(output)
    _check_inputs(folder, prepared)
    _check_disk(folder, _bytes_needed(prepared))
    arguments = write_probe(folder, prepared)
    log.info("Wrote %s. Run your model on: %s", folder, shlex.join(arguments))
    return prepared.plan.probe


def write_probe(folder: Path, prepared: Prepared) -> list[str]:
    """Returns the arguments that name what was written, as `cdcl-bench predict` takes them."""
    plan, streams, query_features = prepared
    manifest = msgspec.structs.replace(plan.probe.manifest, inputs=[_stamp(each.paths) for each in prepared.inputs])
    _check_folder(folder, manifest)
    arguments = ["--annotations", str(folder / QUERIES)]
    with locked(folder):
        # The manifest bears another name until all is written, so that no one scores half a probe.
        if not (folder / MANIFEST).exists():
            write_bytes(folder / UNFINISHED, msgspec.json.format(msgspec.json.encode(manifest)) + b"\n", ours=True)
        for stream, target in zip(streams, _stream_folders(folder, streams), strict=True):
            arguments.append("--subtitles" if stream.is_subtitles else "--video")
            if isinstance(stream, VideoStream):
                arguments.append(_write_videos(stream, target, plan, folder))
            else:
                arguments.append(_write_clips(stream, target, plan))
        if query_features:
            arguments += ["--queries", _write_query_features(query_features, folder / "queries", plan)]
        for name, lines in ((EDITS, edit_lines), (QUERIES, query_lines)):
            if not (folder / name).exists():
                write_bytes(folder / name, lines(plan), ours=True)
        if (folder / UNFINISHED).exists():
            (folder / UNFINISHED).replace(folder / MANIFEST)
    return arguments


def _stamp(paths: list[Path]) -> str:
    states = [path.stat() for path in paths]
    return stamp_of([(state.st_size, state.st_mtime_ns) for state in states])


def _check_inputs(folder: Path, prepared: Prepared) -> None:
    for given in prepared.inputs:
        if not given.paths:
            raise InputError("Arrays in memory have no layout to be written in. Pass a path, or use probe_model.")
        if folder.resolve().is_relative_to(Address.of(given.name).path.resolve()):
            raise InputError(f"{folder}: lies within {given.name}, whose files it would join. Choose another folder.")


def _check_folder(folder: Path, manifest: Manifest) -> None:
    """Refuse a folder that is neither empty nor an earlier attempt at this very probe."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: is a file. Give the probe a new folder.")
    for name in (MANIFEST, UNFINISHED):
        if (folder / name).exists():
            earlier = read_manifest(folder / name)
            if (earlier.digest, earlier.inputs) != (manifest.digest, manifest.inputs):
                raise InputError(f"{folder}: holds a probe of other labels, features or options. Choose a new folder.")
            return
    if any(path.name != LOCK and not path.name.startswith(DRAFT_PREFIX) for path in folder.glob("*")):
        raise InputError(f"{folder}: holds other files. Give the probe a new folder.")


def _bytes_needed(prepared: Prepared) -> int:
    plan, streams, query_features = prepared
    clip_seconds = plan.probe.manifest.parameters.clip_seconds
    needed = sum(stream.bytes_of(edit, clip_seconds) for stream in streams for edit in plan.edits)
    if query_features:
        names = list(dict.fromkeys(plan.probe.source_ids))
        sizes = dict(zip(names, query_features.sizes(names), strict=True))
        needed += sum(sizes[name].rows * sizes[name].row_bytes for name in plan.probe.source_ids)
    return needed + sum(len(text) + 400 for text in plan.probe.queries.texts)  # the lines of the two listings


def _check_disk(folder: Path, needed: int) -> None:
    from rich.filesize import decimal

    free = shutil.disk_usage(next(path for path in [folder, *folder.absolute().parents] if path.exists())).free
    log.info("The probe needs about %s of disk, and %s are free.", decimal(needed), decimal(free))
    if needed > free and needed > free + sum(path.stat().st_size for path in folder.rglob("*")):
        raise InputError(f"{folder}: has too little free disk. Free some, or ask for fewer queries with --at-most.")


def _stream_folders(folder: Path, streams: list[Stream]) -> list[Path]:
    """One video stream goes into `video`, and each of several into a folder of its own name within that."""
    names = [Address.of(each.name).path.resolve().stem for each in streams if not each.is_subtitles]
    if len(set(names)) < len(names):
        names = [f"{number}-{name}" for number, name in enumerate(names, 1)]
    video = [folder / "video" / name for name in names] if len(names) > 1 else [folder / "video"]
    return [folder / "subtitles" if each.is_subtitles else video.pop(0) for each in streams]


def _with_progress(rows: dict[str, int], keys: list[str], folder: Path) -> Iterator[tuple[str, int]]:
    with progress(f"Writing {folder}", len(rows), len(rows) - len(keys)) as advance:
        for key in keys:
            yield key, rows[key]
            advance(1)


def _write_clips(stream: ArrayStream, folder: Path, plan: Plan) -> str:
    queries = plan.probe.queries
    rows = {queries.video_ids[row]: row for row in plan.rows_by_source()}

    def copies(keys: list[str]) -> Iterator[Copy]:
        for key, row in _with_progress(rows, keys, folder):
            yield Copy(key, plan.sources[row].video, stream.cut(plan.edits[row]), float(queries.duration[row]))

    return stream.files.write_like(folder, list(rows), copies)


def _write_query_features(files: FeatureFiles, folder: Path, plan: Plan) -> str:
    rows = {plan.probe.queries.ids[row]: row for row in plan.rows_by_source()}

    def copies(keys: list[str]) -> Iterator[Copy]:
        return (Copy(key, plan.sources[row].id) for key, row in _with_progress(rows, keys, folder))

    return files.write_like(folder, list(rows), copies)


def _write_videos(stream: VideoStream, folder: Path, plan: Plan, scratch: Path) -> str:
    from cdcl_bench.probes.video_writing import write_edits

    def path_of(row: int) -> Path:
        suffix = stream.files[plan.sources[row].video].suffix
        return folder / (plan.probe.queries.video_ids[row] + (suffix if suffix.lower() in H264_SUFFIXES else ".mp4"))

    def write(rows: list[int]) -> int:
        """A video's edits are all written, even if some exist, so that their pixels come from one encoding."""
        edits = {path_of(row): plan.edits[row] for row in rows}
        write_edits(plan.sources[rows[0]].video, edits, stream.files, clip_seconds, scratch)
        return len(rows)

    clip_seconds = plan.probe.manifest.parameters.clip_seconds
    by_video = [list(rows) for _, rows in groupby(plan.rows_by_source(), lambda row: plan.sources[row].video)]
    unfinished = [rows for rows in by_video if not all(path_of(row).exists() for row in rows)]
    with progress(f"Writing {folder}", len(plan.edits), len(plan.edits) - sum(map(len, unfinished))) as advance:
        for count in in_parallel(write, unfinished):
            advance(count)
    return str(folder)
