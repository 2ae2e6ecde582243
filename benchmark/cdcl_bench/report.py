"""One self-contained HTML page about a submission."""

import base64
from pathlib import Path

from matplotlib.figure import Figure

from cdcl_bench.diagnosis import BREAKDOWNS, Diagnosis
from cdcl_bench.errors import InputError
from cdcl_bench.files.atomic import write_bytes
from cdcl_bench.files.content import PathLike
from cdcl_bench.plots.diagnosis import plot_predictions, plot_prior, plot_recall
from cdcl_bench.plots.saving import rendered
from cdcl_bench.presentation.pages import page
from cdcl_bench.presentation.scores import result_tables
from cdcl_bench.presentation.verdict import verdict


def write_report(diagnosis: Diagnosis, output: PathLike, *, title: str | None = None) -> list[str]:
    """Write the page, and return its verdict."""
    if Path(output).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{output}: the name of a report must end in .html.")
    sentences = verdict(diagnosis)
    html = page(
        "report.html",
        title=title or Path(diagnosis.source).name,
        diagnosis=diagnosis,
        sentences=sentences,
        heatmaps=_embedded(plot_predictions(diagnosis)),
        recalls={
            by: _embedded(plot_recall(diagnosis, by=by)) for by in BREAKDOWNS if by != "type" or diagnosis.result.types
        },
        prior=_embedded(plot_prior(diagnosis)),
        tables=result_tables(diagnosis.result),
    )
    write_bytes(output, html)
    return sentences


def _embedded(figure: Figure) -> str:
    return "data:image/png;base64," + base64.b64encode(rendered(figure, "png")).decode()
