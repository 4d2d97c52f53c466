"""A folder of Parquet files too large for memory, as every label plus a sample of the rest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from fairaudit.contract import Array, Finding
from fairaudit.contract.privacy import FEWEST_PEOPLE
from fairaudit.errors import InputError
from fairaudit.inputs import reference
from fairaudit.inputs.partitions import RowGroups, named_cells, pieces_of, placed, stacked
from fairaudit.inputs.people import People, people_of, rows_left_out, with_reference
from fairaudit.inputs.roles import data_columns
from fairaudit.inputs.settings import Settings
from fairaudit.inputs.table import InputTable
from fairaudit.progress import tracked
from fairaudit.workflows.workers import Mapper

MOST_ROWS = 20_000_000  # In a larger table, the analyses get the sample too.


@dataclass(frozen=True)
class _Sampler:
    """Draws a share of one piece's rows, and keeps its labelled rows too."""

    settings: Settings
    names: list[str]
    labelled_ids: list[str]
    share: float

    def __call__(self, numbered: tuple[int, RowGroups]) -> tuple[pd.DataFrame, Array, Array, int]:
        """Return the kept rows, which were drawn, which are spare, and the usable count.

        The spare rows are a few of each category.
        """
        number, piece = numbered
        settings, table = self.settings, piece.read(self.names, self.settings)
        usable = np.isfinite(table.numbers(settings.score))
        if settings.weight:
            usable &= table.numbers(settings.weight) > 0
        # A stream of its own: [0, 0] is that of the seed 0, from which a simulated column may come.
        stream = np.random.SeedSequence(settings.seed, spawn_key=(number,))
        drawn = np.random.default_rng(stream).random(len(table)) < self.share
        kept = drawn.copy()
        for name in set(settings.fair_columns) & set(self.names):
            kept |= np.isfinite(table.numbers(name))
        if settings.id and self.labelled_ids:
            kept |= table.keys(settings.id).isin(self.labelled_ids).to_numpy()
        spare = np.zeros(len(table), dtype=bool)
        for name in settings.groups:
            for rows in table.categories(name)[0].members():
                spare[rows[usable[rows]][:FEWEST_PEOPLE]] = True
        spare, kept = spare & ~kept, kept | spare
        return placed(table, self.names, kept), drawn[kept], spare[kept], int(usable.sum())


def _with_every_category(
    data: InputTable, groups: Sequence[str], drawn: Array, spare: Array
) -> tuple[Array, Array]:
    """Return which rows stand for everyone, and which to keep.

    A category that the draw all but missed takes its spare rows, or it would drop out of the
    verdict unmentioned.
    """
    drawn = drawn.copy()
    for name in groups:
        for rows in data.categories(name)[0].members():
            if drawn[rows].sum() < FEWEST_PEOPLE:
                drawn[rows[:FEWEST_PEOPLE]] = True
    return drawn, drawn | ~spare


def _cells(settings: Settings, names: list[str], piece: RowGroups) -> pd.DataFrame:
    return named_cells(piece.read(names, settings), names)


def _is_counted(settings: Settings) -> bool:
    """Tell whether some analysis will state rates or counts as facts of the whole table."""
    compared = settings.groups or settings.cuts or settings.group_probabilities
    return bool(compared or settings.thresholds or settings.analyses)


def sample_people(
    settings: Settings,
    label_tables: list[InputTable],
    run: Mapper,
    extras: Sequence[str],
    for_analyses: bool,
) -> People:
    """Read every labelled row of a folder, and about `sample_rows` others at random.

    With `for_analyses`, the whole table is read too, just as a single file would be.
    """
    parsed_reference = reference.read_reference(settings)
    if label_tables and not settings.id:
        raise InputError("Labels are joined to a folder of Parquet files on an id. Give --id.")
    pieces = pieces_of(Path(settings.data))
    optional = [*settings.fair_columns, *reference.columns_needed(parsed_reference), *extras]
    present = filter(pieces[0].read([], settings, optional).has, optional) if optional else ()
    names = list(dict.fromkeys([*data_columns(settings, label_tables), *present]))
    rows = sum(piece.rows for piece in pieces)
    sampler = _Sampler(
        settings=settings.model_copy(update={"labels": None, "reference": None}),
        names=names,
        labelled_ids=[
            key for table in label_tables for key in table.keys(settings.id or "") if key
        ],
        share=settings.sample_rows / rows,
    )
    parts = tracked(run(sampler, enumerate(pieces)), "Reading", len(pieces))
    frames, draws, spares, usable = zip(*parts, strict=True)
    data = stacked(Path(settings.data).name, frames, settings, names)
    drawn, kept = _with_every_category(
        data, settings.groups, np.concatenate(draws), np.concatenate(spares)
    )
    data = stacked(data.name, [data.frame[kept]], settings, names)
    representative = drawn[kept] if sampler.share < 1 else None
    people = people_of(data, label_tables, settings, representative, extras)
    if sampler.share < 1:
        everyone = None
        if for_analyses and _is_counted(settings) and rows <= MOST_ROWS:
            cells = tracked(
                run(partial(_cells, sampler.settings, names), pieces), "Counting", len(pieces)
            )
            whole = stacked(data.name, list(cells), settings, names)
            whole.frame.index = pd.RangeIndex(1, rows + 1)
            everyone = people_of(whole, label_tables, settings, extras=extras)
            everyone = with_reference(everyone, whole, parsed_reference, settings)
        people = replace(people, totals={"read": rows, "used": sum(usable)}, everyone=everyone)
        coverage = "count every row" if everyone else "use that sample too"
        message = (
            f"The table has {rows:,} rows. The verdict and the correction use every label "
            f"and a random sample of {drawn.sum():,} rows. The analyses {coverage}."
        )
        findings = [finding for finding in people.findings if finding.code != "rows-left-out"]
        findings.append(Finding("rows-sampled", message, "note"))
        if sum(usable) < rows:
            findings.append(rows_left_out(rows, sum(usable), people.case.weighted))
        people = replace(people, findings=findings)
    return with_reference(people, data, parsed_reference, settings)
