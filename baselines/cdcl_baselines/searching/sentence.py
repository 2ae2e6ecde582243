"""Answer typed sentences from a corpus whose index is built once and cached."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from cdcl_baselines.data.corpus import Corpus
from cdcl_baselines.data.moments import query_batch
from cdcl_baselines.models.protocol import MomentModel, TextVideoModel, Videos
from cdcl_baselines.runs.building import Run, query_signature
from cdcl_baselines.runs.loading import load_run, needs_no_training
from cdcl_baselines.searching.index import Index, Tables, encoded_blocks
from cdcl_baselines.searching.index_cache import MappedTables, cached_tables
from cdcl_baselines.searching.moments import MomentSearch
from cdcl_baselines.searching.text_video import encode_videos
from cdcl_bench.arrays import Floats
from cdcl_bench.errors import InputError
from cdcl_bench.features.packing import FeatureSource, open_features
from cdcl_bench.features.store import ROWS, Store
from cdcl_bench.files.content import PathLike
from cdcl_bench.tasks import VCMR

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = ["video_id", "start", "end", "score"]
NMS = 0.3  # so that the moments found are distinct
Row = tuple[str, float, float, float]


@dataclass(frozen=True)
class _Unmapped:
    """Reads a store without mapping it. Each array is needed once, and mapped pages would count as our memory."""

    store: Store

    def __getitem__(self, video: str) -> Floats:
        entry, width = self.store.entries[video], self.store.width
        values = np.fromfile(self.store.folder / ROWS, "<f4", entry.count * width, offset=4 * entry.first * width)
        return values.reshape(entry.count, width)


class Searcher:
    """A model, its text encoder and the index of every video that has features, kept open for many sentences."""

    def __init__(
        self,
        model: PathLike | Run = "similarity",
        *,
        video: FeatureSource | None = None,
        subtitles: FeatureSource | None = None,
        encoder: str | None = None,
        clip_seconds: float | None = None,
        settings: Mapping[str, Any] | None = None,
        device: str = "auto",
    ) -> None:
        settings = {**(settings or {}), **({} if clip_seconds is None else {"clip_seconds": clip_seconds})}
        if model == "similarity" and video and not subtitles:
            video = open_features(video)
            model = "pooled-similarity" if video.origin.max_frames else model  # such frames have no times
        self.run = load_run(model, video=video, subtitles=subtitles, settings=settings, device=device)
        self.encoder, self.device = encoder, device
        self.videos = list(self.run.features.videos.entries)
        if self.run.clip_seconds and needs_no_training(self.run.source) and "clip_seconds" not in settings:
            self.run.features.require_clip_length(dict.fromkeys(self.videos, 0.0))

    @torch.inference_mode()
    def __call__(self, text: str, count: int = 10) -> "pd.DataFrame":
        """The best moments for a sentence, or with a text-video model the best whole videos."""
        import pandas as pd

        if not isinstance(text, str) or not text.strip() or count < 1:
            raise InputError("Give one sentence to search for, and a count of 1 or more.")
        model = self.run.model
        if isinstance(model, TextVideoModel):
            return pd.DataFrame(self._whole_videos(model, text, count), columns=COLUMNS)
        assert isinstance(model, MomentModel)
        return pd.DataFrame(self._moments(model, text, count), columns=COLUMNS)

    def _encode(self, text: str) -> Floats:
        """(1 + tokens, width): the sentence's vector and then its tokens, made as the model's query features were."""
        from cdcl_baselines.features.texts import encode_like

        queries = query_signature(self.run.record.inputs)
        rows = encode_like(queries.origin, text, self.encoder, self.device)
        if rows.shape[1] != queries.width:
            name = self.encoder or queries.origin.encoder
            raise InputError(
                f"{name}: gives vectors of width {rows.shape[1]}, but the model takes width {queries.width}."
            )
        return rows

    def _moments(self, model: MomentModel, text: str, count: int) -> list[Row]:
        rows = self._encode(text)
        # The model must get the rows that its query features had: users' own files hold the tokens alone.
        kind = query_signature(self.run.record.inputs).origin.kind
        tokens = {"queries": rows, "sentences": rows[:1]}.get(kind, rows[1:])
        batch = query_batch([tokens], [rows[0]], model.settings)
        index, mapped = self._index
        found = MomentSearch(model, index, count, NMS).run([text], lambda _: batch, None, [VCMR.name])
        if index.coarse:  # the next sentence will read other videos in full
            mapped.release("retrieval", "localisation")
        ranking = found.tasks[VCMR.name]
        assert ranking.score is not None
        start, end, score = (column.tolist() for column in (*ranking.times, ranking.score))
        return list(zip([found.videos[i] for i in ranking.video], start, end, score, strict=True))

    @cached_property
    def _index(self) -> tuple[Index, MappedTables]:
        run, model = self.run, self.run.model
        assert isinstance(model, MomentModel)
        corpus = Corpus.of_stores(run.inputs, dict.fromkeys(self.videos, 0.0), model.settings)
        unmapped = replace(corpus, streams={name: _Unmapped(store) for name, store in run.inputs.items()})
        mapped = cached_tables(run, encoded_blocks(model, unmapped, run.device))
        return Index.of_tables(corpus, mapped.tables, run.device), mapped

    def _whole_videos(self, model: TextVideoModel, text: str, count: int) -> list[Row]:
        """Each runs from 0 to its duration, where that is known."""
        run = self.run
        given = run.reader(None).tokens([text]) if model.settings.clip else torch.from_numpy(self._encode(text)[:1])
        scores = model.similarities(model.encode_texts(given.to(run.device)), self._encoded_videos)[0].cpu().numpy()
        found = []
        for i in np.argsort(-scores, kind="stable")[:count]:
            seconds = run.inputs["video"].entries[self.videos[i]].seconds if run.inputs else 0.0
            found.append((self.videos[i], 0.0, seconds or np.nan, float(scores[i])))
        return found

    @cached_property
    def _encoded_videos(self) -> Videos:
        run, model = self.run, self.run.model
        assert isinstance(model, TextVideoModel)

        def blocks() -> Iterator[Tables]:
            yield encode_videos(model, run.reader(None), self.videos, run.device)._asdict()

        return Videos(**{name: rows.to(run.device) for name, rows in cached_tables(run, blocks()).tables.items()})


def search(text: str, model: PathLike | Run = "similarity", *, count: int = 10, **options: Any) -> "pd.DataFrame":
    """The best moments for one sentence. The other options are those of `Searcher`."""
    return Searcher(model, **options)(text, count)
