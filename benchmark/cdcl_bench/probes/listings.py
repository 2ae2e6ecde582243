"""The lines of a probe's `queries.jsonl` and `edits.jsonl`."""

from typing import Any

import msgspec

from cdcl_bench.datasets import tvr
from cdcl_bench.datasets.columns import Query
from cdcl_bench.datasets.ids import as_json_id
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.files.json_text import loads
from cdcl_bench.probes.planning import Plan

RATED_CLIP_SECONDS = 2  # of QVHighlights' saliency labels


def edit_lines(plan: Plan) -> bytes:
    clip_seconds = plan.probe.manifest.parameters.clip_seconds
    records = [
        {
            "video": name,
            "pieces": [
                {"video": video, "start": round(first * clip_seconds, 6), "end": round(stop * clip_seconds, 6)}
                for video, first, stop in edit.pieces
            ],
        }
        for name, edit in zip(plan.probe.queries.video_ids, plan.edits, strict=True)
    ]
    return msgspec.json.Encoder().encode_lines(records)


def query_lines(plan: Plan) -> bytes:
    probe, queries = plan.probe, list(plan.probe.queries)
    for query, source, trial, edit in zip(queries, plan.sources, probe.trials, plan.edits, strict=True):
        record = msgspec.to_builtins(trial)
        if probe.queries.protocol == "qvhighlights":
            record |= _qvhighlights_keys(query, source, edit.shift * probe.manifest.parameters.clip_seconds)
        query.record = msgspec.json.encode(record)
    return tvr.lines(Queries(queries, probe.queries.protocol, probe.queries.source))


def _qvhighlights_keys(query: Query, source: Query, shift: float) -> dict[str, Any]:
    """The keys that code for QVHighlights reads. Its rated clips move too, if they move by whole clips."""
    keys: dict[str, Any] = {
        "qid": as_json_id(query.id),
        "query": query.text,
        "vid": query.video,
        "relevant_windows": query.windows,
    }
    original = loads(source.record, msgspec.json.Decoder()) if source.record else {}
    if original.get("saliency_scores") and shift % RATED_CLIP_SECONDS == 0:
        keys["relevant_clip_ids"] = [clip + int(shift // RATED_CLIP_SECONDS) for clip in original["relevant_clip_ids"]]
        keys["saliency_scores"] = original["saliency_scores"]
    return keys
