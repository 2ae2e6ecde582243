"""Other projects' code, from the user's own checkouts."""

import importlib
import multiprocessing
import sys

import numpy as np

from cdcl_bench.datasets.queries import Queries, Query
from tests.made_up import caption_case


def imported(checkout, module):
    """Checkouts have packages of one name, and use an alias that NumPy has removed, and expect workers to be forked."""
    np.int = int
    multiprocessing.set_start_method("fork", force=True)
    for name in [name for name in sys.modules if name.split(".")[0] in ("utils", "standalone_eval", "baselines")]:
        del sys.modules[name]
    sys.path.insert(0, str(checkout))
    try:
        return importlib.import_module(module)
    finally:
        sys.path.pop(0)


def captions_of(video):
    """Queries on the videos with these numbers."""
    return Queries([Query(str(i), "", str(number)) for i, number in enumerate(video)], "plain", "made-up captions")


def random_captions(texts, videos):
    video, matrix = caption_case(texts, videos)
    return captions_of(video), matrix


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
