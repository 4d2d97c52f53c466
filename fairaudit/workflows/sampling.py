"""A folder of Parquet files too large for memory, as every label plus a sample of the rest."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from fairaudit.contract import Array, Finding
from fairaudit.errors import InputError
from fairaudit.inputs import labels, reference
from fairaudit.inputs.partitions import Piece, pieces_of
from fairaudit.inputs.people import People, data_columns, people_of, rows_left_out, with_reference
from fairaudit.inputs.settings import Settings
from fairaudit.inputs.table import InputTable
from fairaudit.progress import tracked
from fairaudit.workflows.workers import Mapper


@dataclass(frozen=True)
class _Sampler:
    settings: Settings
    names: list[str]
    fair: str | None
    labelled_ids: list[str]
    share: float

    def __call__(self, numbered: tuple[int, Piece]) -> tuple[pd.DataFrame, Array, int]:
        """The rows kept, which of them the draw chose, and how many of all rows are usable."""
        number, piece = numbered
        settings, table = self.settings, piece.read(self.names, self.settings)
        needed = [settings.score, *settings.attributes, *settings.instruments]
        usable = np.isfinite([table.numbers(name) for name in needed]).all(axis=0)
        drawn = np.random.default_rng([settings.seed, number]).random(len(table)) < self.share
        kept = drawn.copy()
        if self.fair:
            kept |= np.isfinite(table.numbers(self.fair))
        if settings.id and self.labelled_ids:
            kept |= table.texts(settings.id).isin(self.labelled_ids).to_numpy()
        frame = pd.DataFrame({name: table.cells(name) for name in self.names})[kept]
        places = frame.index.astype("str") + f" of {table.name}"
        return frame.set_axis(places), drawn[kept], int(usable.sum())


def sample_people(settings: Settings, run: Mapper) -> People:
    given, findings = reference.read_reference(settings)
    label_tables = labels.read_label_tables(settings)
    if label_tables and not settings.id:
        raise InputError("Labels are joined to a folder of Parquet files on an id. Give --id.")
    names = [*data_columns(settings, label_tables), *reference.columns_needed(given)]
    pieces, fair = pieces_of(Path(settings.data)), settings.fair
    if fair and fair not in names and pieces[0].read([], settings, [fair]).has(fair):
        names.append(fair)
    names = list(dict.fromkeys(names))
    rows = sum(piece.rows for piece in pieces)
    sampler = _Sampler(
        settings=settings.model_copy(update={"labels": None, "reference": None}),
        names=names,
        fair=fair if fair in names else None,
        labelled_ids=[i for table in label_tables for i in table.texts(settings.id or "") if i],
        share=settings.sample_rows / rows,
    )
    parts = tracked(run(sampler, enumerate(pieces)), "Reading", len(pieces))
    frames, drawn, usable = zip(*parts, strict=True)
    data = InputTable(Path(settings.data).name, pd.concat(frames), names, settings)
    people = people_of(
        data, label_tables, settings, np.concatenate(drawn) if sampler.share < 1 else None
    )
    if sampler.share < 1:
        message = (
            f"The table has {rows:,} rows. Fitting, windows and all counts by attribute or group "
            f"use every label and a random sample of {sum(map(np.sum, drawn)):,} rows."
        )
        found = [f for f in people.findings if f.code != "rows-left-out"]
        found.append(Finding("rows-sampled", message, "note"))
        if sum(usable) < rows:
            found.append(rows_left_out(rows, sum(usable)))
        people = replace(people, findings=found, totals={"read": rows, "used": sum(usable)})
    return with_reference(people, data, given, findings)
