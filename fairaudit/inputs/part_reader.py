"""What is read of one part of a large table, in each pass over it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairaudit.contract import Array
from fairaudit.contract.ordered import run_of
from fairaudit.inputs import limits
from fairaudit.inputs.draw import people_in
from fairaudit.inputs.label_sample import LabelProfile, columns_read, kept_people
from fairaudit.inputs.partitions import RowGroups, placed
from fairaudit.inputs.rest import ReadPart, RestReader
from fairaudit.inputs.settings import Settings
from fairaudit.inputs.table import InputTable
from fairaudit.inputs.witnesses import Witnesses, id_numbers, witnesses_of
from fairaudit.stats.basics import finite

Part = RowGroups | InputTable


@dataclass(frozen=True)
class Taken:
    """The people who were taken from one part, in its order, and the `frame` of their cells."""

    frame: pd.DataFrame
    rows: Array
    positions: Array
    drawn: Array
    labelled: Array
    steps: Array
    witnesses: Witnesses


@dataclass(frozen=True)
class PartReader:
    """The readings of one part of a table. It can be sent to a worker."""

    settings: Settings
    names: list[str]
    extras: list[str]
    labels_by_id: pd.Series

    def table(self, part: Part, names: Sequence[str] | None = None) -> InputTable:
        if isinstance(part, InputTable):
            return part
        return part.read(self.names if names is None else names, self.settings)

    def counts(self, table: InputTable) -> Array:
        if self.settings.count is None:
            return np.ones(len(table), dtype=int)
        return table.numbers(self.settings.count).astype(int)

    @property
    def label_columns(self) -> list[str]:
        """The columns that tell whether a row has a label."""
        ids = [self.settings.id] if self.settings.id and len(self.labels_by_id) else []
        return [*ids, *(name for name in self.settings.fair_columns if name in self.names)]

    def _label(self, table: InputTable) -> Array:
        """Return the mean of each row's labels, or NaN."""
        total, count = np.zeros((2, len(table)))
        for name in self.label_columns:
            if name == self.settings.id:
                values = self.labels_by_id.reindex(table.keys(name)).to_numpy()
            else:
                values = table.numbers(name)
            total, count = total + finite(values), count + np.isfinite(values)
        return np.asarray(total / np.where(count, count, np.nan))

    def labels(self, part: Part) -> int:
        """Return how many of the part's people have a label."""
        table = self.table(part, self.label_columns)
        return int(self.counts(table) @ np.isfinite(self._label(table)))

    def profile(self, usual: int, part: Part) -> LabelProfile:
        names = dict.fromkeys([*columns_read(self.settings), *self.label_columns])
        table = self.table(part, list(names))
        return LabelProfile.of(usual, table, self._label(table), self.counts(table), self.settings)

    def ids(self, part: Part) -> Array:
        """Return the part's `id_numbers` as a sorted run."""
        column = self.settings.id or ""
        return run_of(id_numbers(self.table(part, [column]), column))

    def taken(
        self, recurring: Array, profile: LabelProfile | None, work: tuple[Part, int, Array]
    ) -> Taken:
        """Take the people who were drawn, the labelled, and the witnesses.

        `work` has a part, the position of its first person, and those in it who were drawn. With a
        `profile`, the labels are sampled.
        """
        part, first, drawn = work
        table, settings = self.table(part), self.settings
        counts, label = self.counts(table), self._label(table)
        steps = profile.steps(table, label, settings) if profile else 1 * np.isfinite(label)
        labelled = kept_people(steps, counts, first, settings.seed)
        witnesses = witnesses_of(
            table, counts if settings.count else None, settings, self.extras, recurring
        )
        rows = witnesses.possible
        checked = people_in(rows, counts[rows].clip(max=limits.FEWEST_ROWS), counts)
        positions = np.sort(np.concatenate([drawn, labelled, checked]), kind="stable")
        positions = positions[np.diff(positions, prepend=-1) > 0]
        rows = counts.cumsum().searchsorted(positions, "right")
        # A table of counts is at hand, and is expanded from the positions.
        frame = placed(table, self.names, rows[:0] if settings.count else rows)
        is_drawn, is_labelled = np.zeros((2, len(positions)), dtype=bool)
        is_drawn[positions.searchsorted(drawn)] = True
        is_labelled[positions.searchsorted(labelled)] = True
        return Taken(frame, rows, positions, is_drawn, is_labelled, steps[rows], witnesses)

    def labelled_ids(self, part: Part) -> pd.Series:
        """Return those of the part's ids that a labels table has."""
        ids = self.table(part, [column := self.settings.id or ""]).keys(column)
        return ids[self.labels_by_id.index.get_indexer(ids) >= 0]

    def keys(self, column: str, part: Part) -> pd.Index:
        return self.table(part, [column]).distinct_keys(column)[1]

    def rest(self, reader: RestReader, work: tuple[Part, Array]) -> ReadPart:
        """Read a part, whose people at these positions are held."""
        part, held = work
        table = self.table(part)
        counts = self.counts(table)
        rows = counts.cumsum().searchsorted(held, "right")
        had_label = np.isfinite(self._label(table)) if reader.labels_sampled else None
        return reader(table, counts, np.bincount(rows, minlength=len(table)), had_label)
