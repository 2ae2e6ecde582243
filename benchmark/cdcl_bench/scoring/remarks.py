"""What the measured answers show about a file: figures that are right, but that a fault may lie behind."""

import math

import numpy as np

from cdcl_bench.datasets.faults import describe_equal_sentences, equal_sentences
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.errors import some
from cdcl_bench.findings import Finding, counted
from cdcl_bench.measures.moments import ON_THRESHOLD, Moments
from cdcl_bench.measures.ranks import Standing, recall
from cdcl_bench.predictions.matrix import Similarities
from cdcl_bench.predictions.reading import AnyPredictions
from cdcl_bench.scoring.matching import query_rows
from cdcl_bench.scoring.rules import Rules
from cdcl_bench.scoring.views import View
from cdcl_bench.tasks import TASKS

NOTICEABLE = 0.05  # percentage points


def doubts(given: AnyPredictions, task: str, view: View, queries: Queries) -> list[Finding]:
    texts = {}
    if isinstance(view.answers, Standing):
        texts["ties"] = _cause_of_ties(view.answers, queries)
        texts["chance"] = _below_chance(view.answers, view.longest_list)
    elif isinstance(view.answers, Moments) and view.answers.tied is not None:
        tied = len(np.unique(view.answers.query[(view.answers.tied > 1) & (view.answers.rank == 0)]))
        if tied:
            texts["ties"] = f"the top scores of {counted(tied, 'list', 'lists')} tie. Ties count at their expectation."
    if isinstance(view.answers, Moments) and not TASKS[task].searches_gallery:
        texts["own video"] = _outside_own_video(given, task, view.answers)
    return [Finding(f"{task} {topic}", f"{given.source}, {task}: {text}") for topic, text in texts.items() if text]


def _cause_of_ties(standing: Standing, queries: Queries) -> str | None:
    is_tied = standing.tied > 1
    if not is_tied.any():
        return None
    counting = "Ties count at their expectation."
    is_flat = is_tied & (standing.tied_at_most >= standing.candidates)
    if is_flat.mean() > 0.5:
        return (
            f"all scores are equal in {counted(int(is_flat.sum()), 'list', 'lists')}, so they rank nothing. The model "
            f"may have collapsed, or the scores may be constant placeholders. {counting}"
        )
    tied, duplicates = int(is_tied.sum()), sum(map(len, equal_sentences(queries)))
    if is_tied.mean() > 0.1 and tied > 2 * duplicates:
        return f"{is_tied.mean():.0%} of the queries tie, as when scores are rounded or in low precision. {counting}"
    if duplicates:
        return f"{counted(tied, 'query ties', 'queries tie')}. {describe_equal_sentences(queries)}"
    return None


def _below_chance(standing: Standing, longest_list: int) -> str | None:
    k = min(longest_list, standing.candidates // 2)
    chance, count = k / standing.candidates, len(standing.above)
    found = float(recall(standing, k).mean())
    if not k or found > chance / 2 or chance - found < 3 * math.sqrt(chance * (1 - chance) / count):
        return None
    return (
        f"this is far below chance: R@{k} is {100 * found:.1f}, where a random order gives {100 * chance:.1f}. "
        "The scores may be distances, which are lower for a better match. If so, negate them."
    )


def _outside_own_video(given: AnyPredictions, task: str, moments: Moments) -> str | None:
    assert not isinstance(given, Similarities)
    queries = moments.queries
    has_none = np.zeros(len(queries), bool)
    has_none[query_rows(given, task, queries)] = given.tasks[task].lengths > 0
    has_none[moments.query[moments.top]] = False
    if not has_none.any():
        return None
    ids = queries.ids_where(has_none)
    return (
        f"{counted(len(ids), 'query has', 'queries have')} no span in their own video, only in others ({some(ids)}). "
        "Each is a miss, as in the official evaluator. Check the video ids or indices."
    )


def threshold_note(task: str, view: View, rules: Rules) -> str | None:
    """Papers differ on whether a prediction exactly on the IoU threshold is a hit."""
    moments = view.answers
    if not isinstance(moments, Moments):
        return None
    iou = moments.iou[moments.top]
    changes = []
    for threshold in rules.ious:
        on_it = np.count_nonzero((iou >= threshold) & (iou <= threshold + ON_THRESHOLD))
        points = 100 * on_it / len(moments.queries)
        if points >= NOTICEABLE:
            changes.append(f"R1@{threshold:g} by {points:.2f}")
    if not changes:
        return None
    effect = "Without --strict-iou they would raise" if rules.strict_iou else "--strict-iou would lower"
    return f"Some {task} predictions lie exactly on an IoU threshold. {effect} {', '.join(changes)}."
