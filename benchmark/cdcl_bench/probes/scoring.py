"""Score a method's predictions for a probe, and test which of several methods leans more."""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from cdcl_bench.errors import InputError, repeats, some
from cdcl_bench.files.content import PathLike
from cdcl_bench.measures.measure import Shown
from cdcl_bench.predictions.ranking import DEPTH, Predictions
from cdcl_bench.predictions.reading import Given, read_predictions
from cdcl_bench.probes.means import means
from cdcl_bench.probes.probe import Probe, load_probe
from cdcl_bench.probes.references import answers_of
from cdcl_bench.probes.result import ProbeResult
from cdcl_bench.probes.verdict import findings
from cdcl_bench.scoring.evaluation import score
from cdcl_bench.scoring.methods import Method
from cdcl_bench.scoring.result import Result
from cdcl_bench.scoring.runs import Runs, parse_runs
from cdcl_bench.statistics.resampling import Estimate
from cdcl_bench.statistics.significance import LEVEL, holm
from cdcl_bench.tasks import VMR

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
    method = Method(name, [_scored(probe, each, scoring) for each in predictions])
    thresholds = method.pooled.rules.ious
    threshold = THRESHOLD if THRESHOLD in thresholds else thresholds[0]
    metric, found = f"R1@{threshold:g}", None
    if len(probe.moved):
        runs = [answers_of(probe, result, threshold) for result in method.results]
        found = findings(runs, margin, method.pooled.seed)
    return ProbeResult(name, probe, method.pooled, metric, found, len(predictions))


def _scored(probe: Probe, predictions: Given, scoring: dict[str, Any]) -> Result:
    given = read_predictions(predictions, depth=DEPTH, scores={VMR.name})
    if isinstance(given, Predictions) and VMR.name in given.tasks:  # `predict` also searches, which means nothing here
        given = replace(given, tasks={VMR.name: given.tasks[VMR.name]})
    if isinstance(given, Predictions) and not given.ids_unstated:
        _refuse_other_queries(given, probe)
    result = score(given, annotations=probe.queries, **scoring)
    if VMR.name not in result.values:
        raise InputError(
            f"{result.predictions.source}: answers {' and '.join(result.values)}, but a probe needs VMR: each query's "
            "spans in its own video. A probe holds several copies of a video, so a search among them means nothing."
        )
    return result.only({VMR.name: result.shown(VMR.name, Shown.EXPORTS)})


def _refuse_other_queries(given: Predictions, probe: Probe) -> None:
    """A file that also has its videos and sentences is matched by those, whatever its ids."""
    has_sentences = given.asked is not None and all(given.asked.texts)
    if has_sentences or not probe.queries.row_of.keys().isdisjoint(given.query_ids):
        return
    is_unedited = not set(probe.source_ids).isdisjoint(given.query_ids)
    raise InputError(
        f"{given.source}: answers {'the unedited queries' if is_unedited else 'other queries, or another probe'}. "
        f"Each probe has ids of its own: run the model on {probe.queries.source}."
    )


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


def compare_probes(probe: PathLike | Probe, runs: Runs, **options: Any) -> ProbeComparison:
    """Give each method its verdict, and test every pair for which leans more. `options` are those of `score_probe`.

    `runs` maps names to their seeds' predictions. Or it lists files, folders of one file a seed, or NAME=FILE,FILE.
    """
    probe, named = load_probe(probe), parse_runs(runs)
    if repeated := repeats([name for name, _ in named]):
        raise InputError(f"Two runs are called {some(repeated)}. Name one as NAME=FILE.")
    results = [score_probe(probe, *seeds, name=name, **options) for name, seeds in named]
    return ProbeComparison(results, _differences(probe, results))


def _differences(probe: Probe, results: list[ProbeResult]) -> list[LeanDifference]:
    leans = {result.name: result.findings.lean for result in results if result.findings}
    pairs = list(combinations(leans, 2))
    if not pairs:
        return []
    columns = [(leans[first].mean(axis=0) - leans[second].mean(axis=0))[None] for first, second in pairs]
    paired = means(columns, probe.source_video[probe.moved[:, 0]], results[0].scored.seed)
    corrected = holm(np.array([2 * min(mean.p(1), mean.p(-1)) for mean in paired])).tolist()
    leaning = {result.name for result in results if result.verdict == "leans"}
    found = []
    for (first, second), mean, p in zip(pairs, paired, corrected, strict=True):
        larger, smaller = (first, second) if mean.value > 0 else (second, first)
        in_every_seed = leans[larger].mean(axis=1).min() > leans[smaller].mean(axis=1).max()
        is_shown = p < LEVEL and larger in leaning and in_every_seed
        found.append(LeanDifference(first, second, mean.estimate, p, larger if is_shown else None))
    return found
