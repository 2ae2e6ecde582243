"""Build a model as it is before its first step, with its training examples."""

import torch
from torch import Tensor

from cdcl_baselines.data.clips import moment_lengths, reachable_recall
from cdcl_baselines.data.moments import MomentExamples
from cdcl_baselines.data.text_video import Reader, TextVideoExamples
from cdcl_baselines.features.frames import evenly
from cdcl_baselines.models.clip4clip import CLIP4Clip
from cdcl_baselines.models.cvse import CVSE, CVSESettings
from cdcl_baselines.models.protocol import Model, MomentModel
from cdcl_baselines.models.registry import Architecture
from cdcl_baselines.models.settings import MomentSettings, TextVideoSettings, settings_from
from cdcl_baselines.models.towers import ClipTowers, load_clip
from cdcl_baselines.runs.building import Features, build_model
from cdcl_baselines.runs.records import Record
from cdcl_baselines.searching.text_video import BATCH_OF_FILES
from cdcl_baselines.training.batches import Examples
from cdcl_baselines.training.dictionary import Dictionary, make_dictionary
from cdcl_bench.datasets.queries import Queries

DICTIONARY_VIDEOS = 4000  # at most so many training videos give frames to the k-means


def prepare(
    record: Record, subsets: dict[str, Queries], features: Features, device: torch.device
) -> tuple[Model, Examples]:
    """`record` gains what is learned of the data on the way."""
    settings = settings_from(Architecture.named(record.model).kind.Settings, record.settings)
    torch.manual_seed(settings.seed)
    train = subsets["train"]
    if isinstance(settings, TextVideoSettings):
        store = None if features.video_files else features.of_queries(record, train)
        return _text_video_model(record, train, Reader(features.videos, store, settings), settings, device)

    assert isinstance(settings, MomentSettings)
    train = train.with_moments()
    examples = MomentExamples(train, features.of_queries(record, train), features.streams, settings)
    record.moment_lengths = moment_lengths(train, settings)
    labelled = {name: queries.with_moments() for name, queries in subsets.items()}
    record.facts["reachable_recall"] = {
        name: reachable_recall(queries, settings) for name, queries in labelled.items() if queries.timed
    }
    model = build_model(record)
    assert isinstance(model, MomentModel)
    with torch.no_grad():
        model.prepare(examples.in_order())
    return model, examples


def _text_video_model(
    record: Record, train: Queries, reader: Reader, settings: TextVideoSettings, device: torch.device
) -> tuple[Model, Examples]:
    examples, dictionary = TextVideoExamples(train, reader, settings), None
    if isinstance(settings, CVSESettings) and settings.intervention:
        dictionary = _dictionary(settings, reader, train.videos, device)
        record.facts["dictionary"] = {"shape": list(dictionary.vectors.shape), "origin": dictionary.origin}
    model = build_model(record)
    if dictionary and isinstance(model, CVSE) and model.intervention:
        model.intervention.dictionary.copy_(dictionary.vectors)
        model.intervention.prior.copy_(dictionary.prior)
    if isinstance(model, CLIP4Clip):
        record.facts["temporal_from_clip"] = _start_from_clip(model, record)
    return model, examples


def _start_from_clip(model: CLIP4Clip, record: Record) -> bool:
    """Whether the temporal transformer could start from the text tower of the CLIP behind the inputs."""
    clip, frames = None, record.inputs["video"].origin
    if isinstance(model.towers, ClipTowers):
        clip = model.towers.clip
        model.log_scale.data.copy_(clip.logit_scale)
    elif model.temporal and frames.kind == "videos" and frames.same_encoder(record.inputs["queries"].origin):
        clip = load_clip(frames.encoder) if frames.encoder else None
    return bool(clip and model.temporal and model.temporal.start_from(clip.text_model))


def _dictionary(settings: CVSESettings, reader: Reader, videos: list[str], device: torch.device) -> Dictionary:
    towers = ClipTowers(settings.clip).to(device).eval() if settings.clip else None

    @torch.no_grad()
    def training_frames() -> Tensor:
        chosen, parts = [videos[i] for i in evenly(len(videos), DICTIONARY_VIDEOS)], []
        for first in range(0, len(chosen), BATCH_OF_FILES):
            batch = reader.frames(chosen[first : first + BATCH_OF_FILES])
            frames = batch.frames[: int(batch.packing.mask.sum())]
            parts.append(towers.frames(frames.to(device)).cpu() if towers else frames)
        return torch.cat(parts)

    return make_dictionary(settings, towers.width if towers else reader.video.width, training_frames)
