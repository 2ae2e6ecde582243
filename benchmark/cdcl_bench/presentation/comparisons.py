"""A comparison as tables."""

from cdcl_bench.presentation.scores import with_interval
from cdcl_bench.presentation.tables import Table, drawn
from cdcl_bench.scoring.comparison import Comparison, Mean
from cdcl_bench.statistics.resampling import Estimate
from cdcl_bench.statistics.significance import LEVEL


def format_comparison(comparison: Comparison, style: str = "table") -> str:
    """As `table`, `markdown` or `latex`."""
    subsets = list(dict.fromkeys(row.subset for row in comparison.mean_rows))
    metrics = list(dict.fromkeys(row.metric for row in comparison.mean_rows))
    cells: dict[tuple[str, str, str], dict[str, str]] = {}
    for mean in sorted(comparison.mean_rows, key=lambda row: metrics.index(row.metric)):
        cells.setdefault((mean.metric, mean.method, str(mean.seeds)), {})[mean.subset] = _with_spread(mean)
    means = Table(
        f"{comparison.source}: mean ± standard deviation over seeds",
        ["metric", "method", "seeds", *subsets],
        [[*key, *(own.get(subset, "-") for subset in subsets)] for key, own in cells.items()],
        labels=2,
    )
    rows = [
        [
            *(row.metric, row.subset, row.method, row.against),
            with_interval(Estimate(row.difference, row.low, row.high), "+"),
            ("<0.001" if row.corrected_p < 0.001 else f"{row.corrected_p:.3f}") + " *" * (row.corrected_p < LEVEL),
        ]
        for row in comparison.difference_rows
    ]
    title = (
        f"Paired differences with 95% intervals over videos and seeds; p is Holm-corrected over these {len(rows)} rows."
    )
    title += " For a method with one seed, they leave out the noise of training." * any(
        m.seeds == 1 for m in comparison.mean_rows
    )
    return drawn(
        [means, Table(title, ["metric", "subset", "method", "against", "difference", "p"], rows, labels=4)], style
    )


def _with_spread(mean: Mean) -> str:
    return f"{mean.mean:.2f}" + ("" if mean.spread is None else f" ± {mean.spread:.2f}")
