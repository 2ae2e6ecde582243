"""Store existing train, val and test files as a versioned split."""

import logging
from collections import Counter
from dataclasses import replace

import numpy as np

from cdcl_bench.datasets.columns import Columns, Rows, pick
from cdcl_bench.datasets.companions import Durations
from cdcl_bench.datasets.faults import describe_equal_sentences
from cdcl_bench.datasets.pooling import File, assemble, common_protocol, with_one_spelling
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.datasets.reading import Annotations
from cdcl_bench.errors import InputError, some
from cdcl_bench.files.content import PathLike
from cdcl_bench.splits.assignment import SUBSETS, TEST_IID, TRAIN, Assignment, divide_test, random_order
from cdcl_bench.splits.manifest import IMPORTED, Parameters
from cdcl_bench.splits.sources import Input, as_in_recipe, read_inputs
from cdcl_bench.splits.split import Split
from cdcl_bench.splits.store import DEFAULT_DIR, check_name, recipes
from cdcl_bench.splits.writing import store_split

log = logging.getLogger(__name__)

_SUBSET_OF_ROLE = {"train": "train", "val": "val", "test": "test_iid", "test-iid": "test_iid", "test-ood": "test_ood"}


def import_split(
    name: str,
    *,
    train: Annotations = (),
    val: Annotations = (),
    test: Annotations = (),
    test_iid: Annotations = (),
    test_ood: Annotations = (),
    annotations: Annotations = (),
    criterion: str | None = None,
    hold_out: float = 0.0,
    seed: int = 0,
    splits_dir: PathLike = DEFAULT_DIR,
) -> Split:
    """Each subset is annotation files, or lists of videos whose queries are in `annotations`, as are any durations.

    A `criterion` divides `test` into test_iid and test_ood by the density of the training moments. Without one,
    `test` is stored as test_iid. `hold_out` moves that fraction of the training videos to val, and as many to test,
    where those are not given.
    """
    recipe = recipes().get(check_name(name))
    if recipe and recipe.parameters.criterion != IMPORTED:
        raise InputError(f"{name} is a built-in split. Give yours another name.")
    roles = {"train": train, "val": val, "test": test, "test-iid": test_iid, "test-ood": test_ood}
    inputs = [each for role, labels in roles.items() for each in read_inputs(labels, role)]
    given = {each.role for each in inputs}
    if not given:
        raise InputError("Pass the files of the subsets with --train, --val, and --test or --test-iid and --test-ood.")
    if "test" in given and given & {"test-iid", "test-ood"}:
        raise InputError("Pass either --test, or --test-iid and --test-ood.")
    if criterion and not given >= {"train", "test"}:
        raise InputError("--criterion divides --test by the moments of --train. Pass both.")
    if not 0 <= hold_out < 0.5:
        raise InputError("--hold-out must be a fraction from 0 to below 0.5.")
    inputs += read_inputs(annotations)
    if recipe and as_in_recipe(name, recipe, inputs) != inputs:
        raise InputError(f"{name} is a built-in split with other subsets. Give yours another name.")
    parameters = Parameters(IMPORTED, seed if hold_out else 0, hold_out, test_criterion=criterion)
    return import_inputs(name, parameters, inputs, splits_dir)


def import_inputs(name: str, parameters: Parameters, inputs: list[Input], splits_dir: PathLike) -> Split:
    given = _with_distinct_ids(_read_subsets(inputs))
    if parameters.hold_out:
        given |= _held_out(given, parameters.hold_out, parameters.seed)
    parts = [replace(queries.columns, subsets=[part] * len(queries)) for part, queries in given.items()]
    protocol = common_protocol({queries.protocol for queries in given.values()}, "The subsets")
    queries = Queries(with_one_spelling(Columns.concatenate(parts)), protocol, "the subsets together")
    queries.require("split", times=False)

    subset = np.array([SUBSETS.index(part) for part in queries.subsets])
    scores: dict[str, float] = {}
    train_rows, test_rows = np.flatnonzero(subset == TRAIN), np.flatnonzero(subset >= TEST_IID)
    test = queries.take(test_rows)
    if parameters.test_criterion:
        train = queries.take(train_rows)
        train.source, test.source = given["train"].source, given["test_iid"].source
        subset[test_rows], scores = divide_test(test, train, parameters.test_criterion)
    if not test.has_windows.any() and (warning := describe_equal_sentences(test)):
        log.warning("In the test set, %s", warning)
    return store_split(name, parameters, inputs, queries, Assignment(subset, scores), splits_dir)


def _read_subsets(inputs: list[Input]) -> dict[str, Queries]:
    common = [each.file for each in inputs if each.role == "annotations"]
    durations = [file for file in common if isinstance(file, Durations)]
    numbered = Counter[str]()  # queries without ids are counted on from train to test
    subsets = {}
    for role, subset in _SUBSET_OF_ROLE.items():
        own = [_marked_as(role, each.file) for each in inputs if each.role == role]
        if own:
            has_queries = any(isinstance(file, Rows) for file in own)
            subsets[subset] = assemble([*own, *(durations if has_queries else common)], numbered)
    return subsets


def _marked_as(role: str, file: File) -> File:
    """A file that marks the subset of each query, as MSR-VTT's does, gives those of this one."""
    if not isinstance(file, Rows) or role not in file.columns.subsets:
        return file
    return file._replace(columns=file.columns.take(np.flatnonzero(np.array(file.columns.subsets) == role)))


def _with_distinct_ids(given: dict[str, Queries]) -> dict[str, Queries]:
    """Where each file numbers its queries from 0, the test ids stay and an earlier subset's ids get its name."""
    later: dict[str, tuple[str, str]] = {}  # the video and sentence of each id in the subsets after this one
    distinct = {}
    for part, queries in reversed(given.items()):
        questions = list(zip(queries.video_ids, queries.texts, strict=True))
        repeated = [name for name in queries.ids if name in later]
        if twice := [name for name in repeated if later[name] == questions[queries.row_of[name]]]:
            raise InputError(
                f"{queries.source}: these queries of {part} are in another subset too: {some(twice)}. "
                "Keep each query in one subset."
            )
        ids = queries.ids
        if repeated:
            ids = [f"{part}-{name}" for name in ids]
            log.warning(
                "%s: uses ids of another subset for other queries (%s). So every id in %s now begins with `%s-`, "
                "and its features and predictions must use these ids.",
                *(queries.source, some(repeated, 3), part, part),
            )
        later.update(zip(ids, questions, strict=True))
        distinct[part] = Queries(replace(queries.columns, ids=ids), queries.protocol, queries.source)
    return distinct


def _held_out(given: dict[str, Queries], fraction: float, seed: int) -> dict[str, Queries]:
    """The missing subsets, drawn from train, and what is left of train."""
    missing = [] if "val" in given else ["val"]
    if "test_iid" not in given and "test_ood" not in given:
        missing.append("test_iid")
    videos = given["train"].videos if "train" in given else []
    videos = pick(videos, random_order(videos, seed))
    count = round(fraction * len(videos))
    if not 0 < count * len(missing) < len(videos):
        raise InputError(
            f"--hold-out needs a missing val or test, and training videos to spare; there are {len(videos)}."
        )
    videos_of = {part: videos[i * count : (i + 1) * count] for i, part in enumerate(missing)}
    videos_of["train"] = videos[count * len(missing) :]
    return {part: given["train"].on_videos(own) for part, own in videos_of.items()}
