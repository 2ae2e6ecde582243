"""A diagnosis in plain sentences. They describe the figures and claim no cause: that takes a probe."""

import shlex

from cdcl_bench.diagnosis import Diagnosis
from cdcl_bench.presentation.probes import points
from cdcl_bench.presentation.scores import NO_MATCHED_GAP
from cdcl_bench.tasks import VMR

NO_CAUSE = "These figures cannot show whether the model leans on position. The move probe can."


def summary(diagnosis: Diagnosis) -> str:
    """The headline figure, with its gap where there is one."""
    result, task, metric = diagnosis.result, diagnosis.task, diagnosis.metric
    gap = result.gaps.get(task, {}).get(metric)
    if gap is None or gap.raw is None:
        value, low, high = result.intervals["all"][task][metric]
        return (
            f"{task} {metric} is {value:.1f} (95% interval {low:.1f} to {high:.1f}) on {len(result.queries):,} queries."
        )
    iid, ood = (result.groups[name][task][metric] for name in ("test_iid", "test_ood"))
    sentence = f"{task} {metric} is {iid:.1f} on test-IID and {ood:.1f} on test-OOD, a gap of {points(gap.raw)}."
    return f"{sentence} That could be chance." if gap.raw.low <= 0 <= gap.raw.high else sentence


def details(diagnosis: Diagnosis) -> list[str]:
    return [sentence for sentence in (_matched_gap(diagnosis), _blind(diagnosis)) if sentence]


def probe_commands(diagnosis: Diagnosis) -> tuple[str, str]:
    """What to run before and after the user's own model."""
    result = diagnosis.result
    labels = "--annotations LABELS"
    if result.split:
        labels = f"--split {shlex.quote(str(result.split))} --subset {result.subset}"
    return f"cdcl-bench probe make {labels} --video FEATURES -o probe", "cdcl-bench probe score probe PREDICTIONS"


def _matched_gap(diagnosis: Diagnosis) -> str | None:
    result = diagnosis.result
    gap = result.gaps.get(diagnosis.task, {}).get(diagnosis.metric)
    if gap is None:
        return None
    if gap.length_matched is None:
        return NO_MATCHED_GAP
    counts = result.matched_queries
    return (
        f"Between moments of equal length the gap is {points(gap.length_matched)}, which rests on "
        f"{counts['test_iid']:,} test-IID and {counts['test_ood']:,} test-OOD queries."
    )


def _blind(diagnosis: Diagnosis) -> str | None:
    result = diagnosis.result
    if not result.blind or diagnosis.task != VMR.name:
        return None
    group = "test_ood" if "test_ood" in result.subsets else "all"
    ours = result.intervals[group][VMR.name][diagnosis.metric]
    parts = []
    for name, blind in result.blind.items():
        theirs = blind.only({VMR.name: [diagnosis.metric]}).intervals[group][VMR.name][diagnosis.metric]
        relation = "not clearly apart from"
        if ours.low > theirs.high:
            relation = "above"
        elif ours.high < theirs.low:
            relation = "below"
        parts.append(f"{relation} {name} ({theirs.value:.1f})")
    where = "test-OOD" if group == "test_ood" else "these queries"
    return f"Blind baselines see neither video nor query. On {where} the model is {', '.join(parts)}."
