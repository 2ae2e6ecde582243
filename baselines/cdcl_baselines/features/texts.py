"""Extract features from queries, subtitles and clip captions."""

import logging
import math
import random
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import TypedDict, Unpack

import numpy as np

from cdcl_baselines.features.store import Origin, Store
from cdcl_baselines.features.timed_text import read_clip_captions, read_subtitles
from cdcl_baselines.features.writing import Item, stamp_of, write_store
from cdcl_bench.arrays import Floats
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.datasets.reading import Annotations, Paths, path_list, read_annotations
from cdcl_bench.errors import InputError, some
from cdcl_bench.files.content import PathLike

log = logging.getLogger(__name__)
DEFAULT_ENCODER = "FacebookAI/roberta-base"
CHUNK = 8192  # texts that are sorted by length together, and the most work that a kill can cost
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
    texts = {query.id: [query.text] for query in _with_text(annotations)}
    return _extract("queries", texts, output, encoding, lambda key, rows, width: Item(key, rows[0]))


def extract_sentences(annotations: Annotations, output: PathLike, **encoding: Unpack[Encoding]) -> Store:
    """For text-video models: one vector a caption, and for each video some paragraphs of its captions."""
    queries = _with_text(annotations)
    texts = {query.id: [query.text] for query in queries}
    for video, captions in captions_by_video(queries).items():
        if len(captions) > 1:
            rng = random.Random(video)
            texts[paragraph_key(video)] = sorted({paragraph(captions, rng) for _ in range(PARAGRAPHS)})
    return _extract("sentences", texts, output, encoding, lambda key, rows, width: Item(key, np.concatenate(rows)))


def extract_captions(
    paths: Paths, output: PathLike, *, clip_seconds: float = 2.0, **encoding: Unpack[Encoding]
) -> Store:
    """For each video: the sentence vector of each clip's caption."""
    texts = {video: captions for path in path_list(paths) for video, captions in read_clip_captions(path).items()}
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
    queries, subtitles = read_annotations(annotations), read_subtitles(path)
    queries.require("cut into clips", times=False, durations=True)
    if silent := [video for video in queries.videos if video not in subtitles]:
        if len(silent) == len(queries.videos):
            raise InputError(f"{path}: has subtitles for none of the videos of {queries.source}.")
        log.warning("%s has no subtitles for %d videos, which get zeros: %s.", path, len(silent), some(silent))
    lines = {video: [line for line in subtitles.get(video, []) if line.text.strip()] for video in queries.videos}

    def pooled(video: str, rows: list[Floats], width: int) -> Item:
        seconds = queries.video_durations[video]
        clips = np.full((math.ceil(seconds / clip_seconds), width), -np.inf, np.float32)
        for line, tokens in zip(lines[video], rows, strict=True):
            during = clips[max(0, int(line.start / clip_seconds)) : max(0, math.ceil(line.end / clip_seconds))]
            np.maximum(during, tokens[1:].max(axis=0, initial=-np.inf), out=during)
        return Item(video, np.where(np.isinf(clips), 0, clips), seconds)

    texts = {video: [line.text for line in spoken] for video, spoken in lines.items()}
    sources = {video: (spoken, queries.video_durations[video]) for video, spoken in lines.items()}
    return _extract("subtitles", texts, output, encoding, pooled, clip_seconds, dict(sources))


def captions_by_video(queries: Queries) -> dict[str, list[str]]:
    captions = defaultdict(list)
    for query in queries:
        if query.video:
            captions[query.video].append(query.text)
    return captions


def _with_text(annotations: Annotations) -> Queries:
    queries = read_annotations(annotations)
    if blank := [query.id for query in queries if not query.text.strip()]:
        raise InputError(f"{queries.source}: these queries have no text: {some(blank)}.")
    return queries


def _extract(
    kind: str,
    texts: dict[str, list[str]],
    output: PathLike,
    encoding: Encoding,
    combine: Callable[[str, list[Floats], int], Item],
    clip_seconds: float | None = None,
    sources: dict[str, object] | None = None,
) -> Store:
    from cdcl_baselines.features.pretrained import canonical
    from cdcl_baselines.features.text_encoder import TextEncoder

    if clip_seconds is not None and not clip_seconds > 0:
        raise InputError("--clip-seconds must be above 0.")

    name, layer = encoding.get("encoder", DEFAULT_ENCODER), encoding.get("layer", -1)
    tokens, limit = kind in ("queries", "subtitles"), PARAGRAPH_TOKENS if kind == "sentences" else None

    def produce(keys: list[str]) -> Iterator[Item]:
        encoder = TextEncoder(name, layer, encoding.get("device", "auto"), encoding.get("precision", "auto"))
        for chunk in _chunks(keys, texts):
            rows = iter(encoder.encode([text for key in chunk for text in texts[key]], tokens=tokens, limit=limit))
            yield from (combine(key, [next(rows) for _ in texts[key]], encoder.width) for key in chunk)

    stamps = {key: stamp_of(source) for key, source in (sources or texts).items()}
    return write_store(output, Origin(kind, canonical(name), layer, clip_seconds), stamps, produce)


def _chunks(keys: list[str], texts: dict[str, list[str]]) -> Iterator[list[str]]:
    chunk: list[str] = []
    size = 0
    for key in keys:
        chunk.append(key)
        size += len(texts[key])
        if size >= CHUNK or key == keys[-1]:
            yield chunk
            chunk, size = [], 0
