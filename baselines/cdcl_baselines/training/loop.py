"""The training loop: validate after each epoch, keep the best step, and survive a kill."""

import logging
import math
import time
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import numpy as np
import torch
from torch import Tensor

from cdcl_baselines import ranks
from cdcl_baselines.runs.checkpoints import load_checkpoint, save_checkpoint
from cdcl_baselines.runs.migration import named_moments
from cdcl_baselines.runs.records import BEST, CURVES, LAST, RECORD, Record
from cdcl_baselines.training.batches import Batch, Batches
from cdcl_baselines.training.stepping import Stepper, parameter_groups, rate_at
from cdcl_baselines.training.validation import Validator
from cdcl_bench.errors import InputError
from cdcl_bench.files.atomic import discard, write_bytes
from cdcl_bench.files.csv_text import csv_text
from cdcl_bench.progress import progress

log = logging.getLogger(__name__)
SECONDS_BETWEEN_SAVES = 600
STEPS_BETWEEN_CLOCKS = 200  # the ranks must agree on the time, which makes them wait for each other


@dataclass
class Loop:
    """Without a validator, the last step is kept."""

    stepper: Stepper
    batches: Batches
    validator: Validator | None
    record: Record
    folder: Path
    loss_sums: dict[str, Tensor] = field(default_factory=dict)
    steps_summed: int = 0

    def run(self, workers: int) -> None:
        self._begin()
        state, saved = self.record.progress, time.monotonic()
        with progress(f"Training {self.record.model}", self.batches.steps, state.step) as advance:
            for batch in () if state.finished else self.batches.load(state.step, self.stepper.device, workers):
                self._step(batch)
                advance(1)
                epoch_ended = state.step % self.batches.per_epoch == 0 or state.step == self.batches.steps
                if epoch_ended:
                    self._end_epoch()
                late = time.monotonic() - saved > SECONDS_BETWEEN_SAVES
                if epoch_ended or (state.step % STEPS_BETWEEN_CLOCKS == 0 and ranks.from_all(late)[0]):
                    ranks.on_first(self._save)
                    saved = time.monotonic()
                if state.finished:
                    break
        ranks.on_first(self._finish)

    def _begin(self) -> None:
        if not (self.folder / LAST).exists():
            self._end_epoch()  # a model that starts from aligned features may be best untrained
            ranks.on_first(self._publish)
            return
        tensors, earlier = load_checkpoint(self.folder / LAST)
        if earlier.format_version == 1:
            tensors = named_moments(tensors, parameter_groups(self.stepper.model))
        self.stepper.restore(tensors)
        self.record.progress = earlier.progress
        log.info("Resuming %s at step %d of %d", self.folder, earlier.progress.step, self.batches.steps)

    def _step(self, batch: Batch) -> None:
        settings, state = self.batches.settings, self.record.progress
        seed = np.random.SeedSequence([settings.seed, 2, state.step, ranks.rank()])
        torch.manual_seed(int(seed.generate_state(1)[0]))  # so that a resumed run draws the same dropout masks
        for name, loss in self.stepper.step(batch, rate_at(state.step, self.batches.steps, settings)).items():
            self.loss_sums[name] = self.loss_sums.get(name, 0) + loss
        state.step += 1
        self.steps_summed += 1

    def _end_epoch(self) -> None:
        settings, state, model = self.batches.settings, self.record.progress, self.stepper.model
        losses = self._mean_losses()
        model.eval()
        figures, merit = self.validator() if self.validator else ({}, 0.0)
        model.train()
        state.stale_epochs += 1
        if state.best_score is None or merit > state.best_score or not self.validator:
            state.best_score, state.best_step, state.stale_epochs = merit, state.step, 0
            ranks.on_first(self._keep)
        state.finished = state.step == self.batches.steps or state.stale_epochs > settings.patience

        epoch = math.ceil(state.step / self.batches.per_epoch)
        rate = rate_at(max(state.step - 1, 0), self.batches.steps, settings)
        shown = {f"val {name}": value for name, value in figures.items()}
        state.curves.append({"epoch": epoch, "step": state.step, "rate": rate} | shown | losses)
        if ranks.rank() == 0:
            parts = [f"loss {sum(losses.values()):.4f}" if losses else "untrained"]
            parts += [f"{name} {value:.2f}" for name, value in shown.items()]
            log.info("Epoch %d: %s%s", epoch, ", ".join(parts), "" if state.stale_epochs else " (kept)")

    def _mean_losses(self) -> dict[str, float]:
        """Over all ranks and the steps since the last call."""
        sums = ranks.from_all({name: float(total) for name, total in self.loss_sums.items()})
        means = {f"loss {name}": sum(own[name] for own in sums) / len(sums) / self.steps_summed for name in sums[0]}
        self.loss_sums, self.steps_summed = {}, 0
        if not math.isfinite(sum(means.values())):
            step = self.record.progress.step
            raise InputError(f"{self.folder}: the loss is no longer finite at step {step}. Lower the learning rate.")
        return means

    def _keep(self) -> None:
        self._publish()  # first, since a checkpoint without a record beside it counts as another run's
        save_checkpoint(self.folder / BEST, self.stepper.model.state_dict(), self.record)

    def _save(self) -> None:
        save_checkpoint(self.folder / LAST, self.stepper.state(), self.record)
        if not self.record.progress.finished:
            self._publish()

    def _finish(self) -> None:
        """The kept checkpoint gets the final record, so that a copy of it shows that its run came to an end."""
        save_checkpoint(self.folder / BEST, load_checkpoint(self.folder / BEST)[0], self.record)
        self._publish()
        discard(self.folder / LAST)

    def _publish(self) -> None:
        write_bytes(self.folder / RECORD, msgspec.json.format(msgspec.json.encode(self.record)) + b"\n")
        if curves := self.record.progress.curves:
            columns = list(dict.fromkeys(key for row in curves for key in row))
            rows = [[f"{row[key]:.8g}" if key in row else "" for key in columns] for row in curves]
            write_bytes(self.folder / CURVES, csv_text([columns, *rows]).encode())
