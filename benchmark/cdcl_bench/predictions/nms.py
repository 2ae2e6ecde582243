"""Non-maximum suppression."""

import numpy as np

from cdcl_bench.arrays import owners, positions
from cdcl_bench.predictions.ranking import DEPTH, Ranking
from cdcl_bench.spans import temporal_iou


def suppress_overlaps(ranking: Ranking, threshold: float, depth: int = DEPTH) -> Ranking:
    """Greedy NMS: drop a prediction whose IoU with a better, kept one in its video is above `threshold`."""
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
        overlaps = temporal_iou(start, end, start[rows, best, None], end[rows, best, None]) > threshold
        alive &= ~(overlaps & (video == video[rows, best, None]))
        if not alive.any():
            break
    return ranking.take(kept[query, place], kept.sum(axis=1))
