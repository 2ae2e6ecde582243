"""Answer a set of queries with a run. Prediction and validation both come through here."""

import logging
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import torch

from cdcl_baselines.data.clips import clips_in_use
from cdcl_baselines.data.corpus import Arrays, Corpus
from cdcl_baselines.data.moments import stored_queries
from cdcl_baselines.models.protocol import MomentModel, TextVideoModel
from cdcl_baselines.runs.building import Run
from cdcl_baselines.searching.index import Index
from cdcl_baselines.searching.moments import MOMENT_TASKS, MomentSearch
from cdcl_baselines.searching.text_video import similarities
from cdcl_bench.arrays import Floats
from cdcl_bench.datasets.queries import Queries, Query
from cdcl_bench.errors import InputError
from cdcl_bench.predictions.ranking import DEPTH, Predictions, Ranking, concatenated
from cdcl_bench.predictions.reading import AnyPredictions
from cdcl_bench.predictions.shortening import shortened
from cdcl_bench.tasks import VMR

log = logging.getLogger(__name__)
VIDEOS_AT_ONCE = 256  # whose clips `locate` holds in memory


def predictor(
    run: Run,
    queries: Queries,
    gallery: Mapping[str, float],
    depth: int | None = None,
    nms: float | None = None,
    tasks: Sequence[str] = MOMENT_TASKS,
) -> Callable[[], AnyPredictions]:
    """Check the inputs now, and return the function that predicts with the model's weights of that moment.

    `gallery` has the duration of each video to search. Of the labels, only VMR reads the query's video.
    """
    model = run.model
    if isinstance(model, TextVideoModel):
        if nms is not None:
            raise InputError("--nms is for moments; this model ranks whole videos.")
        reader = run.reader(queries)
        reader.video.require(gallery, "videos")

        def score_pairs() -> AnyPredictions:
            scores = similarities(model, reader, queries, list(gallery), run.device)
            return scores if depth is None else shortened(scores, depth, queries if "" not in queries.videos else None)

        return score_pairs

    assert isinstance(model, MomentModel)
    store, corpus = run.query_features(queries), Corpus.of_stores(run.inputs, gallery, model.settings)
    true_videos = corpus.places(queries) if all(video in gallery for video in queries.videos) else None
    if true_videos is None:
        log.warning(
            "VMR is left out: it needs each query's video, which %s does not give in the gallery.", queries.source
        )

    def find_moments() -> AnyPredictions:
        search = MomentSearch(model, Index.build(model, corpus, run.device), depth or DEPTH, nms)
        return search.run(
            queries.ids, lambda rows: stored_queries(store, queries.ids[rows], model.settings), true_videos, tasks
        )

    return find_moments


@torch.inference_mode()
def locate(
    run: Run, queries: Queries, clips: Mapping[str, Arrays], source_ids: Sequence[str] | None = None, depth: int = 1
) -> Predictions:
    """VMR on clip features that are in memory: `clips[stream][video]` is a (clips, width) array.

    The durations are those of `queries`. `source_ids` has the id of each query in the run's query features.
    """
    model = run.model
    if not isinstance(model, MomentModel):
        raise InputError(f"{run.name} ranks whole videos, so it cannot locate a moment.")
    queries.require("locate moments in", times=False, durations=True)
    keys = list(source_ids or queries.ids)
    texts = dict(zip(keys, queries.texts, strict=True))
    store = run.query_features(Queries([Query(key, text) for key, text in texts.items()], "plain", queries.source))

    def answer(first: int) -> Ranking:
        videos = queries.videos[first : first + VIDEOS_AT_ONCE]
        rows = np.flatnonzero((queries.video >= first) & (queries.video < first + len(videos)))
        durations = np.array([queries.video_durations[video] for video in videos])
        index = Index.build(model, _corpus_of_arrays(model, videos, durations, clips), run.device)
        ids, own_keys = [queries.ids[row] for row in rows], [keys[row] for row in rows]
        found = MomentSearch(model, index, depth).run(
            ids,
            lambda part: stored_queries(store, own_keys[part], model.settings),
            queries.video[rows] - first,
            [VMR.name],
        )
        ranking = found.tasks[VMR.name]
        return Ranking(ids, ranking.offsets, ranking.video + first, ranking.start, ranking.end, ranking.score)

    ranking = concatenated(map(answer, range(0, len(queries.videos), VIDEOS_AT_ONCE)))
    return Predictions(queries.videos, {VMR.name: ranking}, run.name)


def _corpus_of_arrays(model: MomentModel, videos: list[str], durations: Floats, clips: Mapping[str, Arrays]) -> Corpus:
    if missing := [stream for stream in model.setup.stream_widths if stream not in clips]:
        raise InputError(f"The model reads {missing[0]} features, and none were given.")
    streams = {stream: {video: clips[stream][video] for video in videos} for stream in model.setup.stream_widths}
    stored = [len(array) for array in next(iter(streams.values())).values()]
    return Corpus(videos, durations, np.minimum(stored, clips_in_use(durations, model.settings)), streams)
