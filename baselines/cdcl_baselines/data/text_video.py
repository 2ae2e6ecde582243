"""The batches of a text-video model, from cached features or from captions and video files."""

import random
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from cdcl_baselines.features.frames import Shape, evenly, read_frames
from cdcl_baselines.features.texts import PARAGRAPH_TOKENS, captions_by_video, paragraph, paragraph_key
from cdcl_baselines.features.videos import VideoFolder
from cdcl_baselines.models.batches import FrameBatch, TextVideoBatch
from cdcl_baselines.models.packing import Packing
from cdcl_baselines.models.settings import TextVideoSettings
from cdcl_bench.arrays import Ints
from cdcl_bench.datasets.queries import Queries, Query
from cdcl_bench.errors import InputError
from cdcl_bench.features.parallel import in_parallel
from cdcl_bench.features.store import Store

TOKEN_MULTIPLE = 16  # so that attention meets few shapes


class Reader:
    """Reads frames and texts in the form that the model's towers take. `store` holds query features, if it has any."""

    def __init__(self, video: Store | VideoFolder, store: Store | None, settings: TextVideoSettings) -> None:
        self.video, self.store, self.most_frames = video, store, settings.frames
        self.shape, self.tokenizer = Shape(), None
        self.tokenizing = threading.Lock()  # a tokenizer serves one thread at a time
        if settings.clip:
            from cdcl_baselines.features.image_encoder import Preprocessing
            from cdcl_baselines.features.pretrained import load_tokenizer

            self.shape, self.tokenizer = Preprocessing.of(settings.clip).shape, load_tokenizer(settings.clip)

    def frames(self, videos: Sequence[str]) -> FrameBatch:
        source, most = self.video, self.most_frames
        if isinstance(source, Store):
            arrays: list[Any] = [source[video][evenly(len(source[video]), most)] for video in videos]
        else:
            arrays = list(
                in_parallel(lambda video: read_frames(source.entries[video], self.shape, most=most)[0], videos)
            )
        packing = Packing.of(np.array([len(array) for array in arrays]), multiple=most, padded_length=most)
        filling = np.zeros((len(packing.sequence) - sum(map(len, arrays)), *arrays[0].shape[1:]), arrays[0].dtype)
        return FrameBatch(torch.from_numpy(np.concatenate([*arrays, filling])), packing)

    def texts(self, queries: Sequence[Query]) -> Tensor:
        if self.store is None:
            return self.tokens([query.text for query in queries])
        return torch.from_numpy(np.stack([self.store.sentence(query.id) for query in queries]))

    def tokens(self, texts: list[str]) -> Tensor:
        assert self.tokenizer is not None
        with self.tokenizing:
            encoded = self.tokenizer(
                texts, padding=True, pad_to_multiple_of=TOKEN_MULTIPLE, truncation=True, max_length=PARAGRAPH_TOKENS
            )
        return torch.tensor(encoded["input_ids"])


class TextVideoExamples:
    """Every pair of a video and a caption. A paragraph is drawn from the training captions of its video."""

    def __init__(self, queries: Queries, reader: Reader, settings: TextVideoSettings) -> None:
        queries.require("train on", times=False)
        reader.video.require(queries.videos, "videos")
        self.queries, self.video, self.reader = list(queries), queries.video, reader
        self.captions: dict[str, list[str]] = {}
        if settings.reads_paragraphs:
            self.captions = {video: own for video, own in captions_by_video(queries).items() if len(own) > 1}
        store = reader.store
        if store is not None and any(paragraph_key(video) not in store.entries for video in self.captions):
            raise InputError(
                f"{store.name}: has no paragraphs. Use cdcl-bench extract sentences, or --set paragraphs=false."
            )

    def __len__(self) -> int:
        return len(self.queries)

    def batch(self, rows: Ints, own: slice, rng: np.random.Generator, epoch: int) -> TextVideoBatch:
        """`rows` is the batch of all ranks, and `own` is this rank's part. All ranks draw the same random numbers."""
        queries = [self.queries[row] for row in rows[own]]
        seeds = rng.integers(1 << 62, size=len(rows))[own].tolist()
        return TextVideoBatch(
            sentences=self.reader.texts(queries),
            paragraphs=self._paragraphs(queries, [random.Random(seed) for seed in seeds]) if self.captions else None,
            videos=self.reader.frames([query.video for query in queries]),
            same_video=torch.from_numpy(self.video[rows, None] == self.video[rows]),
        )

    def _paragraphs(self, queries: list[Query], draws: list[random.Random]) -> Tensor:
        store, pairs = self.reader.store, zip(queries, draws, strict=True)
        if store is None:
            return self.reader.tokens([paragraph(self.captions.get(q.video, [q.text]), draw) for q, draw in pairs])
        vectors = [
            draw.choice(list(store[paragraph_key(q.video)])) if q.video in self.captions else store.sentence(q.id)
            for q, draw in pairs
        ]
        return torch.from_numpy(np.stack(vectors))
