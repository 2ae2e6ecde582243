"""Validation: predict val as `predict` does, and score it as `score` does."""

import torch

from cdcl_baselines.models.protocol import MomentModel
from cdcl_baselines.runs.building import Run
from cdcl_baselines.searching.answering import predictor
from cdcl_baselines.searching.moments import MOMENT_TASKS
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.errors import InputError, some
from cdcl_bench.scoring.evaluation import evaluate
from cdcl_bench.scoring.rules import Rules
from cdcl_bench.scoring.targets import Target
from cdcl_bench.splits.split import Split


class Validator:
    """Measures the figures of val that the setting `selection` names, such as "VMR R1@0.5"."""

    def __init__(self, run: Run, split: Split, val: Queries) -> None:
        self.target, self.selection = Target(val, split, "val"), run.model.settings.selection
        asked = val.with_moments() if isinstance(run.model, MomentModel) else val
        needed = {name.partition(" ")[0] for name in self.selection}
        tasks = [task for task in MOMENT_TASKS if task in needed] or MOMENT_TASKS
        self.predict = predictor(run, asked, val.video_durations, tasks=tasks)

    @torch.no_grad()
    def __call__(self) -> tuple[dict[str, float], float]:
        """The figures, and their sum with a minus before those of which less is better."""
        result = evaluate(self.predict(), self.target, Rules(units="seconds"))
        known = {f"{task} {name}": (task, name) for task, metrics in result.metrics.items() for name in metrics}
        if not known.keys() >= set(self.selection):
            chosen = some(self.selection)
            raise InputError(f"selection must name figures of val such as {some(known, 3)}, not {chosen}.")
        figures, merit = {}, 0.0
        for label in self.selection:
            task, name = known[label]
            figures[label] = result.metrics[task][name]
            merit += figures[label] if result.measures[task][name].higher_is_better else -figures[label]
        return figures, merit
