"""Read the text that goes with a video's clips: subtitles, or one caption a clip."""

import zipfile
from pathlib import Path, PurePosixPath

import msgspec

from cdcl_bench.datasets.ids import RawId, as_id
from cdcl_bench.errors import InputError, some
from cdcl_bench.features.folders import files_by_id
from cdcl_bench.files.content import Content, PathLike, read_content, unpacked_limit
from cdcl_bench.files.json_text import decode_records


class Subtitle(msgspec.Struct):
    text: str
    start: float
    end: float


class _Subtitled(msgspec.Struct):
    vid_name: RawId
    sub: list[Subtitle]


class _Caption(msgspec.Struct):
    moment: int
    description: str


def read_subtitles(path: PathLike) -> dict[str, list[Subtitle]]:
    """TVR's layout: one `{vid_name, sub: [{text, start, end}]}` a line."""
    return {as_id(line.vid_name): line.sub for _, _, line in decode_records(read_content(path), _Subtitled)}


def read_clip_captions(path: PathLike) -> dict[str, list[str]]:
    """A folder or zip of `<video id>.jsonl`, with one `{moment, description}` for each clip, counted from 0."""
    if Path(path).is_dir():
        return {key: _captions(read_content(file)) for key, file in files_by_id(Path(path), (".jsonl",)).items()}
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(item.file_size for item in archive.infolist()) > unpacked_limit(Path(path).stat().st_size):
                raise InputError(f"{path}: unpacks to more than the limit for a file of its size.")
            names = {name: PurePosixPath(name) for name in archive.namelist()}
            return {
                member.stem: _captions(Content(f"{path} ({name})", archive.read(name)))
                for name, member in names.items()
                if member.suffix == ".jsonl" and member.name[0] != "."
            }
    except zipfile.BadZipFile:
        raise InputError(f"{path}: must be a folder or a whole zip of <video id>.jsonl files.") from None


def _captions(content: Content) -> list[str]:
    lines = sorted((line for _, _, line in decode_records(content, _Caption)), key=lambda line: line.moment)
    if not lines or [line.moment for line in lines] != list(range(len(lines))):
        found = some(line.moment for line in lines) or "none"
        raise InputError(f"{content.name}: `moment` must count the clips from 0, each once, but runs: {found}.")
    return [line.description for line in lines]
