"""Score whole videos against texts."""

from collections.abc import Sequence

import numpy as np
import torch

from cdcl_baselines import ranks
from cdcl_baselines.data.text_video import Reader
from cdcl_baselines.devices import moved
from cdcl_baselines.models.protocol import TextVideoModel, Videos
from cdcl_bench.arrays import Floats
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.predictions.matrix import Similarities
from cdcl_bench.progress import progress

BATCH, BATCH_OF_FILES = 256, 16


def encode_videos(model: TextVideoModel, reader: Reader, videos: Sequence[str], device: torch.device) -> Videos:
    parts, step = [], BATCH_OF_FILES if model.settings.clip else BATCH
    with progress("Encoding videos", len(videos)) as advance:
        for first in range(0, len(videos), step):
            parts.append(model.encode_videos(moved(reader.frames(videos[first : first + step]), device)))
            advance(len(parts[-1].mask))
    return Videos(*map(torch.cat, zip(*parts, strict=True)))


def similarities(
    model: TextVideoModel, reader: Reader, queries: Queries, videos: list[str], device: torch.device
) -> Similarities:
    """Each rank scores a part of the videos."""
    columns: Floats = np.empty((len(queries), 0), np.float32)
    if own := videos[ranks.own_part(len(videos))]:
        rows = list(queries)
        batches = (reader.texts(rows[first : first + BATCH]) for first in range(0, len(rows), BATCH))
        texts = torch.cat([model.encode_texts(batch.to(device)) for batch in batches])
        columns = model.similarities(texts, encode_videos(model, reader, own, device)).cpu().numpy()
    return Similarities(np.hstack(ranks.from_all(columns)), queries.ids, videos)
