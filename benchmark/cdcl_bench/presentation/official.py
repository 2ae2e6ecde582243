"""A result under the keys, and with the rounding, of a dataset's own evaluator."""

from typing import Any

import numpy as np

from cdcl_bench.arrays import Floats
from cdcl_bench.errors import InputError
from cdcl_bench.measures.average_precision import FULL, LENGTH_GROUPS, RECALL_THRESHOLDS, THRESHOLDS
from cdcl_bench.measures.highlights import LEVELS
from cdcl_bench.predictions.tvr_json import KEYS
from cdcl_bench.scoring.result import TVR_TYPES, Result
from cdcl_bench.tasks import HD, KS, VCMR, VMR, VR

_MOMENT_KEYS = {f"{iou}-r{k}": f"R{k}@{iou}" for iou in (0.5, 0.7) for k in KS}
_TVR_KEYS = {VCMR.name: _MOMENT_KEYS, VMR.name: _MOMENT_KEYS, VR.name: {f"r{k}": f"R@{k}" for k in KS}}


def _percentage(values: Any) -> float:
    return float(np.round(values.mean() * 100, 2)) if len(values) else float("nan")


def official_tvr(result: Result) -> dict[str, dict[str, float | str]]:
    """The keys and rounded values of TVR's evaluator, down to its NaN for a type that has no queries."""
    tasks = [task for task in result.values if task in _TVR_KEYS]
    if not tasks or not all(result.values[task].keys() >= set(_TVR_KEYS[task].values()) for task in tasks):
        raise InputError("The format tvr holds VCMR, VMR and VR at IoU 0.5 and 0.7 only. Choose another format.")
    types = {kind: result.types.get(kind, np.zeros(len(result.queries), bool)) for kind in TVR_TYPES}
    overall: dict[str, dict[str, float | str]] = {}
    by_type: dict[str, dict[str, float | str]] = {}
    for task in tasks:
        columns: dict[str, Floats] = {key: result.values[task][name] for key, name in _TVR_KEYS[task].items()}
        overall[KEYS[task]] = {key: _percentage(values) for key, values in columns.items()}
        if any(rows.any() for rows in types.values()):
            by_type[f"{KEYS[task]}_by_type"] = {
                **{f"{kind}-{key}": _percentage(columns[key][types[kind]]) for kind in types for key in columns},
                "desc_type_ratio": " ".join(f"{kind} {_percentage(rows)}" for kind, rows in types.items()),
            }
    return overall | by_type


def official_qvhighlights(result: Result) -> dict[str, object]:
    """Every key of QVHighlights' evaluator, and the mIoU and lower thresholds that later copies of it add."""
    moments, highlights = (
        {name: float(f"{value:.2f}") for name, value in result.metrics.get(task.name, {}).items()} for task in (VMR, HD)
    )
    if "mAP" not in moments and not highlights:
        raise InputError("The format qvhighlights holds VMR and HD on QVHighlights labels only. Choose another format.")
    brief: dict[str, float] = {}
    sections: dict[str, object] = {}
    for group in (FULL, *LENGTH_GROUPS):
        if f"mAP{group}" in moments:
            name = group.removeprefix("-") or "full"
            brief[f"MR-{name}-mAP"] = moments[f"mAP{group}"]
            by_threshold = {f"{iou:g}": moments[f"mAP{group}@{iou:g}"] for iou in THRESHOLDS}
            sections[name] = {
                "MR-mIoU": moments[f"mIoU{group}"],
                "MR-mAP": by_threshold | {"average": moments[f"mAP{group}"]},
                "MR-R1": {f"{iou:g}": moments[f"R1{group}@{iou:g}"] for iou in RECALL_THRESHOLDS},
            }
    if brief:
        brief |= {
            f"MR-full-{name}": moments[name] for name in ("R1@0.3", "R1@0.5", "R1@0.7", "mAP@0.5", "mAP@0.75", "mIoU")
        }
        brief = dict(sorted(brief.items()))
    for level in LEVELS if highlights else ():
        mean_ap, hit = highlights[f"mAP-{level}"], highlights[f"HIT@1-{level}"]
        sections[f"HL-min-{level}"] = {"HL-mAP": mean_ap, "HL-Hit1": hit}
        brief |= {f"HL-min-{level}-mAP": mean_ap, f"HL-min-{level}-Hit1": hit}
    return {"brief": brief} | dict(sorted(sections.items()))
