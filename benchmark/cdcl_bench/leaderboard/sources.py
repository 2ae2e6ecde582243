"""Find the labels and the prediction files that an entry is recomputed from."""

from functools import cached_property
from pathlib import Path

from cdcl_bench.datasets.download import Source, cached_path, fetch
from cdcl_bench.datasets.reading import Paths, path_list
from cdcl_bench.errors import InputError
from cdcl_bench.files.content import PathLike
from cdcl_bench.leaderboard.entry import Entry, file_digest
from cdcl_bench.leaderboard.submission import Submission
from cdcl_bench.splits.split import Split
from cdcl_bench.splits.store import load_split


class NotAtHandError(InputError):
    """The labels or predictions are not on this machine, which says nothing against the entry."""


class Sources:
    """`copies` are files, or folders of files, that may stand in for predictions that are entered by URL."""

    def __init__(self, splits_dir: PathLike, copies: Paths, download: bool) -> None:
        self.splits_dir = splits_dir
        self.copies = [Path(path) for path in path_list(copies)]
        self.download = download
        self._splits: dict[str, Split] = {}
        for path in self.copies:
            if not path.exists():
                raise InputError(f"{path}: cannot be read: No such file or directory.")

    def split(self, submission: Submission) -> Split:
        if submission.split not in self._splits:
            try:
                self._splits[submission.split] = load_split(submission.split, self.splits_dir)
            except InputError as error:
                raise NotAtHandError(str(error)) from None
        split = self._splits[submission.split]
        if split.digest != submission.split_digest:
            raise InputError(
                f"it names {split} with digest {submission.split_digest[:12]}, but that has {split.digest[:12]}."
            )
        if not split.built:
            raise NotAtHandError(f"{split} has no label files yet. Write them with: {split.rebuild_command}")
        return split

    def file(self, entry: Entry, name: str) -> Path:
        digest, reference = entry.submission.files[name], entry.submission.references.get(name)
        if reference is None:
            return entry.folder / name
        if digest in self._copy_by_digest:
            return self._copy_by_digest[digest]
        source = Source(reference.url, reference.git_blob)
        path = fetch([source], "--copies")[0] if self.download else cached_path(source)
        if not path.exists():
            raise NotAtHandError(f"{reference.url} is not downloaded. Run cdcl-bench leaderboard check first.")
        if file_digest(path) != digest:
            raise InputError(f"{reference.url}: does not have the SHA-256 that the entry names.")
        return path

    @cached_property
    def _copy_by_digest(self) -> dict[str, Path]:
        paths = [path for given in self.copies for path in (given.iterdir() if given.is_dir() else [given])]
        return {file_digest(path.resolve()): path for path in paths if path.is_file()}
