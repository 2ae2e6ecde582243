"""Runs a command as one rank of `torchrun`, and fails if its process group is still alive afterwards."""

import weakref

from torch import distributed

from cdcl_baselines.searching.index import BLOCK_CLIPS
from cdcl_bench.cli import main

groups, destroy = [], distributed.destroy_process_group


def watched_destroy():
    groups.append(weakref.ref(distributed.group.WORLD))
    destroy()


if __name__ == "__main__":
    distributed.destroy_process_group = watched_destroy
    BLOCK_CLIPS["cpu"] = 120  # so that each rank encodes a part of even a small gallery
    main(standalone_mode=False)
    assert [group() for group in groups] == [None]
