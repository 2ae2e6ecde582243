"""The keys that our JSON files of predictions begin with. Official evaluators pass over them."""

import msgspec

from cdcl_bench.files.authorship import BLANK_SEAL
from cdcl_bench.predictions.provenance import Provenance
from cdcl_bench.predictions.ranking import FORMAT_VERSION, Predictions


class Head(msgspec.Struct):
    format_version: int = 1
    provenance: Provenance | None = None


def head_of(predictions: Predictions) -> dict[str, object]:
    head: dict[str, object] = {"format_version": FORMAT_VERSION, "written_by": BLANK_SEAL}
    if predictions.provenance:
        head["provenance"] = predictions.provenance
    return head
