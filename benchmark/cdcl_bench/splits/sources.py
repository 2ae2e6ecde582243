"""The files that a split is built from, each read once, and whether they are those of a built-in recipe."""

import hashlib
from pathlib import Path
from typing import NamedTuple

import msgspec

from cdcl_bench.datasets import tvr
from cdcl_bench.datasets.columns import Rows
from cdcl_bench.datasets.download import Source, git_blob_id
from cdcl_bench.datasets.pooling import File, assemble
from cdcl_bench.datasets.reading import Annotations, parse, path_list, read_annotations
from cdcl_bench.errors import InputError, some
from cdcl_bench.features.store import INDEX, Store
from cdcl_bench.files.content import Content, read_content
from cdcl_bench.splits.manifest import SourceFile
from cdcl_bench.splits.store import Recipe, recipes


class Input(NamedTuple):
    role: str  # the option that passed it
    name: str
    content: Content
    file: File

    def record(self) -> SourceFile:
        return SourceFile(self.name, hashlib.sha256(self.content.data).hexdigest(), self.role)


def read_inputs(given: Annotations, role: str = "annotations") -> list[Input]:
    """Labels in memory are recorded as the file that they would be."""
    if hasattr(given, "columns"):  # a DataFrame, or Queries
        content = Content(f"the table of {role}", tvr.lines(read_annotations(given)))
        return [Input(role, content.name, content, parse(content))]
    inputs = []
    for path in path_list(given):
        content = _durations_in_store(Path(path)) if Path(path, INDEX).is_file() else read_content(path)
        inputs.append(Input(role, Path(path).name, content, parse(content)))
    return inputs


def _durations_in_store(folder: Path) -> Content:
    """`extract videos` notes how long each video is, which a spreadsheet of moments seldom says."""
    durations = {video: {"duration": entry.seconds} for video, entry in Store(folder).entries.items() if entry.seconds}
    if not durations:
        raise InputError(f"{folder}: records no durations. Only the features of cdcl-bench extract videos do.")
    return Content(str(folder), msgspec.json.encode(durations))


def as_in_recipe(name: str, recipe: Recipe, inputs: list[Input]) -> list[Input]:
    """The inputs in the recipe's order and roles. Any other files than the recipe's are refused."""
    given = [_source_of(each, recipe) for each in inputs]
    strangers = [each.content.name for each, source in zip(inputs, given, strict=True) if source is None]
    missing = [source.name for source in recipe.sources if source not in given]
    if strangers or missing:
        fault = f"{some(strangers)} is not among them" if strangers else f"{some(missing)} is missing"
        fitting = [other for other, its in recipes().items() if set(its.sources) == set(given)]
        raise InputError(
            f"{name} is built from the official {some(source.name for source in recipe.sources)}, and {fault}. "
            f"For these annotations, use another name: cdcl-bench make-split {fitting[-1] if fitting else 'NAME'} ..."
        )
    return [inputs[given.index(source)]._replace(role=source.role) for source in recipe.sources]


def _source_of(given: Input, recipe: Recipe) -> Source | None:
    """The recipe's file with these bytes, or else with these labels."""
    by_blob = {source.git_blob: source for source in recipe.sources}
    if source := by_blob.get(git_blob_id(given.content.data)):
        return source
    if not isinstance(given.file, Rows):
        return None
    return {source.content: source for source in recipe.sources}.get(assemble([given.file]).digest)
