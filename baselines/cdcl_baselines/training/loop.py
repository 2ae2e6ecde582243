"""The training loop: validate with the users' scorer after each epoch, keep the best, and survive a kill."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import numpy as np
import torch
from torch import Tensor

from cdcl_baselines.training import ranks
from cdcl_baselines.training.batches import Batches
from cdcl_baselines.training.checkpoints import BEST, LAST, load_checkpoint, save_tensors
from cdcl_baselines.training.records import Record
from cdcl_baselines.training.stepping import Stepper, rate_at
from cdcl_bench.errors import InputError
from cdcl_bench.files.atomic import write_bytes
from cdcl_bench.files.csv_text import csv_text
from cdcl_bench.progress import progress

log = logging.getLogger(__name__)
RECORD = "run.json"
SECONDS_BETWEEN_SAVES = 600
STEPS_BETWEEN_CLOCKS = 200


@dataclass
class Loop:
    """Without `validate`, the last step is kept."""

    stepper: Stepper
    batches: Batches
    validate: Callable[[], dict[str, float]] | None
    record: Record
    folder: Path
    sums: dict[str, Tensor] = field(default_factory=dict)
    summed: int = 0

    def run(self, workers: int) -> None:
        self._begin()
        settings, state, steps = self.batches.settings, self.record.progress, self.batches.steps
        saved = time.monotonic()
        with progress(f"Training {self.record.model}", steps, state.step) as advance:
            for batch in () if state.finished else self.batches.load(state.step, self.stepper.device, workers):
                seed = np.random.SeedSequence([settings.seed, 2, state.step, ranks.rank()])
                torch.manual_seed(int(seed.generate_state(1)[0]))
                for name, loss in self.stepper.step(batch, rate_at(state.step, steps, settings)).items():
                    self.sums[name] = self.sums.get(name, 0) + loss
                state.step, self.summed = state.step + 1, self.summed + 1
                advance(1)
                ended = state.step % self.batches.per_epoch == 0 or state.step == steps
                if ended:
                    self._end_epoch()
                late = time.monotonic() - saved > SECONDS_BETWEEN_SAVES
                if ended or (state.step % STEPS_BETWEEN_CLOCKS == 0 and ranks.from_all(late)[0]):
                    ranks.on_first(self._save)
                    saved = time.monotonic()
                if state.finished:
                    break
        ranks.on_first(self._publish)
        ranks.on_first(lambda: (self.folder / LAST).unlink(missing_ok=True))

    def _begin(self) -> None:
        if (self.folder / LAST).exists():
            tensors, earlier = load_checkpoint(self.folder / LAST)
            self.stepper.restore(tensors)
            self.record.progress = earlier.progress
            log.info("Resuming %s at step %d of %d", self.folder, earlier.progress.step, self.batches.steps)
        else:
            ranks.on_first(self._publish)
            self._end_epoch()  # a model that starts from aligned features may be best untrained

    def _end_epoch(self) -> None:
        settings, state = self.batches.settings, self.record.progress
        sums = ranks.from_all({name: float(total) for name, total in self.sums.items()})
        losses = {f"loss {name}": sum(own[name] for own in sums) / len(sums) / self.summed for name in self.sums}
        self.sums, self.summed = {}, 0
        if not math.isfinite(sum(losses.values())):
            raise InputError(
                f"{self.folder}: the loss is no longer finite at step {state.step}. Lower the learning rate."
            )
        self.stepper.model.eval()
        figures = self.validate() if self.validate else {}
        self.stepper.model.train()
        score = sum(figures.values())
        state.stale_epochs += 1
        if state.best_score is None or score > state.best_score or not self.validate:
            state.best_score, state.best_step, state.stale_epochs = score, state.step, 0
            ranks.on_first(lambda: save_tensors(self.folder / BEST, self.stepper.model.state_dict(), self.record))
        state.finished = state.step == self.batches.steps or state.stale_epochs > settings.patience
        epoch, rate = (
            -(-state.step // self.batches.per_epoch),
            rate_at(max(state.step - 1, 0), self.batches.steps, settings),
        )
        shown = {f"val {name}": value for name, value in figures.items()}
        state.curves.append({"epoch": epoch, "step": state.step, "rate": rate} | shown | losses)
        if ranks.rank() == 0:
            parts = [f"loss {sum(losses.values()):.4f}"] * bool(losses) + [f"{k} {v:.2f}" for k, v in shown.items()]
            log.info("Epoch %d: %s%s", epoch, ", ".join(parts) or "untrained", "" if state.stale_epochs else " (kept)")

    def _save(self) -> None:
        save_tensors(self.folder / LAST, self.stepper.state(), self.record)
        self._publish()

    def _publish(self) -> None:
        curves = self.record.progress.curves
        columns = list(dict.fromkeys(key for row in curves for key in row))
        rows = [[f"{row[key]:.8g}" if key in row else "" for key in columns] for row in curves]
        write_bytes(self.folder / "curves.csv", csv_text([columns, *rows]).encode())
        write_bytes(self.folder / RECORD, msgspec.json.format(msgspec.json.encode(self.record)) + b"\n")
