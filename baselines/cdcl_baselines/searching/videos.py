"""Rank the videos of an index."""

from torch import Tensor

from cdcl_baselines.models.protocol import MomentModel
from cdcl_baselines.searching.index import Index
from cdcl_baselines.searching.top import largest, top

GROWTH = 3  # a shortlist has this many times the videos that are wanted, and each further one this many times more
SAFETY = 2  # times the largest error of the first pass that the shortlist shows


def best_videos(model: MomentModel, index: Index, queries: list[Tensor], k: int) -> tuple[Tensor, Tensor]:
    """(Q, k) scores and videos, best first. The scores are always those of float32."""
    if not index.coarse or not _is_short(GROWTH * k, index):
        return _from_all_videos(model, index, queries, k)
    rough = model.video_scores(index.nearly_best_clips(queries)).contiguous()
    return _from_shortlist(model, index, queries, k, rough, GROWTH * k)


def _is_short(size: int, index: Index) -> bool:
    return GROWTH * size <= len(index.corpus.videos)


def _from_all_videos(model: MomentModel, index: Index, queries: list[Tensor], k: int) -> tuple[Tensor, Tensor]:
    return top(model.video_scores(index.best_clips(queries)).contiguous(), k)


def _from_shortlist(
    model: MomentModel, index: Index, queries: list[Tensor], k: int, rough: Tensor, size: int
) -> tuple[Tensor, Tensor]:
    """Score in full the videos with the best `rough` scores, which also shows how far off those are.

    Where such an error could lift another video into the best k, the query gets a longer shortlist.
    """
    if not _is_short(size, index):
        return _from_all_videos(model, index, queries, k)
    shortlist = largest(rough, size)[1].sort().values
    expected, exact = rough.gather(1, shortlist), model.video_scores(index.best_clips_in(queries, shortlist))
    scores, columns = top(exact, k)
    videos = shortlist.gather(1, columns)

    others_at_most = expected.amin(1) + SAFETY * (exact - expected).abs().amax(1)
    unsure = (others_at_most >= scores[:, -1]).nonzero()[:, 0]
    if len(unsure):
        again = [query[unsure] for query in queries]
        scores[unsure], videos[unsure] = _from_shortlist(model, index, again, k, rough[unsure], GROWTH * size)
    return scores, videos
