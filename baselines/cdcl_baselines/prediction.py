"""Write a submission with a trained model, with `similarity`, or with a blind baseline, which needs no torch."""

import logging
from collections.abc import Mapping
from typing import Any

from cdcl_bench.blind import BLIND, blind_predictions
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.datasets.reading import Annotations, optional_annotations, read_video_ids
from cdcl_bench.errors import InputError
from cdcl_bench.files.content import PathLike
from cdcl_bench.predictions.matrix import Similarities, check_listable
from cdcl_bench.predictions.reading import AnyPredictions, check_output, write_predictions
from cdcl_bench.splits.split import Split
from cdcl_bench.splits.store import DEFAULT_DIR, DEFAULT_NAME, load_split

log = logging.getLogger(__name__)


def predict(
    model: PathLike,
    output: PathLike | None = None,
    *,
    split: str | Split | None = None,
    subset: str = "test",
    annotations: Annotations = (),
    gallery: PathLike | None = None,
    queries: PathLike | None = None,
    video: PathLike | None = None,
    subtitles: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    depth: int | None = None,
    nms: float | None = None,
    scores: bool = True,
    device: str = "auto",
    splits_dir: PathLike = DEFAULT_DIR,
) -> AnyPredictions:
    """Answer a subset of a split, by default of the one trained on, or else the queries of `annotations`.

    The gallery is the videos of those queries. If they name none, it is every video that has features.
    """
    if output is not None:
        check_output(output)
    asked, settings = optional_annotations(annotations), settings or {}
    if model in BLIND:
        if asked and not split:
            return _written(_blind(str(model), asked, None, settings), output, scores)
        chosen = load_split(split or DEFAULT_NAME, splits_dir)
        return _written(_blind(str(model), asked or chosen.queries(subset), chosen, settings), output, scores)

    import torch

    from cdcl_baselines.devices import choose_device
    from cdcl_baselines.families import family_of, load
    from cdcl_baselines.text_video import family as text_video
    from cdcl_baselines.training import ranks

    where = choose_device(device)
    network, record, inputs = load(model, {"queries": queries, "video": video, "subtitles": subtitles}, settings, where)
    asked = asked or load_split(split or record.split or DEFAULT_NAME, splits_dir).queries(subset)
    family, videos = family_of(record.model), _gallery(asked, gallery, inputs)
    if family is text_video and (depth or not scores or (output and check_output(output) != ".npz")):
        check_listable(len(asked), len(videos), depth)  # before the work, not after it
    with ranks.joined(where), torch.inference_mode():
        answer = family.predictor(network, asked, videos, inputs, where)
        return _written(answer(depth, nms), output if ranks.rank() == 0 else None, scores)


def _blind(name: str, asked: Queries, split: Split | None, settings: Mapping[str, Any]) -> AnyPredictions:
    if not all(key in ("seed", "draws") and str(value).isdecimal() for key, value in settings.items()):
        raise InputError(f"{name} takes the settings seed and draws only, as whole numbers.")
    train = split.queries("train") if split and split.size("train") and name != "whole-video" else None
    return blind_predictions(name, asked, train, **{key: int(value) for key, value in settings.items()})


def _gallery(asked: Queries, listed: PathLike | None, inputs: dict[str, Any]) -> dict[str, float]:
    """Videos and their durations, which are 0 where the features must give them."""
    known = asked.video_durations
    if listed is not None:
        return {name: known.get(name, 0.0) for name in read_video_ids(listed)}
    if "" not in known:
        return known
    lead = inputs.get("video") or inputs["subtitles"]
    log.warning(
        "%s names no videos, so all those of %s are searched. Narrow them with --gallery.", asked.source, lead.name
    )
    return dict.fromkeys(lead.entries, 0.0)


def _written(submission: AnyPredictions, output: PathLike | None, scores: bool) -> AnyPredictions:
    if not scores:
        submission = (submission.ranked() if isinstance(submission, Similarities) else submission).without_scores()
    if output is not None:
        write_predictions(submission, output)
        log.info("Wrote %s", output)
    return submission
