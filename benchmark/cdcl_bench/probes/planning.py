"""Choose a probe's queries, edit their videos and move their labels. No feature is read here.

A probe follows from the source labels and its parameters alone, so it can be rebuilt from `probe.json`. Any change to
what this module draws is therefore a new format version.
"""

import hashlib
import math
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec

from cdcl_bench.datasets.columns import Query, Span
from cdcl_bench.datasets.ids import as_json_id
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.errors import InputError, some
from cdcl_bench.files.content import PathLike
from cdcl_bench.probes import edits
from cdcl_bench.probes.edits import KINDS, PLACES, Edit, Piece
from cdcl_bench.probes.probe import FORMAT_VERSION, Manifest, Parameters, Probe, Trial, digest_of, read_manifest

SLACK = 1e-6  # so that 0.3 / 0.1 is three clips
LEAST_ROOM_SECONDS = 1.0
MOST_PAD_SECONDS = 3600
FIRST_ID, ID_RANGE = 10**8, 8 * 10**8  # ids have nine digits, and fit a 32-bit integer


class Plan(NamedTuple):
    """A probe, with the source query and the edit behind each of its queries."""

    probe: Probe
    sources: list[Query]
    edits: list[Edit]

    def rows_by_source(self) -> list[int]:
        """The rows in an order that lets each source video be read once."""
        return sorted(range(len(self.sources)), key=lambda row: (self.sources[row].video, self.sources[row].id))


def clips_in(seconds: float, clip_seconds: float) -> int:
    """The clips that begin before this time."""
    return math.ceil(seconds / clip_seconds - SLACK)


def check_parameters(parameters: Parameters) -> None:
    if not parameters.kinds or not set(parameters.kinds) <= set(KINDS):
        raise InputError(f"The kinds of probe are {', '.join(KINDS)}, not {some(parameters.kinds) or 'none'}.")
    if not 0.001 <= parameters.clip_seconds < math.inf:
        raise InputError("--clip-seconds must be a number from 0.001 up.")
    if parameters.at_most < 1:
        raise InputError("--at-most must be 1 or more.")
    if not parameters.pad_seconds or not all(0 < seconds <= MOST_PAD_SECONDS for seconds in parameters.pad_seconds):
        raise InputError(f"--pad-seconds must be above 0 and at most {MOST_PAD_SECONDS}.")


def plan_probe(labels: Queries, parameters: Parameters) -> Plan:
    check_parameters(parameters)
    editor = _Editor(labels, parameters)
    everyone = list(labels.sorted())
    left_out = {query.id: reason for query in everyone if (reason := editor.obstacle(query))}
    usable = [query for query in everyone if query.id not in left_out]
    if not usable:
        raise InputError(f"{labels.source}: no query can be probed. {' '.join(describe_left_out(left_out))}")
    sample = sorted(usable, key=lambda query: _draw(parameters.seed, "sample", query.id))[: parameters.at_most]
    shown = [(query, trial, edit) for query in sample for trial, edit in editor.trials(query)]

    # Ids are shuffled, so that they tell nothing of the place. They begin at a number that differs from probe to
    # probe, so that predictions for one probe are never scored on another.
    identity = _draw(labels.digest, parameters)
    shown.sort(key=lambda each: _draw(identity, each[1]))
    first_id = FIRST_ID + identity % ID_RANGE
    rows = [editor.edited(query, edit, first_id + row) for row, (query, _, edit) in enumerate(shown)]
    queries = Queries(rows, labels.protocol, f"a probe of {labels.source}")
    trials = [trial for _, trial, _ in shown]
    manifest = Manifest(
        format_version=FORMAT_VERSION,
        source=" + ".join(Path(part).name for part in labels.source.split(" + ")),  # leaderboard entries publish it
        source_digest=labels.digest,
        digest=digest_of(queries, trials),
        parameters=parameters,
        source_queries=len(labels),
        sampled_queries=len(sample),
        left_out=left_out,
    )
    return Plan(Probe(manifest, queries, trials), [query for query, _, _ in shown], [edit for _, _, edit in shown])


def rebuild_probe(manifest_file: PathLike, labels: Queries) -> Probe:
    """The probe that a `probe.json` describes, from the labels that it was made of. No features are needed."""
    manifest = read_manifest(manifest_file)
    if labels.digest != manifest.source_digest:
        raise InputError(f"{manifest_file}: was made from {manifest.source}, whose labels are not {labels.source}.")
    probe = plan_probe(labels, manifest.parameters).probe
    if probe.manifest.digest != manifest.digest:
        raise InputError(f"{manifest_file}: its parameters do not give its digest. Make the probe again.")
    return probe


def describe_left_out(left_out: dict[str, str]) -> list[str]:
    """One sentence for each reason, with the count and the first few ids."""
    by_reason = defaultdict(list)
    for name, reason in left_out.items():
        by_reason[reason].append(name)
    return [f"{len(ids):,} left out because {reason}: {some(ids)}." for reason, ids in by_reason.items()]


def _draw(*names: object) -> int:
    """A random number that depends on these values alone, and not on the order of a file or a library's version."""
    return int.from_bytes(hashlib.sha256(msgspec.json.encode(names)).digest()[:7])


class _Editor:
    """Turns seconds into whole clips, edits the timeline, and turns the result back into seconds."""

    def __init__(self, labels: Queries, parameters: Parameters) -> None:
        self.parameters, self.clip_seconds = parameters, parameters.clip_seconds
        self.durations = labels.video_durations
        footage = [self._footage(video) for video in sorted(self.durations) if video not in parameters.unusable_videos]
        self.footage = [piece for piece in footage if piece.clips > 0]

    def obstacle(self, query: Query) -> str | None:
        """Why this query cannot be probed, if it cannot."""
        if query.video in self.parameters.unusable_videos:
            return self.parameters.unusable_videos[query.video]
        if not query.windows:
            return "the query has no moment"
        if any(end - start <= 2 * SLACK * self.clip_seconds for start, end in self._windows(query)):
            return "a true window has no length within the video"
        room = self._video(query).clips - self._moment(query).clips
        least_room = max(len(PLACES) - 1, clips_in(LEAST_ROOM_SECONDS, self.clip_seconds))
        if "move" in self.parameters.kinds and room < least_room:
            return "the moment leaves too little room to move"
        return None

    def trials(self, query: Query) -> Iterator[tuple[Trial, Edit]]:
        video, source = self._video(query), (as_json_id(query.id), query.video)
        if "move" in self.parameters.kinds:
            moment = self._moment(query)
            for place in PLACES:
                yield Trial(*source, "move", place=place), edits.move(video, moment, place)
        if "pad" in self.parameters.kinds:
            for clips in sorted({clips_in(seconds, self.clip_seconds) for seconds in self.parameters.pad_seconds}):
                trial = Trial(*source, "pad", pad_seconds=self._seconds(clips))
                yield trial, edits.pad(video, self._other_footage(query), clips)
        if "swap" in self.parameters.kinds:
            yield Trial(*source, "swap"), edits.swap(video, self._other_footage(query))

    def edited(self, query: Query, edit: Edit, number: int) -> Query:
        shift = edit.shift * self.clip_seconds
        windows = tuple(
            (max(0.0, round(start + shift, 6)), round(end + shift, 6)) for start, end in self._windows(query)
        )
        return Query(str(number), query.text, f"probe{number}", self._seconds(edit.clips), windows, query.type)

    def _seconds(self, clips: int) -> float:
        return round(clips * self.clip_seconds, 6)

    def _windows(self, query: Query) -> list[Span]:
        """The part of a label that lies outside its video has no content to move with."""
        return [(max(start, 0.0), min(end, query.duration)) for start, end in query.windows]

    def _moment(self, query: Query) -> Piece:
        """The clips from the first true window to the last. They move as one."""
        starts, ends = zip(*self._windows(query), strict=True)
        first = math.floor(min(starts) / self.clip_seconds + SLACK)
        return Piece(query.video, first, clips_in(max(ends), self.clip_seconds))

    def _video(self, query: Query) -> Piece:
        """The query's video in whole clips. A last clip that is only partly there counts as whole."""
        clips = self.parameters.short_videos.get(query.video) or clips_in(query.duration, self.clip_seconds)
        return Piece(query.video, 0, max(clips, self._moment(query).stop))

    def _footage(self, video: str) -> Piece:
        whole_clips = math.floor(self.durations[video] / self.clip_seconds + SLACK)
        return Piece(video, 0, min(whole_clips, self.parameters.short_videos.get(video, whole_clips)))

    def _other_footage(self, query: Query) -> Piece:
        drawn = _draw(self.parameters.seed, "footage", query.id)
        for attempt in range(len(self.footage)):
            piece = self.footage[(drawn + attempt) % len(self.footage)]
            if piece.video != query.video:
                return piece
        raise InputError("The pad and swap probes take footage from another video, and these labels have only one.")
