"""The categories that a sample of too many labels would leave too few, and that keep them all."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from fairaudit.contract import Array
from fairaudit.inputs import limits
from fairaudit.inputs.table import InputTable

FEWEST_SAMPLED = 0.001  # of the sample: a category that can expect fewer labels is small
MOST_SPARED = 0.1  # of the sample: so many more labels may be held

Spelling = tuple[str, str]  # a group, and a category as it is spelt


def spelling_sizes(
    table: InputTable, groups: Sequence[str], counts: Array | None = None
) -> Counter[Spelling]:
    """Return how many people have each spelling. Those of a table's parts add up."""
    sizes = Counter[Spelling]()
    for group in groups:
        spelt = table.spelt(group)
        for name, people in zip(spelt.names, np.bincount(spelt.codes, counts), strict=True):
            sizes[group, name] += int(people)
    return +sizes


def small_spellings(sizes: Counter[Spelling], labels: int) -> frozenset[Spelling]:
    """Return those that keep all of the table's `labels`. If they are too many, the smallest do."""
    small = sorted((size, key) for key, size in sizes.items() if size < FEWEST_SAMPLED * labels)
    fits = np.cumsum([size for size, _ in small]) <= MOST_SPARED * limits.LABELS
    return frozenset(key for _, key in small[: fits.sum()])


def rows_with(table: InputTable, spellings: frozenset[Spelling]) -> Array:
    """Return a mask of the rows that have any of these spellings."""
    found = np.zeros(len(table), dtype=bool)
    for group in {group for group, _ in spellings}:
        spelt = table.spelt(group)
        found |= np.array([(group, name) in spellings for name in spelt.names], bool)[spelt.codes]
    return found
