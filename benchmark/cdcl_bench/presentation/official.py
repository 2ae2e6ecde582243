"""A result under the keys, and with the rounding, of a dataset's own evaluator."""

import numpy as np

from cdcl_bench.errors import InputError
from cdcl_bench.measures.average_precision import LENGTH_GROUPS, THRESHOLDS
from cdcl_bench.measures.recall import KS
from cdcl_bench.predictions.tvr_json import KEYS
from cdcl_bench.scoring.result import TVR_TYPES, Result


def official_tvr(result: Result) -> dict[str, dict[str, float | str]]:
    """The keys and rounded values of TVR's evaluator, down to its NaN for a type that has no queries."""

    def percent(values: np.ndarray) -> float:
        return float(np.round(values.mean() * 100, 2)) if len(values) else float("nan")

    types = {kind: result.types.get(kind, np.zeros(len(result.queries), bool)) for kind in TVR_TYPES}
    overall: dict[str, dict[str, float | str]] = {}
    by_type: dict[str, dict[str, float | str]] = {}
    for task, columns in result.values.items():
        if task == "VR":
            names = {f"r{k}": f"R@{k}" for k in KS}
        else:
            names = {f"{threshold}-r{k}": f"R{k}@{threshold}" for threshold in (0.5, 0.7) for k in KS}
        if task not in KEYS or not set(names.values()) <= columns.keys():
            raise InputError("The format tvr holds VCMR, VMR and VR at IoU 0.5 and 0.7 only. Choose another format.")
        overall[KEYS[task]] = {key: percent(columns[name]) for key, name in names.items()}
        if any(rows.any() for rows in types.values()):
            by_type[f"{KEYS[task]}_by_type"] = {
                **{
                    f"{t}-{key}": percent(columns[name][rows])
                    for t, rows in types.items()
                    for key, name in names.items()
                },
                "desc_type_ratio": " ".join(f"{kind} {percent(rows)}" for kind, rows in types.items()),
            }
    return overall | by_type


def official_qvhighlights(result: Result) -> dict[str, object]:
    """The moment-retrieval part of what QVHighlights' evaluator writes."""
    figures = {name: float(f"{value:.2f}") for name, value in result.metrics.get("VMR", {}).items()}
    if "mAP" not in figures:
        raise InputError("The format qvhighlights holds VMR on QVHighlights labels only. Choose another format.")
    groups = {"full": ""} | {name: f"-{name}" for name in LENGTH_GROUPS if f"mAP-{name}" in figures}
    brief = {f"MR-full-{name}": figures[name] for name in ("R1@0.5", "R1@0.7", "mAP@0.5", "mAP@0.75")}
    brief |= {f"MR-{name}-mAP": figures[f"mAP{suffix}"] for name, suffix in groups.items()}
    return {"brief": dict(sorted(brief.items()))} | {
        name: {
            "MR-mAP": {f"{t:g}": figures[f"mAP{suffix}@{t:g}"] for t in THRESHOLDS}
            | {"average": figures[f"mAP{suffix}"]},
            "MR-R1": {f"{t:g}": figures[f"R1{suffix}@{t:g}"] for t in THRESHOLDS},
        }
        for name, suffix in groups.items()
    }
