"""One self-contained HTML page about a model's moment predictions."""

import base64
import re
from pathlib import Path

from matplotlib.figure import Figure

from cdcl_bench.diagnosis import BREAKDOWNS, Diagnosis
from cdcl_bench.errors import InputError
from cdcl_bench.files.atomic import check_writable, write_bytes
from cdcl_bench.files.content import PathLike
from cdcl_bench.plots.density import heatmap_figures
from cdcl_bench.plots.diagnosis import heatmap_panels, plot_recall
from cdcl_bench.plots.places import plot_places
from cdcl_bench.plots.saving import rendered
from cdcl_bench.presentation import probes, verdict
from cdcl_bench.presentation.pages import page
from cdcl_bench.presentation.scores import result_tables
from cdcl_bench.probes.result import ProbeResult
from cdcl_bench.tasks import TASKS

QUERY_TYPES = {"v": "needs the picture only", "t": "needs the subtitles only", "vt": "needs both"}  # TVR's
UNTELLING_NAME = re.compile(
    r"(seed|s(?=\d)|run|test|val|preds?|predictions?|results?|submission|best|[-_\d])*", re.IGNORECASE
)


def write_report(
    diagnosis: Diagnosis,
    output: PathLike,
    *,
    title: str | None = None,
    probe: ProbeResult | None = None,
    failures: int = 10,
    back: tuple[str, str] | None = None,
) -> list[str]:
    """Write the page, and return its findings as sentences, the conclusion first.

    `probe` is the same model's result on a probe. `failures` is how many misses to draw, each with its sentence.
    `back` is the text and the address of a link at the top.
    """
    check_report_name(output)
    if probe:
        conclusion, details = [probes.conclusion(probe)], [verdict.summary(diagnosis), *verdict.details(diagnosis)]
    else:
        conclusion, details = [verdict.summary(diagnosis), verdict.NO_CAUSE], verdict.details(diagnosis)
    html = page(
        "report.html",
        title=title
        or f"{method_name(diagnosis) or TASKS[diagnosis.task].title} on {Path(diagnosis.result.queries.source).name}",
        back=back,
        diagnosis=diagnosis,
        task=TASKS[diagnosis.task],
        conclusion=conclusion,
        details=details,
        commands=verdict.probe_commands(diagnosis),
        probe_tables=probes.evidence_tables(probe) if probe else [],
        places=_embedded(plot_places(probe)) if probe and probe.findings else None,
        heatmaps=_heatmaps(diagnosis),
        recalls={by: _embedded(plot_recall(diagnosis, by=by)) for by in BREAKDOWNS if diagnosis.slices(by)},
        query_types={name: meaning for name, meaning in QUERY_TYPES.items() if name in diagnosis.result.types},
        failures=diagnosis.failures(failures),
        tables=result_tables(diagnosis.result),
    )
    write_bytes(output, html)
    return [*conclusion, *details]


def check_report_name(output: PathLike) -> None:
    if Path(output).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{output}: the name of a report must end in .html.")
    check_writable(output)


def method_name(diagnosis: Diagnosis) -> str | None:
    """The name that the file records. Or else its own, or its folder's if that says more, as in `xml/seed0.json`."""
    provenance = diagnosis.result.predictions.provenance
    if provenance and provenance.model:
        return provenance.model
    path = Path(diagnosis.source)
    if path.is_file():
        stem = Path(path.name.removesuffix(".gz")).stem
        for name in (stem, path.parent.name):
            if name != ".." and not UNTELLING_NAME.fullmatch(name):
                return name
    return None


def _heatmaps(diagnosis: Diagnosis) -> dict[str, str]:
    """One figure for each, so that a narrow screen can stack them."""
    panels = heatmap_panels(diagnosis)
    try:
        figures = heatmap_figures(panels, [[name] for name in panels])
    except InputError:  # moments that are too few or too alike have no density
        return {}
    return dict(zip(panels, map(_embedded, figures), strict=True))


def _embedded(figure: Figure) -> str:
    return "data:image/png;base64," + base64.b64encode(rendered(figure, "png")).decode()
