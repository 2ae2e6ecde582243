"""How far a method is above what can be had without seeing the video or the query."""

from contextlib import suppress

from cdcl_bench.blind import BLIND, blind_predictions
from cdcl_bench.errors import InputError
from cdcl_bench.leaderboard.results import Lead
from cdcl_bench.scoring.evaluation import evaluate
from cdcl_bench.scoring.methods import Method
from cdcl_bench.scoring.result import Result
from cdcl_bench.scoring.rules import Rules
from cdcl_bench.scoring.targets import Target
from cdcl_bench.statistics.resampling import Estimate
from cdcl_bench.statistics.significance import differences
from cdcl_bench.tasks import Task

_blind_methods: dict[tuple[object, ...], list[Method]] = {}  # every entry of a board asks for the same ones


def lead_over_blind(scored: Method, task: Task, group: str) -> Lead | None:
    """Over the blind baseline that is strongest on these very queries, so that the lead is never flattered."""
    first = scored.results[0]
    if task.searches_gallery:
        chance = 100 / first.gallery.videos
        above_chance = (end - chance for end in scored.interval(group, task.name, task.headline))
        return Lead("a random video", chance, Estimate(*above_chance)) if first.gallery.standard else None
    blind = {
        method.name: method.evidence(group, task.name, task.headline)
        for method in _scored_blind(first)
        if task.name in method.pooled.values
    }
    if not blind:
        return None
    strongest = max(blind, key=lambda name: blind[name].seeds)
    found = differences([scored.evidence(group, task.name, task.headline), blind[strongest]], [(0, 1)])
    return Lead(strongest, blind[strongest].seeds[0], Estimate(found.value.item(), found.low.item(), found.high.item()))


def _scored_blind(like: Result) -> list[Method]:
    split, subset = like.split, like.subset
    assert split is not None and subset is not None
    rules = Rules("seconds", strict_iou=like.rules.strict_iou, clip_labels=like.rules.clip_labels)
    key = (split.digest, subset, rules)
    if key not in _blind_methods:
        target, train = Target(split.queries(subset), split, subset), split.queries("train").with_moments()
        methods = []
        for name in BLIND:
            with suppress(InputError):  # without durations or training moments, some have nothing to go by
                predictions = blind_predictions(name, target.queries, train if train.timed else None)
                methods.append(Method(name, [evaluate(predictions, target, rules)]))
        _blind_methods[key] = methods
    return _blind_methods[key]
