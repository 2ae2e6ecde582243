"""Find splits and recipes, in the user's folder and among those that come with the package."""

import re
from pathlib import Path

import msgspec

from cdcl_bench.datasets.download import Source
from cdcl_bench.errors import InputError, some
from cdcl_bench.files.content import PathLike, read_content
from cdcl_bench.files.json_text import decode
from cdcl_bench.splits.manifest import Parameters
from cdcl_bench.splits.split import Split

DEFAULT_NAME = "tvr-ood"
DEFAULT_DIR = "splits"
_PACKAGE = Path(__file__).parents[1]
# A wheel carries the checkout's splits/ folder inside the package.
BUNDLED = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parents[1] / "splits"


class Recipe(msgspec.Struct):
    """What version 1 of a built-in name is made from."""

    description: str
    parameters: Parameters
    sources: list[Source]
    listed: tuple[str, ...] = ()  # the subsets whose videos are listed beside the recipe, as SUBSET.txt


def check_name(name: str) -> str:
    """Names become folders, on any system, so they are plain."""
    if not re.fullmatch(r"[A-Za-z0-9](?:[A-Za-z0-9._-]{0,98}[A-Za-z0-9])?", name):
        raise InputError(f"{name!r} cannot be a name. Use up to 100 letters and digits, with '.', '_' or '-' between.")
    return name


def recipes() -> dict[str, Recipe]:
    paths = sorted(BUNDLED.glob("*/recipe.json"), key=lambda path: path.parent.name)
    return {path.parent.name: decode(read_content(path), Recipe) for path in paths}


def stored_splits(splits_dir: PathLike = DEFAULT_DIR, name: str = "*") -> list[Split]:
    """Every version, by name and then oldest first. The user's copy stands in for a bundled one."""
    bundled = [path for path in BUNDLED.glob(f"{name}/v1/manifest.json") if (path.parents[1] / "recipe.json").exists()]
    folders = {
        (path.parents[1].name, int(path.parent.name[1:])): (path.parent, paths is bundled)
        for paths in (bundled, Path(splits_dir).glob(f"{name}/v*/manifest.json"))
        for path in paths
        if path.parent.name[1:].isdecimal()
    }
    return [Split.open(*folders[key]) for key in sorted(folders)]


def versions(reference: str, splits_dir: PathLike = DEFAULT_DIR) -> list[Split]:
    """The versions that NAME or NAME@vN stands for, oldest first."""
    name, _, version = reference.partition("@")
    found = stored_splits(splits_dir, check_name(name))
    if not found and name in recipes():
        raise InputError(f"{name} is not built in {splits_dir}. Build it with: cdcl-bench make-split {name}")
    chosen = [split for split in found if not version or version.removeprefix("v") == str(split.manifest.version)]
    if not chosen:
        known = some(found or stored_splits(splits_dir), 10) or "none"
        raise InputError(f"There is no split {reference} in {splits_dir}. Known: {known}.")
    return chosen


def load_split(reference: str | Split = DEFAULT_NAME, splits_dir: PathLike = DEFAULT_DIR) -> Split:
    """Open NAME@vN, or the newest version of NAME."""
    return reference if isinstance(reference, Split) else versions(reference, splits_dir)[-1]
