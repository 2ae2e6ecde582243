"""A diagnosis in plain sentences. Each claims only what its interval supports."""

from cdcl_bench.diagnosis import Diagnosis
from cdcl_bench.statistics.resampling import Estimate


def _points(estimate: Estimate) -> str:
    return f"{estimate.value:+.1f} points (95% interval {estimate.low:.1f} to {estimate.high:.1f})"


def verdict(diagnosis: Diagnosis) -> list[str]:
    return [sentence for part in (_gap, _blind, _pull) if (sentence := part(diagnosis))]


def _gap(diagnosis: Diagnosis) -> str:
    result, task, metric = diagnosis.result, diagnosis.task, diagnosis.metric
    raw, matched = result.gaps.get(task, {}).get(metric, (None, None))
    if raw is None:
        return f"{task} {metric} is {result.metrics[task][metric]:.1f}. A gap needs a submission for `test`."
    iid, ood = (result.groups[name][task][metric] for name in ("test_iid", "test_ood"))
    opening = f"{task} {metric} is {iid:.1f} on test-IID and {ood:.1f} on test-OOD, a gap of {_points(raw)}."
    if matched is None:
        return f"{opening} The two share no moment lengths, so length and position cannot be told apart."
    if matched.low > 0:
        meaning = "Length does not explain it: the model does worse where moments lie in unusual places."
    elif matched.high < 0:
        meaning = "At equal lengths the model does better on test-OOD, so there is no sign that it leans on position."
    elif raw.low > 0 or raw.high < 0:
        meaning = "That could be chance, so the raw gap may come from moment length alone."
    else:
        meaning = (
            f"Neither gap is beyond chance, though a real one of up to {matched.high:.1f} points is not ruled out."
        )
    return f"{opening} At equal moment lengths it is {_points(matched)}. {meaning}"


def _blind(diagnosis: Diagnosis) -> str:
    result = diagnosis.result
    if not result.blind or diagnosis.task != "VMR":
        return ""
    group = "test_ood" if "test_ood" in result.subsets else "all"
    ours = result.intervals[group]["VMR"][diagnosis.metric]
    parts: list[str] = []
    for name, blind in result.blind.items():
        theirs = blind.intervals[group]["VMR"][diagnosis.metric]
        relation = (
            "above" if ours.low > theirs.high else "below" if ours.high < theirs.low else "not clearly apart from"
        )
        parts.append(f"{relation} {name} ({theirs.value:.1f}{'' if parts else ', the best on val'})")
    where = "test-OOD" if group != "all" else "these queries"
    return f"Beside baselines that see neither video nor query, on {where} the model is {' and '.join(parts)}."


def _pull(diagnosis: Diagnosis) -> str:
    true, predicted, pull = diagnosis.commonness
    side = "nearer to" if pull.low > 0 else "further from"
    return (
        f"Its top moments are on average more common than {predicted.mean():.0f}% of the {diagnosis.prior_name} "
        f"moments, and the true ones than {true.mean():.0f}%, a difference of {_points(pull)}. "
        + (
            f"So its answers lie {side} the usual spans than the truth does."
            if pull.low > 0 or pull.high < 0
            else "That could be chance."
        )
    )
