"""The alternative that an audit found, as a function that scores new rows."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fairaudit.errors import InputError
from fairaudit.inputs.model.forms import FormReader
from fairaudit.inputs.model.opening import open_model
from fairaudit.inputs.numbers import numeric_codes
from fairaudit.inputs.partitions import RowGroups, is_partitioned, pieces_of
from fairaudit.inputs.reader import read_table
from fairaudit.inputs.settings import FileSettings, validated
from fairaudit.inputs.table import InputTable
from fairaudit.progress import tracked
from fairaudit.results.record import Record
from fairaudit.results.tables import beside

ALTERNATIVE = "alternative"  # the name of its column
SEARCH = "alternatives"  # the built-in analysis that looks for one


def selected_side(low: bool) -> str:
    """Return the side of a cut-off that is selected, in words."""
    return "below" if low else "at or above"


def _why_none(record: Record) -> str:
    search = record.summary.analyses.get(SEARCH)
    if search is None:
        return (
            "This audit did not search for an alternative. That needs the model, and the analysis "
            f"{SEARCH!r}."
        )
    if search.details.get("found"):
        return (
            f"This audit was made by fairaudit {record.provenance.versions['fairaudit']}, which "
            "stored the alternative's scores but not what scoring new rows needs. Audit again."
        )
    return f"This audit found no alternative. {search.headline}"


class AlternativeModel:
    """The alternative that an audit found. Get it from `Result.alternative`, and call it on rows.

    Attributes:
        threshold: The cut-off at which it selects about the same share as the audit's cut-off:
            those at or above it, or those below it if low scores are favourable. Of several, it is
            the hardest to clear. None if the audit had none.
        thresholds: The same for each of the audit's cut-offs, from the easiest to the hardest.
    """

    def __init__(self, record: Record, model: Any) -> None:
        stored = record.context.alternative
        if stored is None:
            raise InputError(_why_none(record))
        self._alternative, self._inputs = stored.alternative, stored.signature.inputs
        self._settings = record.settings
        self._model = stored.signature.recognise(open_model(model))
        self.thresholds: tuple[float, ...] = stored.thresholds
        self.threshold: float | None = self.thresholds[-1] if self.thresholds else None
        if not stored.signature.probe_scores:
            message = "The audit could store no check of the model, so this one is taken on trust."
            warnings.warn(message, UserWarning, stacklevel=3)

    def __repr__(self) -> str:
        return f"<fairaudit alternative: {', '.join(self._alternative.backgrounds)} neutralised>"

    def _table(self, source: Any, reading: FileSettings) -> InputTable:
        names = [*(entry.name for entry in self._inputs), *filter(None, [self._settings.id])]
        words = {
            key: [*getattr(reading, key), *getattr(self._settings, key)]
            for key in ("missing", "real")
        }
        reading = reading.model_copy(update=words)
        if isinstance(source, RowGroups):
            return source.read([], reading, names)
        return read_table(source, names, reading)

    def _scores(self, table: InputTable) -> pd.Series:
        alternative, model = self._alternative, self._model
        if not model.model.picks_columns:
            table.require(name for name in model.inputs if name not in alternative.unused)
        table.require(name for name in alternative.backgrounds if name not in alternative.unused)
        reader, columns = FormReader(table), {}
        # A code that the audit knew reaches the model as it did then. A new one is a blank.
        blank_codes = {*numeric_codes(table.reading.missing)} - {
            *numeric_codes(self._settings.missing)
        }
        for entry in self._inputs:
            if table.has(entry.name):
                column = entry.read(reader)
                if column.dtype.kind in "iuf" and (is_blank := column.isin(blank_codes)).any():
                    column = column.mask(is_blank)
                if entry.name not in alternative.unused:
                    entry.ask_about_codes(table, column, self._settings.missing)
                columns[entry.name] = column
            elif entry.name in alternative.unused:
                background = alternative.backgrounds[entry.name][0]
                columns[entry.name] = entry.column_of([background] * len(table))
        scores = alternative.scores(model, pd.DataFrame(columns))
        index = None if table.from_file else table.frame.index
        return pd.Series(np.where(np.isfinite(scores), scores, np.nan), index, name=ALTERNATIVE)

    def __call__(self, rows: Any, **reading: Any) -> pd.Series:
        """Return each row's score, or NaN where the model gives none.

        Args:
            rows: A DataFrame, or any table or file that `audit` reads, with the model's inputs.
                It may lack those that are wholly neutralised, such as the protected ones.
            **reading: Settings for reading a file, such as `sheet` or `decimal`.
        """
        return self._scores(self._table(rows, validated(FileSettings, reading)))

    def _written(self, source: Any, reading: FileSettings) -> Iterator[pd.DataFrame]:
        """Yield what `apply --model` writes: a frame for a table, or for each piece of a folder."""
        parts = pieces_of(Path(source)) if is_partitioned(source) else [source]
        for part in tracked(parts, "Scoring"):
            table, id_name = self._table(part, reading), self._settings.id
            ids = {id_name: table.texts(id_name)} if id_name and table.has(id_name) else {}
            yield beside(ids, self._scores(table).to_frame())
