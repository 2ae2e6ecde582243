"""A comparison as tables."""

from cdcl_bench.presentation.scores import with_interval
from cdcl_bench.presentation.tables import Table, drawn
from cdcl_bench.scoring.comparison import Comparison, Difference
from cdcl_bench.statistics.resampling import Estimate
from cdcl_bench.statistics.significance import LEVEL


def format_comparison(comparison: Comparison, style: str = "table") -> str:
    """As `table`, `markdown` or `latex`."""
    title = "Paired differences with 95% intervals over videos and seeds."
    if any(mean.seeds == 1 for mean in comparison.mean_rows):
        title += " For a method with one seed, they leave out the noise of training."
    tables = [_means_table(comparison), _differences_table(title, comparison.difference_rows)]
    if comparison.gap_rows:
        title = "Differences between gaps: a method's test_iid minus test_ood, less that of the other."
        tables.append(_differences_table(title, comparison.gap_rows))
    return drawn(tables, style)


def with_spread(mean: float, spread: float | None) -> str:
    return f"{mean:.2f}" if spread is None else f"{mean:.2f} ± {spread:.2f}"


def _means_table(comparison: Comparison) -> Table:
    subsets = list(dict.fromkeys(row.subset for row in comparison.mean_rows))
    metrics = list(dict.fromkeys(row.metric for row in comparison.mean_rows))
    cells: dict[tuple[str, str, str], dict[str, str]] = {}
    for row in sorted(comparison.mean_rows, key=lambda row: metrics.index(row.metric)):
        cells.setdefault((row.metric, row.method, str(row.seeds)), {})[row.subset] = with_spread(row.mean, row.spread)
    return Table(
        f"{comparison.source}: mean ± standard deviation over seeds",
        ["metric", "method", "seeds", *subsets],
        [[*key, *(own.get(subset, "-") for subset in subsets)] for key, own in cells.items()],
        labels=2,
    )


def _differences_table(title: str, differences: list[Difference]) -> Table:
    rows = []
    for row in differences:
        p = "<0.001" if row.corrected_p < 0.001 else f"{row.corrected_p:.3f}"
        interval = with_interval(Estimate(row.difference, row.low, row.high), "+")
        rows.append(
            [row.metric, row.subset, row.method, row.against, interval, f"{p} *" if row.corrected_p < LEVEL else p]
        )
    header = ["metric", "subset", "method", "against", "difference", "p"]
    return Table(f"{title} p is Holm-corrected over these {len(rows)} rows.", header, rows, labels=4)
