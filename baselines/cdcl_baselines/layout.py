"""Sequences of unequal length, packed into one matrix so that no layer but attention computes on padding."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from cdcl_bench.arrays import Floats, Ints, offsets_of, owners, positions

MULTIPLE = 32  # rows are filled up to this, since kernels are compiled for each new shape


class Layout(NamedTuple):
    """B sequences, the longest L, in N rows. It is built on the host, so using it never waits for the device."""

    mask: Tensor  # (B, L), true where valid
    index: Tensor  # type: ignore[assignment]  # (B, L) row of each place; padding repeats the sequence's last row
    flat: Tensor  # (N,) place of each row among B * L
    position: Tensor  # (N,) place of each row in its sequence
    length: Tensor  # (N,) length of each row's sequence

    @staticmethod
    def of(lengths: Ints, multiple: int = MULTIPLE) -> "Layout":
        offsets, steps = offsets_of(lengths), np.arange(lengths.max())
        owner, position = (np.pad(each(offsets), (0, -offsets[-1] % multiple)) for each in (owners, positions))
        index = offsets[:-1, None] + np.minimum(steps, lengths[:, None] - 1)
        parts = (steps < lengths[:, None], index, owner * len(steps) + position, position, lengths[owner])
        return Layout(*map(torch.from_numpy, parts))

    def pad(self, rows: Tensor) -> Tensor:
        return rows.index_select(0, self.index.flatten()).view(*self.index.shape, *rows.shape[1:])

    def pack(self, padded: Tensor) -> Tensor:
        return padded.flatten(0, 1).index_select(0, self.flat)

    def join(self, arrays: Sequence[Floats]) -> Tensor:
        """The sequences' arrays as rows. One that is too short is filled with zeros, and one too long is cut."""
        rows = np.zeros((len(self.flat), arrays[0].shape[1]), np.float32)
        for array, first, length in zip(arrays, self.index[:, 0].tolist(), self.mask.sum(1).tolist(), strict=True):
            rows[first : first + min(length, len(array))] = array[:length]
        return torch.from_numpy(rows)
