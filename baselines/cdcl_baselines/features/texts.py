"""Extract features from queries, subtitles and clip captions."""

import logging
import math
import random
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, TypedDict, Unpack

import numpy as np

from cdcl_baselines.features.timed_text import read_clip_captions, read_subtitles
from cdcl_bench.arrays import Floats
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.datasets.reading import Annotations, Paths, path_list, read_annotations
from cdcl_bench.errors import InputError, some
from cdcl_bench.features.keys import ById, stamp_of
from cdcl_bench.features.origin import TEXT_KINDS, Origin
from cdcl_bench.features.store import Item, Store
from cdcl_bench.features.writing import FILLER
from cdcl_bench.files.content import PathLike

if TYPE_CHECKING:
    from cdcl_baselines.features.text_encoders import TextEncoder

log = logging.getLogger(__name__)
DEFAULT_ENCODER = "FacebookAI/roberta-base"
# Texts that are sorted by length together. That is also the step of the progress, and the most that a kill can cost.
CHUNK = {"cpu": 1024, "cuda": 8192}
PARAGRAPHS, PARAGRAPH_TOKENS = 8, 32


class Encoding(TypedDict, total=False):
    """The options that every kind of text takes."""

    encoder: str
    layer: int
    device: str
    precision: str


def paragraph_key(video: str) -> str:
    return f"paragraphs/{video}"


def paragraph(captions: list[str], rng: random.Random) -> str:
    """A video's captions, shuffled and joined. The encoder keeps the first tokens."""
    return " ".join(rng.sample(captions, min(len(captions), PARAGRAPH_TOKENS // 2)))


def extract_queries(annotations: Annotations, output: PathLike, **encoding: Unpack[Encoding]) -> Store:
    """For each query id: the sentence's vector, then one for each token. Both families of models read these."""
    queries = _with_text(annotations)
    texts = {key: [text] for key, text in zip(queries.ids, queries.texts, strict=True)}
    return _extract("queries", texts, output, encoding, lambda key, rows, width: Item(key, rows[0]))


def extract_sentences(annotations: Annotations, output: PathLike, **encoding: Unpack[Encoding]) -> Store:
    """For text-video models: one vector a caption, and for each video some paragraphs of its captions."""
    queries = _with_text(annotations)
    texts = {key: [text] for key, text in zip(queries.ids, queries.texts, strict=True)}
    for video, captions in captions_by_video(queries).items():
        if len(captions) > 1:
            rng = random.Random(video)
            texts[paragraph_key(video)] = sorted({paragraph(captions, rng) for _ in range(PARAGRAPHS)})
    return _extract("sentences", texts, output, encoding, lambda key, rows, width: Item(key, np.concatenate(rows)))


def extract_captions(
    paths: Paths, output: PathLike, *, clip_seconds: float = 2.0, **encoding: Unpack[Encoding]
) -> Store:
    """For each video: the sentence vector of each clip's caption."""
    texts: dict[str, list[str]] = {}
    for path in path_list(paths):
        for video, captions in read_clip_captions(path).items():
            if texts.setdefault(video, captions) != captions:
                raise InputError(f"{path}: has other captions for {video} than an earlier path. Keep one.")
    return _extract(
        "captions", texts, output, encoding, lambda key, rows, width: Item(key, np.concatenate(rows)), clip_seconds
    )


def extract_subtitles(
    path: PathLike,
    annotations: Annotations,
    output: PathLike,
    *,
    clip_seconds: float = 1.5,
    **encoding: Unpack[Encoding],
) -> Store:
    """For each annotated video and clip: the maximum over the tokens of the subtitles in it, or zeros."""
    queries, subtitles = read_annotations(annotations), ById(read_subtitles(path))
    queries.require("cut into clips", times=False, durations=True)
    if silent := [video for video in queries.videos if video not in subtitles]:
        if len(silent) == len(queries.videos):
            raise InputError(f"{path}: has subtitles for none of the videos of {queries.source}.")
        log.warning(
            "%s has no subtitles for %d videos, which get zeros if they are new: %s.", path, len(silent), some(silent)
        )
    lines = {video: [line for line in subtitles.get(video, []) if line.text.strip()] for video in queries.videos}

    def pooled(video: str, rows: list[Floats], width: int) -> Item:
        seconds = queries.video_durations[video]
        clips = np.full((math.ceil(seconds / clip_seconds), width), -np.inf, np.float32)
        for line, tokens in zip(lines[video], rows, strict=True):
            during = clips[max(0, int(line.start / clip_seconds)) : max(0, math.ceil(line.end / clip_seconds))]
            np.maximum(during, tokens[1:].max(axis=0, initial=-np.inf), out=during)
        return Item(video, np.where(np.isinf(clips), 0, clips), seconds)

    texts = {video: [line.text for line in spoken] for video, spoken in lines.items()}
    durations = queries.video_durations
    stamps = {video: stamp_of((spoken, durations[video])) if spoken else FILLER for video, spoken in lines.items()}
    return _extract("subtitles", texts, output, encoding, pooled, clip_seconds, stamps)


def encode_like(origin: Origin, text: str, encoder: str | None = None, device: str = "auto") -> Floats:
    """A text's sentence vector and then its tokens, as a store of this origin has them, or else by `encoder`."""
    from cdcl_baselines.features.pretrained import canonical, weights_digest

    name = encoder or origin.encoder
    if not name:
        raise InputError("These features do not say which encoder made them. Name that one with --encoder.")
    given = Origin(encoder=canonical(name), weights=weights_digest(name))
    # Clip features may have a text encoder other than their own, as CLIP's frames have in multilingual CLIP.
    if not given.same_encoder(origin) and (not encoder or origin.kind in TEXT_KINDS):
        raise InputError(f"{name}: is not the encoder that made the features, which was {origin.encoder} at that time.")
    (rows,) = _kept_encoder(given, origin, device).encode([text], tokens=True)
    return rows


@lru_cache(maxsize=1)
def _kept_encoder(given: Origin, origin: Origin, device: str) -> "TextEncoder":
    """Loading takes seconds, and the next sentence is usually for the same features."""
    from cdcl_baselines.features.text_encoders import load_text_encoder, pipeline_of

    pipeline = origin.pipeline if given.same_encoder(origin) else pipeline_of(given.encoder, origin.layer)
    return load_text_encoder(given.encoder, origin.layer, pipeline, device, "float32")


def captions_by_video(queries: Queries) -> dict[str, list[str]]:
    captions = defaultdict(list)
    for video, text in zip(queries.video_ids, queries.texts, strict=True):
        if video:
            captions[video].append(text)
    return captions


def _with_text(annotations: Annotations) -> Queries:
    queries = read_annotations(annotations)
    if blank := [key for key, text in zip(queries.ids, queries.texts, strict=True) if not text.strip()]:
        raise InputError(f"{queries.source}: these queries have no text: {some(blank)}.")
    return queries


def _extract(
    kind: str,
    texts: dict[str, list[str]],
    output: PathLike,
    encoding: Encoding,
    combine: Callable[[str, list[Floats], int], Item],
    clip_seconds: float | None = None,
    stamps: dict[str, str] | None = None,
) -> Store:
    """Encode each key's texts, and `combine` their rows. Pass `stamps` if a key is made from more than these."""
    from cdcl_baselines.devices import choose_device
    from cdcl_baselines.features.extraction import extract, origin_of
    from cdcl_baselines.features.text_encoders import load_text_encoder, pipeline_of

    if clip_seconds is not None and not clip_seconds > 0:
        raise InputError("--clip-seconds must be above 0.")
    name, layer = encoding.get("encoder", DEFAULT_ENCODER), encoding.get("layer", -1)
    device, precision = encoding.get("device", "auto"), encoding.get("precision", "auto")
    pipeline = pipeline_of(name, layer)
    origin = origin_of(kind, name, device, precision, layer=layer, pipeline=pipeline, clip_seconds=clip_seconds)
    tokens = kind in ("queries", "subtitles")
    limit = PARAGRAPH_TOKENS if kind == "sentences" else None

    def produce(keys: list[str]) -> Iterator[Item]:
        encoder = load_text_encoder(name, layer, pipeline, device, precision)
        for chunk in _chunks(keys, texts, CHUNK[choose_device(device).type]):
            rows = iter(encoder.encode([text for key in chunk for text in texts[key]], tokens=tokens, limit=limit))
            yield from (combine(key, [next(rows) for _ in texts[key]], encoder.width) for key in chunk)

    stamps = stamps or {key: stamp_of(own) for key, own in texts.items()}
    return extract(output, origin, stamps, produce)


def _chunks(keys: list[str], texts: dict[str, list[str]], least: int) -> Iterator[list[str]]:
    chunk: list[str] = []
    size = 0
    for key in keys:
        chunk.append(key)
        size += len(texts[key])
        if size >= least or key == keys[-1]:
            yield chunk
            chunk, size = [], 0
