"""Which people of a large table are held in memory: the labelled, and a random sample.

The choice depends on the people's positions alone, and not on how the table is divided, nor on
whether its rows are people or counts.
"""

from dataclasses import dataclass

import numpy as np

from fairaudit.contract import Array

OF_PEOPLE = 1  # A stream of its own: that of the bare seed may have simulated a column.


def spread(total: int, wanted: int, seed: int) -> Array:
    """Return `wanted` of the positions under `total`: one at random from each of so many slabs."""
    if wanted >= total:
        return np.arange(total)
    steps = np.arange(wanted + 1)
    starts = steps * (total // wanted) + steps * (total % wanted) // wanted
    rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(OF_PEOPLE,)))
    return np.asarray(rng.integers(starts[:-1], starts[1:]))


def within(positions: Array, first: int, count: int) -> Array:
    """Return those of the sorted positions that lie in a part, counted from its `first`."""
    return np.asarray(positions[slice(*positions.searchsorted([first, first + count]))] - first)


def people_in(rows: Array, sizes: Array, counts: Array) -> Array:
    """Return the positions of the first `sizes` people of these rows of a table of `counts`."""
    starts = (counts.cumsum() - counts)[rows] - (sizes.cumsum() - sizes)
    return np.asarray(np.repeat(starts, sizes) + np.arange(sizes.sum()))


@dataclass(frozen=True)
class Draw:
    """The people who were taken from a large table, in its order.

    Each has a position in the table. Those who are neither `drawn` at random nor `labelled` serve
    only the checks on the columns.
    """

    positions: Array
    drawn: Array
    labelled: Array
    steps: Array  # of their labels, as label_sample.py has them
    people: int  # in the table
    labels: int  # how many of them have a label

    @property
    def held(self) -> Array:
        return np.asarray(self.drawn | self.labelled)

    @property
    def caveat(self) -> str:
        """What a message must add that counts only these people, if there are others."""
        if len(self.positions) == self.people:
            return ""
        return "The table may have more: they were counted in a sample, and among the extremes."
