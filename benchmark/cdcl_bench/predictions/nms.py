"""Non-maximum suppression."""

import numpy as np

from cdcl_bench.arrays import owners, positions
from cdcl_bench.predictions.ranking import DEPTH, Ranking


def suppress_overlaps(ranking: Ranking, threshold: float, depth: int = DEPTH) -> Ranking:
    """Greedy NMS: drop a guess whose IoU with a better, kept guess in its video is above `threshold`."""
    query, place = owners(ranking.offsets), positions(ranking.offsets)
    shape = (len(ranking.query_ids), int(place.max(initial=0)) + 1)
    video, start, end, alive = np.zeros(shape, int), np.zeros(shape), np.zeros(shape), np.zeros(shape, bool)
    video[query, place], alive[query, place] = ranking.video, True
    start[query, place], end[query, place] = ranking.times
    kept = np.zeros(shape, bool)
    rows = np.arange(shape[0])
    for _ in range(depth):
        best = alive.argmax(axis=1)
        kept[rows, best] |= alive[rows, best]
        alive[rows, best] = False
        a, b = start[rows, best, None], end[rows, best, None]
        overlaps = np.minimum(end, b) - np.maximum(start, a) > threshold * (np.maximum(end, b) - np.minimum(start, a))
        alive &= ~(overlaps & (video == video[rows, best, None]))
        if not alive.any():
            break
    return ranking.take(kept[query, place], kept.sum(axis=1))
