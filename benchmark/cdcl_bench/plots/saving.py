"""Figures as files that are fit for a paper, and the same bytes each time."""

import io
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from cdcl_bench.errors import InputError
from cdcl_bench.files.atomic import write_bytes
from cdcl_bench.files.authorship import BLANK_SEAL
from cdcl_bench.files.content import PathLike

METADATA: dict[str, dict[str, Any]] = {
    "png": {"Software": BLANK_SEAL},
    "pdf": {"Creator": BLANK_SEAL, "CreationDate": None},
    "svg": {"Creator": BLANK_SEAL, "Date": None},
}


def rendered(figure: Figure, kind: str) -> bytes:
    buffer = io.BytesIO()
    # Publishers refuse the Type 3 fonts that Matplotlib embeds by default.
    with matplotlib.rc_context({"pdf.fonttype": 42, "svg.hashsalt": "cdcl-bench"}):
        figure.savefig(buffer, format=kind, dpi=200, metadata=METADATA[kind])
    return buffer.getvalue()


def saved(figure: Figure, output: PathLike | None) -> Figure:
    if output is not None:
        kind = Path(output).suffix.lower().removeprefix(".")
        if kind not in METADATA:
            raise InputError(f"{output}: the name of a figure must end in .png, .pdf or .svg.")
        write_bytes(output, rendered(figure, kind))
    return figure
