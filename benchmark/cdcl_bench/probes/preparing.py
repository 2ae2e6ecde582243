"""From a user's arguments to a planned probe and its opened inputs."""

import logging
from collections.abc import Sequence
from typing import NamedTuple, TypedDict, Unpack, cast

from msgspec.structs import replace

from cdcl_bench.datasets.queries import Queries
from cdcl_bench.datasets.reading import Annotations, optional_annotations
from cdcl_bench.errors import InputError
from cdcl_bench.features.feature_files import FeatureFiles
from cdcl_bench.files.content import PathLike
from cdcl_bench.probes.planning import Plan, check_parameters, describe_left_out, plan_probe
from cdcl_bench.probes.probe import AT_MOST, LEAST_VIDEOS, PAD_SECONDS, Kind, Parameters
from cdcl_bench.probes.streams import (
    Source,
    Stream,
    clip_length,
    open_arrays,
    open_streams,
    survey,
    with_durations_of_files,
)
from cdcl_bench.splits.split import Split
from cdcl_bench.splits.store import DEFAULT_DIR, DEFAULT_NAME, load_split

log = logging.getLogger(__name__)


class ProbeOptions(TypedDict, total=False):
    """What a probe is made from, and how. These are the options of `probe make`."""

    split: str | Split | None
    subset: str | None
    annotations: Annotations
    splits_dir: PathLike
    video: Source | Sequence[Source]
    subtitles: Source | None
    queries: Source | None
    clip_seconds: float | None
    kinds: Sequence[str]
    pad_seconds: Sequence[float]
    at_most: int
    seed: int


class Prepared(NamedTuple):
    plan: Plan
    streams: list[Stream]
    query_features: FeatureFiles | None

    @property
    def inputs(self) -> list[Stream | FeatureFiles]:
        return [*self.streams, self.query_features] if self.query_features else [*self.streams]


def prepare(**options: Unpack[ProbeOptions]) -> Prepared:
    if unknown := options.keys() - ProbeOptions.__annotations__.keys():
        raise TypeError(f"A probe has no option {', '.join(sorted(unknown))}.")
    kinds = options.get("kinds") or ["move"]
    chosen = Parameters(
        kinds=cast(tuple[Kind, ...], (kinds,) if isinstance(kinds, str) else tuple(sorted(set(kinds)))),
        at_most=options.get("at_most", AT_MOST),
        seed=options.get("seed", 0),
        pad_seconds=tuple(sorted(map(float, options.get("pad_seconds") or PAD_SECONDS))),
    )
    labels = source_labels(**options)
    streams = open_streams(options.get("video") or [], options.get("subtitles"), labels)
    chosen = replace(
        chosen, clip_seconds=float(clip_length(streams, labels.video_durations, options.get("clip_seconds")))
    )
    check_parameters(chosen)
    short_videos, unusable_videos = survey(streams, labels.video_durations, chosen.clip_seconds)
    plan = plan_probe(labels, replace(chosen, short_videos=short_videos, unusable_videos=unusable_videos))
    manifest = plan.probe.manifest
    log.info("Probing %s of %s queries.", f"{manifest.sampled_queries:,}", f"{manifest.source_queries:,}")
    for sentence in describe_left_out(manifest.left_out):
        log.warning("%s", sentence)
    if (videos := len({source.video for source in plan.sources})) < LEAST_VIDEOS and "move" in chosen.kinds:
        log.warning("The probe has %d videos. It can show a lean, but clearing a model takes %d.", videos, LEAST_VIDEOS)
    query_features = None
    if (given := options.get("queries")) is not None:
        sample = labels.take(sorted({labels.row_of[name] for name in plan.probe.source_ids}))
        query_features = open_arrays(given).for_queries(sample)
    return Prepared(plan, streams, query_features)


def source_labels(**options: Unpack[ProbeOptions]) -> Queries:
    """The annotations, or else a subset of a split: by default `test`."""
    labels = optional_annotations(options.get("annotations", ()))
    split, subset = options.get("split"), options.get("subset")
    if labels is None or split is not None:
        chosen = load_split(split or DEFAULT_NAME, options.get("splits_dir", DEFAULT_DIR))
        labels = chosen.queries(subset or "test", labels)
    elif subset:
        raise InputError("--subset needs a split. Pass --split too, or probe the annotations alone.")
    labels = with_durations_of_files(labels, options.get("video") or [])
    labels.with_moments().require("probe", times=True, durations=True)
    return labels
