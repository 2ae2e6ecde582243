"""What the trials of docs/results.md have in common: rivals get the same grid of settings, and val chooses from it."""

import json
import multiprocessing
import tempfile
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cdcl_baselines
import cdcl_bench

SEEDS = (0, 1, 2)
DEPTH = 10  # predictions for each query, which keeps the leaderboard's entries small


@dataclass(frozen=True)
class Method:
    model: str
    tuned_as: str | None = None  # the method whose best point of the grid it takes; without one, it keeps its defaults
    presets: tuple[str, ...] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Trial:
    """Runs are kept in runs/SPLIT, so a trial that was stopped goes on where it was."""

    split: str
    methods: Mapping[str, Method]
    grid: list[dict[str, Any]]
    inputs: Mapping[str, Any]  # the keywords of `train` that name the features and the device

    def trained(self, name: str, seed: int) -> Path:
        tuned_as = self.methods[name].tuned_as
        return self.trained_at(name, self.best_point(tuned_as) if tuned_as else None, seed)

    def trained_at(self, name: str, point: int | None, seed: int = 0) -> Path:
        method, folder = self.methods[name], self._folder(name, point, seed)
        settings = {**({} if point is None else self.grid[point]), **method.settings, "seed": seed}
        cdcl_baselines.train(
            method.model, folder, split=self.split, presets=method.presets, settings=settings, **self.inputs
        )
        return folder

    def tuning_runs(self, names: Iterable[str]) -> list[tuple[Trial, str, int]]:
        """The arguments of `trained_at` that must have run before these methods can be `trained`."""
        tuned = dict.fromkeys(self.methods[name].tuned_as for name in names if name in self.methods)
        return [(self, name, point) for name in tuned if name for point in range(len(self.grid))]

    def best_point(self, name: str) -> int:
        """Seed 0 at each point of the grid is judged on val, by the sum that also selects its epoch."""

        def merit(point: int) -> float:
            record = json.loads((self._folder(name, point, 0) / "run.json").read_text())
            return float(record["progress"]["best_score"])

        return max(range(len(self.grid)), key=merit)

    def _folder(self, name: str, point: int | None, seed: int) -> Path:
        return Path("runs", self.split, f"{name}-seed{seed}" if point is None else f"{name}-point{point}-seed{seed}")


def make_fold(name: str, videos: list[str], test: list[str], **options: Any) -> cdcl_bench.Split:
    """A split that tests on some of the videos and trains on the rest. `options` are those of `import_split`."""
    with tempfile.TemporaryDirectory() as folder:
        lists = {"train": Path(folder, "train.txt"), "test": Path(folder, "test.txt")}
        lists["train"].write_text("\n".join(sorted(set(videos) - set(test))))
        lists["test"].write_text("\n".join(sorted(test)))
        return cdcl_bench.import_split(name, **lists, **options)


def run_all(function: Callable[..., object], calls: list[tuple[Any, ...]], jobs: int) -> None:
    # CUDA does not work in a forked process.
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as pool:
        for call in [pool.submit(function, *arguments) for arguments in calls]:
            call.result()
