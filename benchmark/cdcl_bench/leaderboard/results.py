"""`results.json`: the figures that an entry's predictions give, and all that a site needs of them."""

import math
from collections.abc import Container, Iterator, Sequence
from typing import Any

import msgspec

from cdcl_bench.statistics.resampling import Estimate
from cdcl_bench.statistics.significance import Evidence
from cdcl_bench.tasks import TASKS

FORMAT_VERSION = 2
DECIMALS = 6
TOLERANCE = 1e-5


class Figure(msgspec.Struct, array_like=True):
    """The mean over seeds, its 95% interval over videos, and the standard deviation over seeds."""

    value: float
    low: float
    high: float
    spread: float | None


class Gaps(msgspec.Struct, array_like=True):
    """Test-IID minus test-OOD in the headline measure."""

    raw: Estimate | None
    length_matched: Estimate | None


class Lead(msgspec.Struct):
    """How far the ranked figure is above that of the strongest blind baseline, on the same queries."""

    blind: str
    blind_figure: float
    difference: Estimate


class TaskResults(msgspec.Struct):
    figures: dict[str, dict[str, Figure]]  # subset, then measure
    gap: Gaps | None
    evidence: Evidence  # for the paired tests, so that a site can be built without the labels
    lead: Lead | None = None


class Searched(msgspec.Struct, frozen=True):
    """The gallery."""

    name: str
    videos: int
    standard: bool


class ProbeResults(msgspec.Struct):
    verdict: str
    measure: str
    anywhere: Estimate  # the measure's mean over the places that each moment was moved to
    queries: int
    left_out: int


class Results(msgspec.Struct, omit_defaults=True):
    format_version: int
    basis: list[str]
    gallery: Searched
    tasks: dict[str, TaskResults]
    probe: ProbeResults | None = None
    by_paragraph: bool = False  # each video had one text, which joins its sentences

    def encoded(self) -> bytes:
        return msgspec.json.encode(_rounded(msgspec.to_builtins(self))) + b"\n"


def ranked_group(groups: Container[str]) -> str:
    """The queries that entries are ranked on."""
    return "test_ood" if "test_ood" in groups else "all"


def first_difference(stored: Results, fresh: Results, ious: Sequence[float]) -> str | None:
    """The first stored figure that the predictions do not give.

    What is not compared is never shown as checked either: a checked entry is shown with its `fresh` results.
    """
    old, new = _plain(stored), _plain(fresh)
    old["format_version"] = new["format_version"]
    for task in old["tasks"].keys() & new["tasks"].keys():
        _leave_out_other_measures(old["tasks"][task], TASKS[task].measures(ious))
        if stored.format_version == 1:
            _leave_out_corrections(old["tasks"][task], new["tasks"][task])
    return next(_differences(old, new, []), None)


def _plain(results: Results) -> dict[str, Any]:
    return msgspec.json.decode(msgspec.json.encode(results), type=dict[str, Any])


def _leave_out_other_measures(old: dict[str, Any], known: Container[str]) -> None:
    """Those that the entry's author registered, and that this process therefore cannot compute."""
    for group, figures in old["figures"].items():
        old["figures"][group] = {name: figure for name, figure in figures.items() if name in known}


def _leave_out_corrections(old: dict[str, Any], new: dict[str, Any]) -> None:
    """Format 1 had no lead. Its gaps were right, but their intervals were too narrow where few queries varied."""
    del old["lead"], new["lead"]
    if old["gap"] and new["gap"]:
        pairs = [(before[0], now[0]) for before, now in zip(old["gap"], new["gap"], strict=True) if before and now]
        old["gap"], new["gap"] = [before for before, _ in pairs], [now for _, now in pairs]


def _differences(stored: Any, fresh: Any, place: list[str]) -> Iterator[str]:
    if isinstance(stored, dict) and isinstance(fresh, dict):
        holds_measures = place[-2:-1] == ["figures"]
        for key in stored if holds_measures else stored | fresh:
            yield from _differences(stored.get(key), fresh.get(key), [*place, key])
    elif isinstance(stored, list) and isinstance(fresh, list) and len(stored) == len(fresh):
        for old, new in zip(stored, fresh, strict=True):
            yield from _differences(old, new, place)
    elif not _equal(stored, fresh):
        yield f"{' '.join(place)}: {str(stored)[:40]} against {str(fresh)[:40]}"


def _equal(stored: object, fresh: object) -> bool:
    if isinstance(stored, float) and isinstance(fresh, float):
        return math.isclose(stored, fresh, abs_tol=TOLERANCE)
    return stored == fresh


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _rounded(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_rounded(item) for item in value]
    return round(value, DECIMALS) if isinstance(value, float) else value
