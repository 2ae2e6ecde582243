"""Turn cached features, or captions and video files, into a text-video model's inputs."""

import random
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from cdcl_baselines.features.frames import Shape, evenly, read_frames
from cdcl_baselines.features.store import Store
from cdcl_baselines.features.texts import PARAGRAPH_TOKENS, captions_by_video, paragraph, paragraph_key
from cdcl_baselines.features.videos import VideoFolder, in_parallel
from cdcl_baselines.layout import Layout
from cdcl_baselines.text_video.model import Batch, FrameInput
from cdcl_baselines.text_video.settings import TextVideoSettings
from cdcl_bench.arrays import Ints
from cdcl_bench.datasets.queries import Queries, Query
from cdcl_bench.errors import InputError

Inputs = dict[str, Store | VideoFolder]


class Reader:
    def __init__(self, inputs: Inputs, settings: TextVideoSettings) -> None:
        self.video, self.store, self.most = inputs["video"], inputs.get("queries"), settings.frames
        self.shape, self.tokenizer = Shape(), None
        if settings.clip:
            from cdcl_baselines.features.image_encoder import Preprocessing
            from cdcl_baselines.features.pretrained import load_tokenizer

            self.shape, self.tokenizer = Preprocessing.of(settings.clip).shape, load_tokenizer(settings.clip)

    def require(self, queries: Queries, videos: Sequence[str]) -> None:
        self.video.require(videos, "videos")
        if self.store:
            self.store.require(queries.ids, "queries")

    def frames(self, videos: Sequence[str]) -> FrameInput:
        source = self.video
        if isinstance(source, Store):
            arrays: list[Any] = [source[video][evenly(len(source[video]), self.most)] for video in videos]
        else:
            arrays = list(in_parallel(lambda v: read_frames(source.entries[v], self.shape, most=self.most)[0], videos))
        return FrameInput(torch.from_numpy(np.concatenate(arrays)), Layout.of(np.array(list(map(len, arrays))), 1))

    def texts(self, queries: Sequence[Query]) -> Tensor:
        if isinstance(self.store, Store):
            return torch.from_numpy(np.stack([self.store.sentence(query.id) for query in queries]))
        return self.tokens([query.text for query in queries])

    def tokens(self, texts: list[str]) -> Tensor:
        assert self.tokenizer is not None
        encoded = self.tokenizer(texts, padding=True, truncation=True, max_length=PARAGRAPH_TOKENS)
        return torch.tensor(encoded["input_ids"])


class Examples:
    """Every (video, caption) pair. A paragraph is drawn from the training captions of its video."""

    def __init__(self, queries: Queries, reader: Reader, settings: TextVideoSettings) -> None:
        queries.require("train on", times=False)
        reader.require(queries, queries.videos)
        self.rows, self.video, self.reader = queries.rows, queries.video, reader
        wanted = settings.cvse and settings.paragraphs
        self.captions = {video: own for video, own in captions_by_video(queries).items() if wanted and len(own) > 1}
        if isinstance(store := reader.store, Store) and any(
            paragraph_key(v) not in store.entries for v in self.captions
        ):
            raise InputError(
                f"{store.name}: has no paragraphs. Use cdcl-bench extract sentences, or --set paragraphs=false."
            )

    def __len__(self) -> int:
        return len(self.rows)

    def batch(self, rows: Ints, own: slice, rng: np.random.Generator, epoch: int) -> Batch:
        """`rows` is the batch of all ranks, and `own` is this rank's part of it."""
        queries, seeds = [self.rows[row] for row in rows[own]], rng.integers(1 << 62, size=len(rows))[own].tolist()
        return Batch(
            self.reader.texts(queries),
            self._paragraphs(queries, [random.Random(seed) for seed in seeds]) if self.captions else None,
            self.reader.frames([query.video for query in queries]),
            torch.from_numpy(self.video[rows, None] == self.video[rows]),
        )

    def _paragraphs(self, queries: list[Query], draws: list[random.Random]) -> Tensor:
        store, pairs = self.reader.store, zip(queries, draws, strict=True)
        if not isinstance(store, Store):
            return self.reader.tokens([paragraph(self.captions.get(q.video, [q.text]), draw) for q, draw in pairs])
        vectors = [
            draw.choice(list(store[paragraph_key(q.video)])) if q.video in self.captions else store.sentence(q.id)
            for q, draw in pairs
        ]
        return torch.from_numpy(np.stack(vectors))
