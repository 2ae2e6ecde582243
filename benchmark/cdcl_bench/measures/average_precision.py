"""QVHighlights' moment measures: mean average precision, and figures for short, middle and long true windows."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from cdcl_bench.arrays import Bools, Floats, owners, positions
from cdcl_bench.errors import InputError
from cdcl_bench.measures.measure import Measure, Shown
from cdcl_bench.measures.moments import Moments, recall, shared_step
from cdcl_bench.spans import temporal_iou

LISTED = 10  # predictions that count for each query
THRESHOLDS: list[float] = np.linspace(0.5, 0.95, 10).round(2).tolist()
RECALL_THRESHOLDS = [0.3, 0.35, 0.4, 0.45, *THRESHOLDS]  # later papers' copies of the evaluator add the first four
TABLED_THRESHOLDS = (0.5, 0.75)
# A group keeps the true windows of these lengths in seconds, and the queries that have one. It ends a measure's name.
FULL = ""
LENGTH_GROUPS = {"-short": (0, 10), "-middle": (10, 30), "-long": (30, 150)}


@shared_step
def _windows_of(moments: Moments, group: str) -> Bools:
    lengths = np.diff(moments.queries.windows).ravel()
    if group == FULL:
        return np.ones(len(lengths), bool)
    shortest, longest = LENGTH_GROUPS[group]
    return (lengths > shortest) & (lengths <= longest)


def _by_falling_score(moments: Moments) -> tuple[Floats, Floats]:
    """(queries, LISTED) starts and ends of the first predictions, sorted by score; NaN where a list is short."""
    rows = np.flatnonzero(moments.rank < LISTED)
    score = np.full(len(rows), np.nan) if moments.score is None else moments.score[rows]
    if np.isnan(score).all():
        score = np.zeros(len(rows))
    elif np.isnan(score).any():
        name = moments.queries.ids[moments.query[rows[np.isnan(score).argmax()]]]
        raise InputError(f"query {name}: a score is missing or NaN, and mAP orders predictions by score.")
    table = np.full((3, len(moments.queries), LISTED), np.nan)
    table[:, moments.query[rows], moments.rank[rows]] = moments.start[rows], moments.end[rows], -score
    order = np.argsort(table[2], axis=1, kind="stable")
    start, end = np.take_along_axis(table[:2], order[None], axis=2)
    return start, end


@shared_step
def _window_ious(moments: Moments) -> Floats:
    """(windows, LISTED) IoU of each true window with each prediction of its query."""
    start, end = _by_falling_score(moments)
    query = owners(moments.queries.window_offsets)
    true_start, true_end = moments.queries.windows.T[:, :, None]
    return temporal_iou(start[query], end[query], true_start, true_end, summed_union=True)


def _true_positives(moments: Moments, group: str) -> Bools:
    """(LISTED, queries, thresholds). Each prediction in turn takes the free window that it overlaps most."""
    thresholds, every_query = np.array(THRESHOLDS), np.arange(len(moments.queries) + 1)
    within_reach = _windows_of(moments, group) & (_window_ious(moments).max(axis=1) >= thresholds[0])
    query, iou = owners(moments.queries.window_offsets)[within_reach], _window_ious(moments)[within_reach]
    matched = np.zeros((LISTED, len(moments.queries), len(thresholds)), bool)
    taken = np.zeros((len(query), len(thresholds)), bool)
    for prediction in range(LISTED):
        near = np.flatnonzero(iou[:, prediction] >= thresholds[0])
        near = near[np.lexsort((-near, -iou[near, prediction], query[near]))]  # of equal IoUs, the later window first
        preference = positions(np.searchsorted(query[near], every_query))
        for nth in range(preference.max(initial=-1) + 1):
            window = near[preference == nth]
            is_free = ~taken[window] & ~matched[prediction, query[window]]
            hit = moments.reaches(iou[window, prediction, None], thresholds) & is_free
            taken[window] |= hit
            matched[prediction, query[window]] |= hit
    return matched


@shared_step
def _average_precisions(moments: Moments, group: str) -> Floats:
    """(queries, thresholds) area under the interpolated precision-recall curve; NaN with no window in the group."""
    matched = _true_positives(moments, group)
    found = np.cumsum(matched, axis=0, dtype=np.int8)
    interpolated, area = np.zeros((2, *matched.shape[1:]))
    for prediction in reversed(range(LISTED)):
        interpolated = np.maximum(interpolated, found[prediction] / (prediction + 1))
        area += interpolated * matched[prediction]
    query = owners(moments.queries.window_offsets)
    windows = np.bincount(query[_windows_of(moments, group)], minlength=len(moments.queries))
    with np.errstate(invalid="ignore"):
        precisions: Floats = area / windows[:, None]
    return precisions


def average_precision(moments: Moments, group: str, threshold: float | None = None) -> Floats:
    """At one threshold, or averaged over all ten."""
    precisions = _average_precisions(moments, group)
    return precisions.mean(axis=1) if threshold is None else precisions[:, THRESHOLDS.index(threshold)]


@shared_step
def top_iou_in_group(moments: Moments, group: str) -> Floats:
    """The IoU of the first prediction with the best window of the group; NaN with no window in it."""
    kept = _windows_of(moments, group)
    query = owners(moments.queries.window_offsets)[kept]
    best = np.full(len(moments.queries), np.nan)
    np.fmax.at(best, query, temporal_iou(*moments.top_spans[query].T, *moments.queries.windows[kept].T))
    return best


def recall_in_group(moments: Moments, group: str, threshold: float) -> Floats:
    if group == FULL:
        return recall(moments, 1, threshold)
    iou = top_iou_in_group(moments, group)
    return np.where(np.isnan(iou), np.nan, moments.reaches(iou, threshold))


def _where_it_applies(moments: Moments, per_query: Callable[..., Floats], group: str) -> Floats | None:
    applies = moments.queries.protocol == "qvhighlights" and _windows_of(moments, group).any()
    return per_query(moments, group) if applies else None


def _measures_of_group(group: str) -> Iterator[Measure]:
    def measure(
        name: str, per_query: Callable[..., Floats], shown: Shown, text: str, iou: float | None = None
    ) -> Measure:
        windows = " Only true windows of {} to {} s count.".format(*LENGTH_GROUPS[group]) if group != FULL else ""
        guarded = partial(_where_it_applies, per_query=per_query, group=group)
        return Measure(name, guarded, description=text + windows, iou=iou, shown=shown)

    text = "Mean average precision of the first ten spans"
    shown = Shown.SUMMARY if group == FULL else Shown.FULL_TABLES
    yield measure(f"mAP{group}", average_precision, shown, f"{text}, averaged over IoU thresholds from 0.5 to 0.95.")
    for iou in THRESHOLDS:
        shown = Shown.FULL_TABLES if group == FULL and iou in TABLED_THRESHOLDS else Shown.EXPORTS
        per_query = partial(average_precision, threshold=iou)
        yield measure(f"mAP{group}@{iou:g}", per_query, shown, f"{text}, at an IoU of {iou:g}.", iou)
    for iou in RECALL_THRESHOLDS:
        per_query = partial(recall_in_group, threshold=iou)
        yield measure(f"R1{group}@{iou:g}", per_query, Shown.EXPORTS, f"Recall of the first span at IoU {iou:g}.", iou)
    if group != FULL:
        yield measure(f"mIoU{group}", top_iou_in_group, Shown.EXPORTS, "The mean IoU of the first span.")


def qvhighlights_measures() -> list[Measure]:
    return [measure for group in (FULL, *LENGTH_GROUPS) for measure in _measures_of_group(group)]
