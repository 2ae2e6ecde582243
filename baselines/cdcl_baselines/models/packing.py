"""Sequences of unequal length, held as the rows of one matrix so that no layer but attention computes on padding."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from cdcl_bench.arrays import Floats, Ints, offsets_of, owners, positions

MULTIPLE = 32  # libraries prepare a kernel for each new shape, so the rows are filled up to a multiple of this


class Packing(NamedTuple):
    """Where B sequences of up to L items lie among N rows. The last few rows are filling, which `pad` never reads.

    It is built on the host, so using it never waits for the device.
    """

    mask: Tensor  # (B, L) true where a sequence has an item
    row: Tensor  # (B, L) the row of each item; padding repeats the sequence's last row
    sequence: Tensor  # (N,) the sequence of each row
    position: Tensor  # (N,) the place of each row in its sequence
    length: Tensor  # (N,) the length of each row's sequence

    @staticmethod
    def of(lengths: Ints, multiple: int = MULTIPLE, padded_length: int | None = None) -> Packing:
        offsets = offsets_of(lengths)
        steps = np.arange(padded_length or lengths.max())
        filling = (0, -offsets[-1] % multiple)
        sequence = np.pad(owners(offsets).astype(np.int64), filling)
        position = np.pad(positions(offsets), filling)
        mask = steps < lengths[:, None]
        row = offsets[:-1, None] + np.minimum(steps, lengths[:, None] - 1)
        return Packing(*map(torch.from_numpy, (mask, row, sequence, position, lengths[sequence])))

    def pad(self, rows: Tensor) -> Tensor:
        """(N, ...) -> (B, L, ...)."""
        return rows.index_select(0, self.row.flatten()).view(*self.row.shape, *rows.shape[1:])

    def pack(self, padded: Tensor) -> Tensor:
        """(B, L, ...) -> (N, ...)."""
        return padded.flatten(0, 1).index_select(0, self.sequence * padded.shape[1] + self.position)

    def join(self, arrays: Sequence[Floats]) -> Tensor:
        """One array a sequence -> (N, width). An array that is too short is filled with zeros, a longer one is cut."""
        rows = np.zeros((len(self.sequence), arrays[0].shape[1]), np.float32)
        firsts, lengths = self.row[:, 0].tolist(), self.mask.sum(1).tolist()
        for array, first, length in zip(arrays, firsts, lengths, strict=True):
            rows[first : first + min(length, len(array))] = array[:length]
        return torch.from_numpy(rows)
