"""Build a split from annotations by a criterion."""

from collections.abc import Sequence

from cdcl_bench.datasets.download import fetch
from cdcl_bench.datasets.pooling import assemble
from cdcl_bench.datasets.reading import Annotations
from cdcl_bench.errors import InputError, some
from cdcl_bench.files.content import PathLike
from cdcl_bench.splits.assignment import PERCENTAGES, assign, parse_percentages
from cdcl_bench.splits.importing import import_inputs
from cdcl_bench.splits.manifest import IMPORTED, Parameters
from cdcl_bench.splits.sources import as_in_recipe, read_inputs
from cdcl_bench.splits.split import Split
from cdcl_bench.splits.store import BUNDLED, DEFAULT_DIR, DEFAULT_NAME, check_name, recipes
from cdcl_bench.splits.writing import store_split


def make_split(
    name: str = DEFAULT_NAME,
    annotations: Annotations = (),
    *,
    criterion: str | None = None,
    seed: int | None = None,
    shares: str | Sequence[float] | None = None,
    splits_dir: PathLike = DEFAULT_DIR,
) -> Split:
    """Split annotations by video into train, val, test_iid and test_ood, and write the subset files.

    `shares` are the percentages of the videos in those four, by default 70/5/5/20.
    The same annotations and parameters reproduce their version; anything else becomes the next one.
    A built-in name downloads its annotations if none are given, and keeps version 1 for its recipe.
    """
    recipe = recipes().get(check_name(name))
    inputs = read_inputs(annotations)
    if not inputs and not recipe:
        raise InputError(f"{name} is not a built-in split ({some(recipes(), 10)}). Pass its files with --annotations.")
    parameters = _parameters(name, recipe.parameters if recipe else Parameters("density", 0), criterion, seed, shares)
    if recipe:
        inputs = as_in_recipe(name, recipe, inputs or read_inputs(list(fetch(recipe.sources))))
    for subset in recipe.listed if recipe else ():
        inputs += read_inputs(BUNDLED / name / f"{subset}.txt", subset)
    if parameters.criterion == IMPORTED:
        return import_inputs(name, parameters, inputs, splits_dir)
    queries = assemble([each.file for each in inputs])
    assignment = assign(queries, parameters.criterion, parameters.seed, parameters.shares)
    return store_split(name, parameters, inputs, queries, assignment, splits_dir)


def _parameters(
    name: str, usual: Parameters, criterion: str | None, seed: int | None, shares: str | Sequence[float] | None
) -> Parameters:
    if usual.criterion == IMPORTED:
        if criterion not in (None, usual.test_criterion) or seed or shares:
            raise InputError(f"{name} keeps its dataset's own subsets. Leave out --criterion, --seed and --shares.")
        return usual
    if criterion == IMPORTED:
        raise InputError("To keep a dataset's own subsets, use import-split.")
    percentages = usual.shares if shares is None else parse_percentages(shares)
    return Parameters(
        criterion or usual.criterion,
        usual.seed if seed is None else seed,
        shares=None if percentages == PERCENTAGES else percentages,
    )
