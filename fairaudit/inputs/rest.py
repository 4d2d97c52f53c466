"""The rows of a large table that are not held, read into the codes of those that are."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairaudit.contract import Array, Categorical
from fairaudit.contract.design import Codebook
from fairaudit.inputs import blanks, features, repeats
from fairaudit.inputs.columns import ColumnReader
from fairaudit.inputs.dates import attribute_values
from fairaudit.inputs.people import case_of, has_score
from fairaudit.inputs.reference import IN_REFERENCE, Subpopulation
from fairaudit.inputs.settings import Settings
from fairaudit.inputs.table import InputTable

MOST_CLUSTERS = 1_000_000  # More are dealt at random into so many, which leaves errors as they are.


@dataclass
class PieceReader(ColumnReader):
    """Reads a column as the held rows' was read. Those rows have settled every question."""

    codebook: Codebook
    coding: features.Coding

    most_unmatched = 1

    def amounts(self, name: str) -> Array:
        return self.data.numbers(name)

    def attribute(self, name: str) -> Array:
        return attribute_values(self.data, name)

    def categories(self, name: str, with_blanks: bool = False) -> Categorical:
        names = self.codebook.categories.get(name, self.codebook.strata)
        return Categorical(self.data.codes(name, names), names)

    def feature(self, name: str) -> Array | Categorical:
        if isinstance(rule := self.coding[name], list):
            return Categorical(self.data.codes(name, rule), tuple(rule))
        return self.amounts(name)

    def extra(self, name: str) -> Array | Categorical:
        if (names := self.codebook.control_categories.get(name)) is None:
            return self.amounts(name)
        return Categorical(self.data.codes(name, names), names)

    def control(self, name: str, score: Array) -> Array | Categorical:
        return self.extra(name)

    def instrument(self, name: str) -> Array:
        return self.amounts(name)


@dataclass(frozen=True)
class Clusters:
    """The codes of a table's clusters: each key's place among all, or a hash if they are many."""

    column: str
    keys: pd.Index | None

    @classmethod
    def of(cls, column: str, keys_by_part: Iterable[pd.Index]) -> "Clusters":
        keys = pd.Index([], dtype="str")
        for more in keys_by_part:
            keys = keys.append(more).unique()
            if len(keys) > MOST_CLUSTERS:
                return cls(column, None)
        return cls(column, keys[keys != ""].sort_values())

    def codes(self, table: InputTable) -> Array:
        """Return each row's cluster, or −1 where it is blank."""
        row_keys, keys = table.distinct_keys(self.column)
        if self.keys is not None:
            return np.asarray(self.keys.get_indexer(keys)[row_keys])
        hashes = pd.util.hash_array(keys.to_numpy(dtype=object), categorize=False) % MOST_CLUSTERS
        return np.asarray(np.where(keys == "", -1, hashes.astype(int))[row_keys])


@dataclass(frozen=True)
class ReadPart:
    """The `variables` of a part's people who are not held, and what was seen of all its rows."""

    variables: dict[str, Array]
    blanks: blanks.Blanks
    hashes: Array  # by which repeated rows are found


@dataclass(frozen=True)
class RestReader:
    """Turns a part of a table into the variables of a case. It can be sent to a worker."""

    settings: Settings
    extras: list[str]
    codebook: Codebook
    coding: features.Coding
    clusters: Clusters | None
    by_row: bool  # whether each row of a table of counts is a cluster
    searched: int  # the table's rows, if repeats are looked for among them, or else 0
    labels_sampled: bool
    subpopulation: Subpopulation | None

    def __call__(
        self, table: InputTable, people: Array, held: Array, had_label: Array | None
    ) -> ReadPart:
        """Read the rows with a score. Each has so many `people`, of whom some are `held`."""
        read = PieceReader(table, self.settings, self.codebook, self.coding)
        case, _, had_gap = case_of(read, self.extras, self.coding)
        variables = {str(name): array.values for name, array in case.dataset.data_vars.items()}
        del variables["fair"]
        if had_label is not None:
            variables["label_step"] = had_label.astype(np.int8)  # Only a kept label needs more.
        if self.clusters:
            variables["cluster"] = self.clusters.codes(table)
        elif self.by_row:
            variables["cluster"] = np.arange(len(table))
        if self.subpopulation:
            variables[IN_REFERENCE] = self.subpopulation.rows(table)
        if self.settings.count:
            variables["count"] = (people - held).astype(float)
        scored = has_score(case)
        left = scored & (people > held)
        return ReadPart(
            {name: np.compress(left, array, axis=0) for name, array in variables.items()},
            blanks.counted_in(case, people * scored, had_gap),
            repeats.chosen_hashes(case, self.searched) if self.searched else np.zeros(0, np.uint64),
        )
