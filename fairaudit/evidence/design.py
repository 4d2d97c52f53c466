"""A random sample that is spread evenly, with inclusion probabilities that are known exactly.

The rows are cut into equal slabs along the first column, and each slab gives one row. A lattice
says where in its slab that row lies along the other columns. The lattice is shifted at random,
which makes every row of a slab equally likely.
"""

import numpy as np

from fairaudit.contract import Array


def _lattice_steps(axes: int) -> Array:
    """Return the steps of a Kronecker lattice: the golden ratio's, then other surds'."""
    return np.array([(5**0.5 - 1) / 2, 2**0.5 - 1, 3**0.5 - 1, 7**0.5 - 2, 11**0.5 - 3])[:axes]


def _row_at(columns: Array, rows: Array, point: Array) -> int:
    """Narrow the rows down to one, a column at a time. A block's chance is its share of them."""
    for axis, position in enumerate(point):
        rows = rows[np.argsort(columns[rows, axis], kind="stable")]
        blocks = min(round(len(rows) ** (1.5 / (len(point) - axis))), len(rows))
        block = np.arange(len(rows)) * blocks // len(rows)
        rows = rows[block == block[int(position * len(rows))]]
    return int(rows[0])


def spread_sample(columns: Array, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Draw `size` distinct rows, and return their positions and inclusion probabilities."""
    if not size:
        return np.zeros(0, dtype=int), np.zeros(0)
    shuffled = rng.permutation(len(columns))  # ties fall at random
    ordered = shuffled[np.argsort(columns[shuffled, 0], kind="stable")]
    slabs = np.split(ordered, np.arange(1, size) * len(ordered) // size)
    steps = _lattice_steps(columns.shape[1] - 1)
    points = (rng.random(len(steps)) + np.arange(size)[:, None] * steps) % 1
    chosen = [_row_at(columns[:, 1:], *pair) for pair in zip(slabs, points, strict=True)]
    return np.array(chosen), 1 / np.array([len(slab) for slab in slabs])


def systematic_sample(chance: Array, order: Array, rng: np.random.Generator) -> Array:
    """Draw a systematic sample along this `order`, with inclusion probabilities `chance`."""
    reached = np.cumsum(chance[order])
    steps = rng.random() + np.arange(round(reached[-1]))
    return np.asarray(order[np.minimum(np.searchsorted(reached, steps, "right"), len(order) - 1)])
