"""Other projects' code, from the user's own checkouts."""

import importlib
import sys

import numpy as np

from cdcl_bench.datasets.queries import Queries, Query


def imported(checkout, module):
    """Checkouts have packages of one name, and use an alias that NumPy has since removed."""
    np.int = int
    for name in [name for name in sys.modules if name.split(".")[0] in ("utils", "standalone_eval", "baselines")]:
        del sys.modules[name]
    sys.path.insert(0, str(checkout))
    try:
        return importlib.import_module(module)
    finally:
        sys.path.pop(0)


def random_captions(texts, videos):
    """Captions grouped by video, and a matrix with no ties."""
    rng = np.random.default_rng(texts)
    video = np.sort(np.append(np.arange(videos), rng.integers(videos, size=texts - videos)))
    matrix = rng.standard_normal((texts, videos), np.float32)
    matrix[np.arange(texts), video] += 2
    return Queries([Query(str(i), "", str(v)) for i, v in enumerate(video)], "plain", "random"), matrix


def clip4clip_metrics(checkout, queries, matrix):
    """A function that runs CLIP4Clip's metrics for both directions, on the padded tensor that it builds."""
    peer, counts = imported(checkout, "metrics"), np.bincount(queries.video)
    if counts.max() == 1:
        return lambda: (peer.compute_metrics(matrix), peer.compute_metrics(matrix.T))
    padded = np.full((len(counts), counts.max(), len(counts)), -np.inf, matrix.dtype)
    padded[np.arange(counts.max()) < counts[:, None]] = matrix
    return lambda: (
        peer.tensor_text_to_video_metrics(padded),
        peer.compute_metrics(peer.tensor_video_to_text_sim(padded).numpy()),
    )
