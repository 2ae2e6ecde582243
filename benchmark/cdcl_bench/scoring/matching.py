"""Find the split and subset that a prediction file answers, from its query ids."""

from typing import NamedTuple

from cdcl_bench.datasets.queries import Queries
from cdcl_bench.errors import InputError
from cdcl_bench.files.content import PathLike
from cdcl_bench.measures.guesses import mismatch
from cdcl_bench.splits.split import Split, parts_of
from cdcl_bench.splits.store import stored_splits, versions


class Target(NamedTuple):
    queries: Queries
    split: Split | None = None
    subset: str | None = None
    labels: Queries | None = None  # of the whole split, where the user gave them


def find_target(
    ids: list[str],
    source: str,
    split: str | Split | None,
    subset: str | None,
    labels: Queries | None,
    splits_dir: PathLike,
    by_video: bool = False,
) -> Target:
    """The labels to score against. Of the versions of a named split, the newest that fits is taken.

    With `by_video`, the ids are those of videos.
    """
    if labels is not None and split is None:
        if subset:
            raise InputError("--subset needs a split. Pass --split too, or score against the annotations alone.")
        return Target(labels)
    if split is None:
        splits = [each for each in stored_splits(splits_dir) if each.built]
    else:
        splits = [split] if isinstance(split, Split) else versions(split, splits_dir)
    if not splits:
        raise InputError(
            f"{source}: there is no built split in {splits_dir} to score it on. "
            "Run cdcl-bench make-split, or pass --splits-dir DIR or --annotations FILE."
        )
    if subset:
        parts_of(subset)
    usable = [each for each in splits if each.built or labels is not None] or splits
    candidates = [(each, name) for each in usable for name in ([subset] if subset else each.subsets)]
    given = set(ids)
    fitting = []
    for each, name in reversed(candidates):
        if set(each.videos(name)) == given if by_video else each.size(name) == len(given):
            queries = each.queries(name, labels)
            if not by_video and queries.row_of.keys() != given:
                continue
            fitting.append(Target(queries, each, name, labels))
            if split is not None:
                break
    if len(fitting) == 1:
        return fitting[0]
    if fitting:
        options = "".join(f"\n  --split {target.split}   ({target.subset})" for target in reversed(fitting))
        raise InputError(f"{source}: its queries fit several splits. Pass one of:{options}")
    raise InputError(
        f"{source}: its queries match no subset. Nearest:{_nearest(ids, candidates, labels)}\n"
        "Predict every query of one subset, or pass the labels with --annotations FILE."
    )


def _nearest(ids: list[str], candidates: list[tuple[Split, str]], labels: Queries | None) -> str:
    given = set(ids)
    subsets = [split.queries(name, labels) for split, name in candidates]
    subsets.sort(key=lambda queries: -len(given & queries.row_of.keys()) / len(given | queries.row_of.keys()))
    return "".join(f"\n  {mismatch(ids, queries.row_of, 'queries', queries.source)}" for queries in subsets[:3])
