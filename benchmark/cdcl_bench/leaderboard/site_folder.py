"""The folder of a built site. A listing in it names the files of the last build, which the next may replace."""

from pathlib import Path

import msgspec

from cdcl_bench.errors import InputError
from cdcl_bench.files.atomic import check_writable, write_bytes
from cdcl_bench.leaderboard.entry import file_digest

LISTING = ".cdcl-bench-site"


class _Listed(msgspec.Struct, array_like=True):
    digest: str | None  # the first release listed names alone
    made_from: str = ""


class SiteFolder:
    """Files are named by their paths within the site."""

    def __init__(self, folder: Path) -> None:
        if not (folder / LISTING).exists() and any(folder.glob("[!.]*")):
            raise InputError(f"{folder}: holds other files. Give the site a new folder.")
        self.folder = folder
        self._earlier = _read_listing(folder / LISTING)
        self._current: dict[str, _Listed] = {}

    def check_writable(self, names: list[str]) -> None:
        check_writable(*(self.folder / name for name in names if not self._is_unedited(name)))

    def write(self, name: str, data: bytes) -> None:
        write_bytes(self.folder / name, data, ours=self._is_unedited(name))
        self.keep(name)

    def is_current(self, name: str, made_from: str) -> bool:
        """Whether the last build made this file from the same things."""
        return self._is_unedited(name) and self._earlier[name].made_from == made_from

    def keep(self, name: str, made_from: str = "") -> None:
        """Count a file that is in the folder as part of this build."""
        self._current[name] = _Listed(file_digest(self.folder / name), made_from)

    def save_listing(self) -> None:
        write_bytes(self.folder / LISTING, msgspec.json.encode(self._earlier | self._current), ours=True)

    def remove_stale_files(self) -> None:
        # The folder is walked, not the listing, so that no listing can name a file outside it.
        for path in list(self.folder.rglob("*")):
            name = path.relative_to(self.folder).as_posix()
            if name not in self._current and self._is_unedited(name):
                path.unlink()
        self._earlier = {}

    def _is_unedited(self, name: str) -> bool:
        path, listed = self.folder / name, self._earlier.get(name)
        if listed is None or path.is_symlink() or not path.is_file():
            return False
        return listed.digest in (None, file_digest(path))


def _read_listing(path: Path) -> dict[str, _Listed]:
    text = path.read_bytes() if path.exists() else b"{}"
    try:
        return msgspec.json.decode(text, type=dict[str, _Listed])
    except msgspec.DecodeError:
        return {name: _Listed(None) for name in text.decode(errors="replace").splitlines()}
