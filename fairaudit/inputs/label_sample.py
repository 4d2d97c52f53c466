"""Which labels are kept of too many: one in so many, and more of those that could be missed.

Each label has a `step`: it is kept with a chance of one in so many, and then counts for so many.
The step is shorter in a small category, intersection or stratum, and toward every extreme.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from fairaudit.contract import Array, Case, Categorical
from fairaudit.inputs import limits
from fairaudit.inputs.dates import attribute_values
from fairaudit.inputs.questions import ask
from fairaudit.inputs.settings import ColumnSettings, Settings
from fairaudit.inputs.table import InputTable

# These are shares of `limits.LABELS`.
FEWEST_KEPT = 0.001  # labels of a category, or at or beyond any value, if there are so many
MOST_ADDED = 0.25  # labels of all small categories together

MOST_LOST = 0.02  # of what comparisons within strata rest on

Tail = tuple[Array, Array]  # the highest values from the top down, and the people with each


def usual_step(labels: int, settings: ColumnSettings) -> int:
    """Return the step of most labels, if so many people have one. At 1, all are kept."""
    wanted = max(limits.LABELS, settings.sample_rows if isinstance(settings, Settings) else 0)
    return max(labels // wanted, 1)


def columns_read(settings: ColumnSettings) -> list[str]:
    """Return the columns that the steps depend on, beside the labels."""
    single = filter(None, [settings.score, settings.weight, settings.strata])
    return [*single, *settings.groups, *settings.attributes, *settings.chance_columns]


def _partitions(table: InputTable, settings: ColumnSettings) -> Iterator[Array]:
    """Yield each way to divide the rows, as numbers that mean the same in every part of a table."""

    def spelt(column: str) -> Array:
        spellings = table.spelt(column)
        return np.asarray(pd.util.hash_array(np.array(spellings.names, object))[spellings.codes])

    crossed = list(map(spelt, settings.groups))
    for name in settings.attributes:
        values = attribute_values(table, name)
        if name in settings.cuts:
            crossed.append(Categorical.cut(values, settings.cuts[name]).codes.astype(np.uint64))
        else:
            yield np.isnan(values).astype(np.uint64)
    yield from crossed
    yield from (pd.util.hash_array(first) + second for first, second in combinations(crossed, 2))
    if settings.strata:
        yield spelt(settings.strata)


def _measures(table: InputTable, label: Array, settings: ColumnSettings) -> Iterator[Array]:
    """Yield values whose highest matter: weighted labels and gaps, attributes, and chances."""
    weight = table.numbers(settings.weight) if settings.weight else 1
    two_sided = [weight * label, weight * (table.numbers(settings.score) - label)]
    two_sided += [attribute_values(table, name) for name in settings.attributes]
    for values in (
        *two_sided,
        *map(np.negative, two_sided),
        *map(table.numbers, settings.chance_columns),
    ):
        yield np.where(np.isnan(values), -np.inf, values)


def _tail(values: Array, people: Array, most: int) -> Tail:
    """Return the highest values, down to the first that brings their people to over `most`."""
    rows = np.flatnonzero(people)
    rows = rows[np.argpartition(-values[rows], most)[: most + 1]] if len(rows) > most else rows
    rows = rows[np.argsort(-values[rows])]
    rows = rows[: np.searchsorted(people[rows].cumsum(), most, "right") + 1]
    return values[rows], people[rows]


def _fewest_kept() -> int:
    return max(round(FEWEST_KEPT * limits.LABELS), 1)


@dataclass(frozen=True)
class LabelProfile:
    """What sets the steps: the labelled people in each category, and at each extreme.

    The profiles of a table's parts add up. `usual` is the longest step.
    """

    usual: int
    sizes: list[pd.Series]
    tails: list[Tail]

    @classmethod
    def of(
        cls, usual: int, table: InputTable, label: Array, counts: Array, settings: ColumnSettings
    ) -> LabelProfile:
        """Describe a table. `label` is each row's, or NaN, and `counts` are its people."""
        people, most = counts * np.isfinite(label), usual * _fewest_kept()
        sizes = [pd.Series(people).groupby(keys).sum() for keys in _partitions(table, settings)]
        tails = [_tail(values, people, most) for values in _measures(table, label, settings)]
        return cls(usual, sizes, tails)

    def __add__(self, other: LabelProfile) -> LabelProfile:
        sizes = [a.add(b, fill_value=0) for a, b in zip(self.sizes, other.sizes, strict=True)]
        tails = [
            _tail(np.append(a[0], b[0]), np.append(a[1], b[1]), self.usual * _fewest_kept())
            for a, b in zip(self.tails, other.tails, strict=True)
        ]
        return LabelProfile(self.usual, sizes, tails)

    def steps(self, table: InputTable, label: Array, settings: ColumnSettings) -> Array:
        """Return the step of each row's `label`, or 0 if it has none."""
        steps, fewest = np.full(len(table), float(self.usual)), _fewest_kept()
        for keys, sizes in zip(_partitions(table, settings), self.sizes, strict=True):
            # If a column has very many small categories, each keeps fewer.
            small = sizes.between(1, self.usual * fewest - 1).sum()
            kept = min(fewest, MOST_ADDED * limits.LABELS / len(self.sizes) / max(small, 1))
            steps = np.minimum(steps, sizes.reindex(keys).to_numpy() // kept)
        for values, (top, people) in zip(
            _measures(table, label, settings), self.tails, strict=True
        ):
            rows = np.flatnonzero(values > top[-1])
            rank = np.append(0, people.cumsum())[np.searchsorted(-top, -values[rows], "right")]
            steps[rows] = np.minimum(steps[rows], rank // fewest)
        return np.where(np.isfinite(label), steps.clip(1), 0).astype(np.int64)


def kept_people(steps: Array, counts: Array, first: int, seed: int) -> Array:
    """Return the positions of those who keep their label, among the people of some rows.

    The whole table's people, of whom these rows start at `first`, are cut into runs of each step's
    length. One in each run is picked at random, and is kept if that step is theirs.
    """
    rows = np.flatnonzero(steps * counts)
    step, past = steps[rows], first + counts.cumsum()[rows]
    start = past - counts[rows]
    runs = (past - 1) // step - start // step + 1
    row = np.repeat(np.arange(len(rows)), runs)
    run = (start // step - runs.cumsum() + runs)[row] + np.arange(len(row))
    salt = np.random.SeedSequence(seed).generate_state(1, np.uint64)
    noise = (pd.util.hash_array(run.astype(np.uint64) + salt) >> np.uint64(1)).astype(np.int64)
    picked = run * step[row] + noise % step[row]
    return np.asarray(picked[(picked >= start[row]) & (picked < past[row])] - first)


def sampled_labels(
    data: InputTable, label: Array, usual: int, settings: ColumnSettings
) -> tuple[Array, Array]:
    """Return which rows of a whole table of people keep their `label`, and every row's step."""
    ones = np.ones(len(data), dtype=np.int64)
    steps = LabelProfile.of(usual, data, label, ones, settings).steps(data, label, settings)
    return np.bincount(kept_people(steps, ones, 0, settings.seed), minlength=len(data)) > 0, steps


def check_strata(case: Case) -> None:
    """Ask for every label if the sample would shift weight away from the small strata.

    Within a stratum of m labels, a comparison rests on m − 1. With k of them kept, each counting
    for m / k, it rests on m − m / k.
    """
    if case.stratum is None or not (given := case.design.labelling.sampled_from):
        return

    def by_stratum(rows: Case, values: Array) -> Array:
        return np.bincount(np.asarray(rows.stratum), rows.counted(values), case.census.strata)

    had = case.census.summed(lambda rows: by_stratum(rows, rows.had_label))
    had, kept = had[had > 0], by_stratum(case, case.labelled)[had > 0].clip(1)
    if np.sum(had / kept - 1) > MOST_LOST * np.sum(had - 1):
        ask(
            f"A sample of the {given:,} labels keeps too few of each {case.design.strata!r} to "
            f"compare within those. To use them all, give --sample-rows {given}."
        )
