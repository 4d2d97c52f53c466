"""Tables that serve many periods. Whatever takes a pass over all their rows is done once."""

import hashlib
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from fairaudit.contract import Array, Finding
from fairaudit.inputs import labels
from fairaudit.inputs.files import input_files
from fairaudit.inputs.reader import EmptyError, is_path
from fairaudit.inputs.table import InputTable
from fairaudit.reviews.cache import digest
from fairaudit.reviews.calendar import periods_of
from fairaudit.reviews.config import ModelSettings
from fairaudit.reviews.history import Entry


class WholeTable:
    """A model's data, or one of its label tables, with the rows of all periods."""

    def __init__(self, table: InputTable, settings: ModelSettings) -> None:
        self.table, self.settings = table, settings
        self._recorded: dict[str, Array] = {}

    @cached_property
    def dates(self) -> Array:
        """The period of each row. The table must be dated."""
        assert self.settings.date and self.settings.every
        return periods_of(self.table, self.settings.date, self.settings.every)

    @cached_property
    def positions(self) -> dict[str, Array]:
        """The rows of each period. The table must be dated."""
        return dict(pd.Series(self.dates).groupby(self.dates).indices)

    @cached_property
    def ids(self) -> pd.Series:
        """Each row's id, as ids are matched. The settings must name one."""
        assert self.settings.id is not None
        return self.table.keys(self.settings.id)

    @cached_property
    def written_ids(self) -> pd.Series:
        assert self.settings.id is not None
        return self.table.texts(self.settings.id)

    @cached_property
    def _distinct_ids(self) -> tuple[Array, pd.Index]:
        codes, distinct = pd.factorize(self.ids)
        return codes, distinct

    @cached_property
    def _distinct_written_ids(self) -> tuple[Array, pd.Index]:
        codes, distinct = pd.factorize(self.written_ids)
        return codes, distinct

    def id_codes(self, ids: pd.Series) -> Array:
        """Return a number for each of these ids, which is -1 for one that this table lacks."""
        return np.asarray(self._distinct_ids[1].get_indexer(ids))

    def occurrences(self, id_codes: Array) -> Array:
        """Return how often each row's id is among those with these `id_codes`."""
        codes, distinct = self._distinct_ids
        return np.bincount(id_codes[id_codes >= 0], minlength=len(distinct))[codes]

    def recorded_in(self, entry: Entry) -> Array:
        """Return True for the rows that are about one of a record's people."""
        if entry.name not in self._recorded:
            codes, distinct = self._distinct_written_ids
            recorded = distinct.get_indexer([] if entry.ids is None else entry.ids)
            self._recorded[entry.name] = np.isin(codes, recorded)
        return self._recorded[entry.name]

    @cached_property
    def _row_hashes(self) -> Array:
        """A hash of each row. pandas alone would give 1 and "1", or None and "None", the same."""
        columns = [
            cells.map(repr) if cells.dtype == object else cells
            for _, cells in self.table.frame.items()
        ]
        frame = pd.concat([*columns, self.table.frame.isna()], axis=1)
        return np.asarray(pd.util.hash_pandas_object(frame, index=False, categorize=False))

    @cached_property
    def _reading_digest(self) -> str:
        """A hash of the headers, the types, and all else that says how the cells are read."""
        table = self.table
        types = [(str(kind), list(getattr(kind, "categories", ()))) for kind in table.frame.dtypes]
        skipped = ("frame", "reading", "findings", "_numbers")  # the settings give the reading
        facts = {f.name: getattr(table, f.name) for f in fields(table) if f.name not in skipped}
        return digest(types, facts | {"in_percent": sorted(table.in_percent)})

    def digest_of(self, rows: Array) -> str:
        """Return a hash of these rows and of how they are read. Row numbers do not count."""
        cells = hashlib.sha256(self._row_hashes[rows].tobytes()).hexdigest()
        return digest(self._reading_digest, cells)

    def part(self, rows: Array) -> InputTable:
        """Return these rows as a table. What is learnt in reading it stays with it."""
        table = self.table
        return replace(
            table,
            frame=table.frame.iloc[rows],
            findings=list(table.findings),
            in_percent=set(table.in_percent),
        )


class LabelTables:
    """A model's label tables.

    `present` has the sources of those that have come, and `late` names the files that are missing
    or empty.
    """

    def __init__(self, settings: ModelSettings) -> None:
        self.settings, dated = settings, (settings.date,) if settings.date else ()
        self.tables: list[WholeTable] = []
        self.present: list[object] = []
        self.late: list[str] = []
        for source in labels.sources(settings):
            try:
                if is_path(source) and not Path(str(source)).exists():
                    raise EmptyError
                table = labels.read_label_table(source, settings, dated)
                self.tables.append(WholeTable(table, settings))
                self.present.append(source)
            except EmptyError:
                self.late.append(Path(str(source)).name)

    @cached_property
    def file_hashes(self) -> set[str]:
        alone = {"data": None, "labels": self.present or None, "reference": None, "model": None}
        return {file.sha256 for file in input_files(self.settings.model_copy(update=alone))}


@dataclass(frozen=True)
class Cut:
    """Where one period's rows lie in the data and in each label table.

    `data` is None if the period has all of its rows. `findings` came up in cutting.
    """

    data: Array | None
    labels: list[Array] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
