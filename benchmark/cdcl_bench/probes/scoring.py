"""Score a method's predictions for a probe, and test which of several methods leans more."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from cdcl_bench.arrays import Floats
from cdcl_bench.blind import blind_predictions
from cdcl_bench.errors import InputError
from cdcl_bench.files.content import PathLike
from cdcl_bench.predictions.reading import Given
from cdcl_bench.probes.means import means, seed_error
from cdcl_bench.probes.probe import Probe, load_probe
from cdcl_bench.probes.references import Answers
from cdcl_bench.probes.result import ProbeResult
from cdcl_bench.probes.verdict import LEVEL, findings
from cdcl_bench.scoring.evaluation import score
from cdcl_bench.scoring.result import Result
from cdcl_bench.statistics.resampling import Estimate
from cdcl_bench.statistics.significance import holm

THRESHOLD = 0.5  # the verdict rests on R1 at this IoU, unless other thresholds are asked for in its place


def score_probe(
    probe: PathLike | Probe, *predictions: Given, name: str = "the model", margin: float | None = None, **scoring: Any
) -> ProbeResult:
    """Score predictions for a probe's queries, and give the verdict. Several predictions are the seeds of one method.

    `scoring` holds the options of `score`, such as `ious` and `units`.
    """
    if not predictions:
        raise InputError("Give the predictions for the probe's queries.")
    if margin is not None and not 0 < margin <= 100:
        raise InputError("--margin must be above 0 and at most 100 points.")
    probe = load_probe(probe)
    results = [_scored(probe, each, name, scoring) for each in predictions]
    thresholds = scoring.get("ious") or [THRESHOLD]
    threshold = THRESHOLD if THRESHOLD in thresholds else thresholds[0]
    metric, seed = f"R1@{threshold:g}", scoring.get("seed", 0)
    found = None
    if len(probe.moved):
        runs = [_answers(probe, result, metric, threshold) for result in results]
        found = findings(runs, _blind_window(probe, metric, threshold), margin, seed)
    values = {
        each: np.mean([result.values["VMR"][each] for result in results], axis=0)
        for each in results[0].values["VMR"]
        if all(each in result.values["VMR"] for result in results)
    }
    return ProbeResult(name, probe, values, metric, found, len(results), seed)


def _scored(probe: Probe, predictions: Given, name: str, scoring: dict[str, Any]) -> Result:
    result = score(predictions, annotations=probe.queries, **scoring)
    if "VMR" not in result.values:
        raise InputError(
            f"{name}: answers {' and '.join(result.values)}, but a probe needs VMR: each query's spans in its own "
            "video. A probe holds several copies of a video, so a search among them means nothing."
        )
    _TOP[id(result)] = _top_spans(predictions, probe)
    return result


_TOP: dict[int, Floats] = {}


def _top_spans(predictions: Given, probe: Probe) -> Floats:
    from cdcl_bench.measures.guesses import in_true_video, located
    from cdcl_bench.predictions.reading import read_predictions

    guesses = in_true_video(located(read_predictions(predictions), probe.queries), "VMR", probe.queries)
    spans, top = np.full((len(probe.queries), 2), np.nan), guesses.rank == 0
    spans[guesses.query[top]] = np.stack([guesses.start[top], guesses.end[top]], axis=1)
    return spans


def _answers(probe: Probe, result: Result, metric: str, threshold: float) -> Answers:
    spans = np.nan_to_num(_TOP.pop(id(result))[probe.moved])
    return Answers(probe, 100 * result.values["VMR"][metric][probe.moved], spans[..., 0], spans[..., 1], threshold)


@lru_cache(maxsize=1)  # every method that is scored on a probe asks for it
def _blind_window(probe: Probe, metric: str, threshold: float) -> Floats:
    """(queries, places) recall of the fixed window that is best on the probe's own labels."""
    moved = probe.queries.take(probe.moved.ravel().tolist())
    result = score(blind_predictions("fixed-window", moved, moved), annotations=moved, ious=[threshold])
    return 100 * result.values["VMR"][metric].reshape(probe.moved.shape)


class LeanDifference(NamedTuple):
    """The first method's lean less the second's, in points. `more` names the one that leans more, if either does."""

    first: str
    second: str
    estimate: Estimate
    corrected_p: float
    more: str | None


@dataclass(frozen=True)
class ProbeComparison:
    results: list[ProbeResult]
    differences: list[LeanDifference]

    def to_dict(self) -> dict[str, Any]:
        """What `probe score --format json` prints for several runs."""
        return {
            "runs": {result.name: result.to_dict() for result in self.results},
            "differences": [each._asdict() | {"estimate": each.estimate._asdict()} for each in self.differences],
        }


def compare_probes(
    probe: PathLike | Probe, runs: Mapping[str, Sequence[Given]] | Sequence[PathLike], **options: Any
) -> ProbeComparison:
    """Give each method its verdict, and test every pair for which leans more. `options` are those of `score_probe`.

    `runs` maps names to their seeds' predictions. Or it lists files, folders of one file a seed, or NAME=FILE,FILE.
    """
    probe = load_probe(probe)
    from cdcl_bench.scoring.comparison import _parsed

    named = list(runs.items()) if isinstance(runs, Mapping) else [_parsed(str(run)) for run in runs]
    results = [score_probe(probe, *seeds, name=name, **options) for name, seeds in named]
    return ProbeComparison(results, _differences(probe, results))


def _differences(probe: Probe, results: list[ProbeResult]) -> list[LeanDifference]:
    leans = {result.name: result.findings.lean for result in results if result.findings}
    pairs = list(combinations(leans, 2))
    if not pairs:
        return []
    columns = [(leans[first].mean(axis=0) - leans[second].mean(axis=0))[None] for first, second in pairs]
    paired = means(columns, probe.source_video[probe.moved[:, 0]], results[0].resampling_seed)
    for index, pair in enumerate(pairs):  # the seeds of two methods are not paired, so their errors add
        errors = [seed_error(leans[name]) for name in pair]
        fewest_seeds = min((len(leans[name]) for name in pair if len(leans[name]) > 1), default=1)
        paired[index] = replace(paired[index], seed_error=float(np.hypot(*errors)), seeds=fewest_seeds)
    corrected = holm(np.array([2 * min(mean.p(1), mean.p(-1)) for mean in paired])).tolist()
    leaning = {result.name for result in results if result.verdict == "leans"}
    found = []
    for (first, second), mean, p in zip(pairs, paired, corrected, strict=True):
        larger = first if mean.value > 0 else second
        found.append(
            LeanDifference(first, second, mean.estimate, p, larger if p < LEVEL and larger in leaning else None)
        )
    return found
