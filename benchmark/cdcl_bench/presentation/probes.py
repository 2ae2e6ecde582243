"""A probe's verdict in sentences and tables. Each sentence claims only what its test shows."""

import json

from cdcl_bench.presentation.tables import Table, drawn
from cdcl_bench.probes.contrasts import DESIGNS, Contrast
from cdcl_bench.probes.edits import PLACE_NAMES
from cdcl_bench.probes.probe import LEAST_VIDEOS
from cdcl_bench.probes.result import Estimates, ProbeResult
from cdcl_bench.probes.scoring import ProbeComparison
from cdcl_bench.probes.verdict import Findings
from cdcl_bench.statistics.resampling import Estimate
from cdcl_bench.tasks import VMR


def format_probe(scored: ProbeResult | ProbeComparison, style: str = "table") -> str:
    """The verdict and its figures as `table`, `json`, `markdown` or `latex`."""
    if style == "json":
        return json.dumps(scored.to_dict(), indent=2)
    results = [scored] if isinstance(scored, ProbeResult) else scored.results
    tables = []
    for result in results:
        tables += [_recall_table(result, conclusion(result)), *evidence_tables(result)[1:]]
    if isinstance(scored, ProbeComparison) and scored.differences:
        tables.append(_difference_table(scored))
    return drawn(tables, style)


def conclusion(result: ProbeResult) -> str:
    """The verdict, a colon, and its reason."""
    findings = result.findings
    if findings is None:
        reason = "only the move probe gives a verdict. Make the probe with --kind move."
    elif findings.verdict == "leans":
        reason = _accusation(result, findings)
    elif findings.verdict == "does not lean":
        reason = (
            f"wherever the moment lies, the {result.metric} of {result.name} stays within {findings.margin:.2g} "
            "points of what a model with no position prior would give."
        )
    else:
        reason = _doubt(result, findings)
    return f"{result.verdict}: {reason}"


def _accusation(result: ProbeResult, findings: Findings) -> str:
    favoured = findings.leaning[0].favoured
    # Of the contrasts that say so, the first: a difference of recalls is easier to read than one by luck.
    shown = min(
        (each for each in findings.leaning if each.favoured == favoured), key=lambda each: DESIGNS.index(each.design)
    )
    sentence = (
        f"{result.name} favours {favoured} of the video. With the same moments moved, "
        f"{shown.design.name} is {points(shown.estimate)} of {result.metric}."
    )
    if all(contrast.within(findings.margin) for contrast in findings.contrasts):
        sentence += f" The effect is small: it lies within the margin of {findings.margin:.2g} points."
    return sentence


def _doubt(result: ProbeResult, findings: Findings) -> str:
    if findings.doubt == "weak":
        return (
            f"the recall anywhere of {result.name}, {result.anywhere[result.metric]:.1f}, is not clearly above the "
            f"{findings.blind:.1f} of an answer that ignores the video, so an even recall would prove nothing."
            + _remedy(result, findings, "")
        )
    if findings.doubt == "dip":
        dip = next(each for each in findings.contrasts if each.dips(findings.margin))
        return (
            f"{result.name} does clearly worse at {dip.favoured} of the video: {dip.design.name} is "
            f"{points(dip.estimate)}. A prior against that place can cause this, and so can a need for the footage "
            "around the moment, which moving changes. More queries would not tell the two apart."
        )
    if findings.doubt == "strays":
        return (
            f"no contrast accuses {result.name}, but its wrong spans gather at the edges of the video, which is worth "
            f"{points(findings.strays.estimate)} there. A prior for both edges and a decoder's habit can each cause "
            "that." + _remedy(result, findings, "")
        )
    if findings.doubt == "few videos":
        return f"clearing {result.name} takes at least {LEAST_VIDEOS} videos, not {findings.strays.videos}."
    if findings.doubt == "seeds":
        return f"the mean of {result.name} is neutral, but not every seed is. Score the seeds as separate runs."
    return (
        f"no contrast accuses {result.name}, but an effect beyond the margin of {findings.margin:.2g} points is not "
        "ruled out." + _remedy(result, findings, " More queries alone would probably not settle it.")
    )


def _remedy(result: ProbeResult, findings: Findings, otherwise: str) -> str:
    if findings.queries_needed is None:
        return otherwise
    manifest = result.probe.manifest
    usable = manifest.source_queries - len(manifest.left_out)
    means = "Ask for them with --at-most." if usable >= findings.queries_needed else f"These labels have {usable:,}."
    videos = f", from at least {LEAST_VIDEOS} videos," if findings.strays.videos < LEAST_VIDEOS else ""
    return (
        f" If the figures stay as they are, about {findings.queries_needed:,} queries in place of "
        f"{findings.queries:,}{videos} would settle it. {means}"
    )


def points(estimate: Estimate) -> str:
    return f"{estimate.value:+.1f} points (95% interval {estimate.low:.1f} to {estimate.high:.1f})"


def verdict_table(results: list[ProbeResult]) -> Table:
    """One row for each method on the move probe."""
    metric, rows = results[0].metric, []
    for result in results:
        figures = [result.anywhere, *result.by_place.values()]
        rows.append([result.name, result.verdict, *(f"{each[metric]:.1f}" for each in figures)])
    title = f"The move probe: {metric} when the same moment is shown at five places in its video."
    return Table(title, ["method", "verdict", "anywhere", *PLACE_NAMES.values()], rows, labels=2)


def evidence_tables(result: ProbeResult) -> list[Table]:
    """The recalls, and then the contrasts if the probe moves the moment."""
    recalls = _recall_table(result, "Recall with 95% intervals over videos. Anywhere is the mean of the five places.")
    return [recalls, _contrast_table(result, result.findings)] if result.findings else [recalls]


def _recall_table(result: ProbeResult, title: str) -> Table:
    groups: dict[str, Estimates] = {"anywhere": result.anywhere_intervals}
    groups |= {f"{PLACE_NAMES[place]} ({place:g})": found for place, found in result.place_intervals.items()}
    groups |= {f"after {seconds:g} s of padding": found for seconds, found in result.pad_intervals.items()}
    groups["in a swapped video"] = result.swap_intervals
    scored = result.scored.values[VMR.name]
    metrics = list(dict.fromkeys(name for name in (result.metric, "R1@0.7", "mIoU") if name in scored))
    rows = [[name, *(_with_interval(found[each]) for each in metrics)] for name, found in groups.items() if found]
    return Table(title, ["moment", *metrics], rows)


def _contrast_table(result: ProbeResult, findings: Findings) -> Table:
    seeds = f", with {result.seeds} seeds" if result.seeds > 1 else ""
    sample = f"{findings.queries:,} queries and {findings.strays.videos:,} videos"
    title = f"Paired contrasts of {result.metric} on {sample}{seeds}."
    notes = [
        "Brackets hold 95% intervals over videos. Neutral is the range that models with no position prior give, and p "
        f"is corrected for the five contrasts. The margin is {findings.margin:.2g} points. The best answer that "
        f"ignores the video has a recall anywhere of {findings.blind:.1f}.",
        "The last two rows are the recall that wrong spans would earn if the moment lay at an edge.",
    ]
    if left_out := len(result.probe.manifest.left_out):
        notes.append(f"Of the source queries, {left_out:,} could not be probed; probe.json names them.")
    rows = [_contrast_row(each) for each in findings.contrasts]
    rows.append(["both edges, by luck", _with_interval(findings.strays.estimate), "up to 0", "-"])
    return Table(title, ["contrast", "points", "neutral", "p"], rows, notes=notes)


def _contrast_row(contrast: Contrast) -> list[str]:
    low, high = contrast.neutral
    return [contrast.design.name, _with_interval(contrast.estimate), f"{low:z.1f} to {high:z.1f}", _p(contrast.p)]


def _difference_table(comparison: ProbeComparison) -> Table:
    title = (
        "Which leans more? A method's lean is the most points by which a contrast goes beyond its neutral range. "
        "Differences are paired by query, and p is corrected for all pairs by Holm's method."
    )
    rows = [
        [
            f"{each.first} minus {each.second}",
            each.more or "not shown",
            _with_interval(each.estimate),
            _p(each.corrected_p),
        ]
        for each in comparison.differences
    ]
    return Table(title, ["methods", "leans more", "points", "p"], rows, labels=2)


def _with_interval(estimate: Estimate) -> str:
    return f"{estimate.value:z.1f} [{estimate.low:z.1f}, {estimate.high:z.1f}]"


def _p(value: float) -> str:
    return "below 0.001" if value < 0.001 else f"{value:.3f}"
