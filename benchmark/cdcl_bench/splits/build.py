"""Build a split from annotations by a criterion."""

from cdcl_bench.datasets.columns import Rows
from cdcl_bench.datasets.download import fetch, git_blob_id
from cdcl_bench.datasets.pooling import assemble
from cdcl_bench.datasets.reading import Paths, path_list, read_annotations, read_file
from cdcl_bench.errors import InputError, some
from cdcl_bench.files.content import PathLike, read_content
from cdcl_bench.splits.assignment import SUBSETS, assign
from cdcl_bench.splits.split import Parameters, Split
from cdcl_bench.splits.store import DEFAULT_DIR, DEFAULT_NAME, Recipe, check_name, recipes
from cdcl_bench.splits.writing import store_split


def make_split(
    name: str = DEFAULT_NAME,
    annotations: Paths = (),
    *,
    criterion: str | None = None,
    seed: int | None = None,
    splits_dir: PathLike = DEFAULT_DIR,
) -> Split:
    """Split annotations by video into train, val, test_iid and test_ood, and write the subset files.

    The same annotations and parameters reproduce their version; anything else becomes the next one.
    A built-in name downloads its annotations if none are given, and keeps version 1 for its recipe.
    """
    recipe = recipes().get(check_name(name))
    paths = path_list(annotations)
    if not paths and not recipe:
        raise InputError(f"{name} is not a built-in split ({some(recipes(), 10)}). Pass its files with --annotations.")
    if recipe:
        paths = paths or list(fetch(recipe.sources))
        _check_own_sources(name, recipe, paths)
    usual = recipe.parameters if recipe else Parameters("density", 0)
    parameters = Parameters(criterion or usual.criterion, usual.seed if seed is None else seed)
    queries = read_annotations(paths).sorted()
    placement = assign(queries, parameters.criterion, parameters.seed)
    subsets = {
        part: queries.on_videos(v for v, placed in placement.items() if placed.subset == part) for part in SUBSETS
    }
    return store_split(name, parameters, {"annotations": paths}, queries, subsets, placement, splits_dir)


def _check_own_sources(name: str, recipe: Recipe, paths: list[PathLike]) -> None:
    by_blob = {source.git_blob: source for source in recipe.sources}
    by_content = {source.content: source for source in recipe.sources}
    given = [by_blob.get(git_blob_id(read_content(path).data)) or by_content.get(_digest(path)) for path in paths]
    strangers = [path for path, source in zip(paths, given, strict=True) if source is None]
    missing = [source.name for source in recipe.sources if source not in given]
    if strangers or missing:
        fault = f"{some(strangers)} is not among them" if strangers else f"{some(missing)} is missing"
        fitting = [other for other, its in recipes().items() if set(its.sources) == set(given)]
        raise InputError(
            f"{name} is built from the official {some(source.name for source in recipe.sources)}, and {fault}. "
            f"For these annotations, use another name: cdcl-bench make-split {fitting[-1] if fitting else 'NAME'} ..."
        )


def _digest(path: PathLike) -> str:
    file = read_file(path)
    return assemble([file]).digest if isinstance(file, Rows) else ""
