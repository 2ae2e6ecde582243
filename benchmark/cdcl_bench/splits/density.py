"""SciPy's default Gaussian kernel density estimate, in time linear in the number of points.

After whitening, the kernel is a unit Gaussian, which is the convolution of two Gaussians of variance 1/2.
The trapezoid rule gives that convolution to about 1e-13, so the estimate is two steps of positive terms:
spread every point onto a grid, then gather from the grid. Both are separable, hence matrix products.
The grid exists only in tiles near the points, so far outliers cost nothing.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product

import numpy as np

from cdcl_bench.arrays import Floats, Ints
from cdcl_bench.errors import InputError

STEP = 0.4  # between grid nodes, in bandwidths
TILE = 16  # nodes along a tile's side; a point's weight has fallen below 1e-17 one tile away
BLOCK = 1024  # points at a time, to stay in the processor's cache
_NODES = STEP * np.arange(-TILE, 2 * TILE)
_AROUND = list(product(range(3), repeat=2))

Tile = tuple[int, int]


def scott_kernel(points: Floats) -> Floats:
    """The kernel covariance that Scott's rule gives for (n, 1) or (n, 2) points."""
    count, dimensions = points.shape
    if count > dimensions:
        covariance = np.atleast_2d(np.cov(points.T))
        if _is_full_rank(np.linalg.eigvalsh(covariance)):
            return covariance * float(count ** (-2 / (dimensions + 4)))
    raise InputError(
        "the moments have no density, as their relative (start, end) points are all the same or lie on one line."
    )


def spanning_axes(points: Floats) -> Floats:
    """The axes of the plane, or the direction of the one line on which all points lie, as equally long moments do."""
    if len(points) < 2:
        return np.eye(2)
    spread, directions = np.linalg.eigh(np.cov(points.T))
    return np.eye(2) if _is_full_rank(spread) else directions[:, -1:]


def _is_full_rank(spread: Floats) -> bool:
    return bool(spread[0] > max(1e-12 * spread[-1], 1e-24))


def density(points: Floats, at: Floats | None = None, kernel: Floats | None = None) -> Floats:
    """The density of `points` at the rows of `at`, by default at the points themselves."""
    count, dimensions = points.shape
    root = np.linalg.cholesky(scott_kernel(points) if kernel is None else kernel)
    centre = points.mean(axis=0)
    whiten = np.zeros((dimensions, 2))  # a line is laid into the plane
    whiten[:, :dimensions] = np.linalg.inv(root).T
    sources = (points - centre) @ whiten
    targets = sources if at is None else (at - centre) @ whiten

    grid: dict[Tile, Floats] = defaultdict(lambda: np.zeros((TILE, TILE)))
    for (x, y), blocks in _tiles(sources):
        patch = np.zeros((3 * TILE, 3 * TILE))
        for rows in blocks:
            patch += _weights(sources[rows, 0], x).T @ _weights(sources[rows, 1], y)
        for i, j in _AROUND:
            grid[x + i, y + j] += patch.reshape(3, TILE, 3, TILE)[i, :, j]

    sums = np.empty(len(targets))
    for (x, y), blocks in _tiles(targets):
        patch = np.block([[grid[x + i, y + j] for j in range(3)] for i in range(3)])
        for rows in blocks:
            sums[rows] = np.vecdot(_weights(targets[rows, 0], x) @ patch, _weights(targets[rows, 1], y))
    scale = 2 * STEP**2 / np.pi / (count * (2 * np.pi) ** (dimensions / 2) * np.diag(root).prod())
    return sums * float(scale)


def _tiles(points: Floats) -> Iterator[tuple[Tile, list[Ints]]]:
    """Each tile that holds points, with their rows in blocks."""
    tiles = np.floor(points / (TILE * STEP)).astype(np.int64)
    keys = (tiles[:, 0] << 32) + tiles[:, 1]
    order = np.argsort(keys, kind="stable")
    if not len(order):
        return
    for rows in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
        x, y = tiles[rows[0]].tolist()
        yield (x, y), [rows[first : first + BLOCK] for first in range(0, len(rows), BLOCK)]


def _weights(values: Floats, tile: int) -> Floats:
    """exp(-distance^2) from each value to the nodes of its tile and of the tiles on either side."""
    weights = (values - tile * TILE * STEP)[:, None] - _NODES
    np.square(weights, out=weights)
    np.negative(weights, out=weights)
    np.exp(weights, out=weights)
    return weights
