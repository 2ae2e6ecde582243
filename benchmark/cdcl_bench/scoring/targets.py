"""Find the labels that a prediction file answers."""

from collections.abc import Sequence
from typing import NamedTuple

from cdcl_bench.datasets.companions import Durations
from cdcl_bench.datasets.ids import bare_video
from cdcl_bench.datasets.pooling import with_durations
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.errors import InputError
from cdcl_bench.files.content import PathLike
from cdcl_bench.predictions.matrix import Similarities
from cdcl_bench.predictions.reading import AnyPredictions
from cdcl_bench.scoring.joining import respell_queries, with_label_ids
from cdcl_bench.scoring.matching import mismatch
from cdcl_bench.splits.split import Split, parts_of
from cdcl_bench.splits.store import stored_splits, versions

Splits = str | Split | Sequence[str | Split] | None  # where to look for the labels; None means every built split


class Target(NamedTuple):
    queries: Queries
    split: Split | None = None
    subset: str | None = None
    labels: Queries | None = None  # of the whole split, where the user gave them
    among_others: bool = False  # the file answers other queries too


def find_target(
    given: AnyPredictions, split: Splits, subset: str | None, labels: Queries | None, splits_dir: PathLike
) -> Target:
    """The annotations alone, or else the one subset that the file's queries fit, or else the file's own true spans."""
    if labels is not None and not split:
        if subset:
            raise InputError("--subset needs a split. Pass --split too, or score against the annotations alone.")
        return Target(labels)
    if given.query_ids is None:
        raise InputError(
            f"{given.source}: has no ids. Pass only the file whose order it follows, with --annotations, "
            "or give it ids with cdcl-bench convert."
        )
    candidates = _candidates(split, subset, labels, splits_dir)
    fitting = [target for candidate in candidates if (target := _fit(given, *candidate, labels, among_others=False))]
    if not fitting and subset:
        fitting = [target for candidate in candidates if (target := _fit(given, *candidate, labels, among_others=True))]
    if fitting:
        return _only(fitting, given, is_named=bool(split))

    own_labels = _own_labels(given)
    if own_labels is not None and not split and subset is None:
        return Target(own_labels)
    if not candidates:
        raise InputError(
            f"{given.source}: there is no built split in {splits_dir} to score it on. "
            "Run cdcl-bench make-split, or pass --splits-dir DIR or --annotations FILE."
        )
    raise InputError(
        f"{given.source}: its queries match no subset. Nearest:{_nearest(given, candidates, labels)}\n"
        "Predict every query of one subset, name the one to score with --subset, or pass the labels with "
        "--annotations FILE."
    )


def own_labels_with(durations: Durations, given: AnyPredictions) -> Queries:
    """The true spans that a log holds, completed by a file of durations."""
    own_labels = _own_labels(given)
    if own_labels is None:
        raise InputError(
            f"{durations.source}: holds only durations, and {given.source} has no true spans. "
            "Pass the file of the queries too."
        )
    return with_durations(own_labels, durations.seconds)


def _own_labels(given: AnyPredictions) -> Queries | None:
    asked = None if isinstance(given, Similarities) else given.asked
    return asked if asked is not None and asked.has_windows.any() else None


def _candidates(
    split: Splits, subset: str | None, labels: Queries | None, splits_dir: PathLike
) -> list[tuple[Split, str]]:
    if not split:
        splits = [each for each in stored_splits(splits_dir) if each.built]
    else:
        named = [split] if isinstance(split, str | Split) else split
        splits = [
            found for each in named for found in ([each] if isinstance(each, Split) else versions(each, splits_dir))
        ]
    if subset:
        parts_of(subset)
    if labels is None:
        usable = [each for each in splits if each.built] or splits
    else:
        usable = [each for each in splits if each.manifest.annotations_digest == labels.digest] or splits[-1:]
    return [(each, name) for each in usable for name in ([subset] if subset else each.subsets)]


def _ids(given: AnyPredictions, queries: Queries) -> list[str]:
    """Of the queries that the file answers, as these labels would call them."""
    if isinstance(given, Similarities):
        return respell_queries(given.query_ids or [], queries)
    return with_label_ids(given, queries).query_ids


def _fit(given: AnyPredictions, split: Split, subset: str, labels: Queries | None, among_others: bool) -> Target | None:
    """Sizes and videos are compared first, so that only the labels of a likely subset are read."""
    ids, size = given.query_ids or [], split.size(subset)
    is_text_video = isinstance(given, Similarities) or given.text_video
    if is_text_video and {*map(bare_video, ids)} == {*map(bare_video, split.videos(subset))}:  # V2T, or paragraphs
        return Target(split.queries(subset, labels), split, subset, labels)
    if among_others:
        is_likely = size > 0 and not is_text_video
    elif not isinstance(given, Similarities) and given.asked is not None and size != len(ids):
        is_likely = {*map(bare_video, given.asked.videos)} == {*map(bare_video, split.videos(subset))}
    else:
        is_likely = 0 <= size - len(ids) <= split.manifest.faults.get("no_moment", 0)
    if not is_likely:
        return None
    queries = split.queries(subset, labels)
    answered = set(_ids(given, queries))
    fits = answered >= queries.with_moments().row_of.keys() and (among_others or answered <= queries.row_of.keys())
    return Target(queries, split, subset, labels, among_others) if fits else None


def _only(fitting: list[Target], given: AnyPredictions, is_named: bool) -> Target:
    """Versions of a split may use the same ids for other sentences or times, so the ids alone cannot choose."""
    if given.provenance and given.provenance.questions_digest:
        asked = given.provenance.questions_digest
        fitting = [target for target in fitting if target.queries.questions_digest == asked] or fitting
        trained_on = given.provenance.trained_on_digest
        fitting = [target for target in fitting if target.split and target.split.digest == trained_on] or fitting
        fitting = [target for target in fitting if str(target.split) == given.provenance.trained_on] or fitting
    are_alike = len({_labels_of(target) for target in fitting}) == 1
    if len(fitting) == 1 or (is_named and are_alike):
        return fitting[-1]
    options = "".join(f"\n  --split {target.split}   ({target.subset})" for target in fitting)
    raise InputError(f"{given.source}: is ambiguous: its queries fit several splits. Pass one of:{options}")


def _labels_of(target: Target) -> tuple[str, ...]:
    assert target.split is not None and target.subset is not None
    counts = target.split.manifest.subsets
    return tuple(counts[part].digest for part in parts_of(target.subset) if counts[part].queries)


def _nearest(given: AnyPredictions, candidates: list[tuple[Split, str]], labels: Queries | None) -> str:
    lines = []
    for split, subset in candidates:
        queries = split.queries(subset, labels)
        ids = _ids(given, queries)
        overlap = len(queries.row_of.keys() & ids) / len(queries.row_of.keys() | ids)
        lines.append((-overlap, f"\n  {mismatch(ids, queries.row_of, 'queries', queries.source)}"))
    return "".join(line for _, line in sorted(lines)[:3])
