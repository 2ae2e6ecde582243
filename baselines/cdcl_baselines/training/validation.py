"""Validation: predict val as `predict` does, and score it as `score` does."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import torch

import cdcl_bench
from cdcl_baselines.models.protocol import MomentModel
from cdcl_baselines.runs.building import Run
from cdcl_baselines.searching.answering import MOMENT_TASKS, predictor
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.errors import InputError, some


class Validator:
    """Gives the figures of val that the setting `selection` names, such as "VMR R1@0.5"."""

    def __init__(self, run: Run, val: Queries) -> None:
        self.val = val.with_moments() if isinstance(run.model, MomentModel) else val
        self.selection = run.model.settings.selection
        needed = {name.partition(" ")[0] for name in self.selection}
        tasks = [task for task in MOMENT_TASKS if task in needed] or MOMENT_TASKS
        self.predict = predictor(run, self.val, self.val.video_durations, tasks=tasks)

    @torch.no_grad()
    def __call__(self) -> dict[str, float]:
        predictions = self.predict()
        with _without_warnings():
            metrics = cdcl_bench.score(predictions, annotations=self.val).metrics
        figures = {f"{task} {name}": value for task in metrics for name, value in metrics[task].items()}
        if not self.selection or not figures.keys() >= set(self.selection):
            raise InputError(
                f"selection must name figures of val such as {some(figures, 3)}, not {some(self.selection)}."
            )
        return {name: figures[name] for name in self.selection}

    def merit(self, figures: dict[str, float]) -> float:
        """The sum of the figures, with a minus before those of which less is better."""
        return sum(-value if name.endswith(("MdR", "MnR")) else value for name, value in figures.items())


@contextmanager
def _without_warnings() -> Iterator[None]:
    """What the scorer says of the labels, or of a model that has not learned yet, would come every epoch."""
    logger = logging.getLogger("cdcl_bench")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
