"""The whole of a sampled folder, in only the columns that analyses count by."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fairaudit.contract import Array, Case, Categorical, Labels
from fairaudit.contract.design import Labelling
from fairaudit.contract.roles import category_order
from fairaudit.correction.correction import Correction
from fairaudit.evidence.stages import EveryRow
from fairaudit.inputs.dates import attribute_values
from fairaudit.inputs.partitions import Piece, pieces_of
from fairaudit.inputs.people import People
from fairaudit.inputs.settings import Settings
from fairaudit.progress import tracked
from fairaudit.workflows.workers import mapper

MOST_ROWS = 20_000_000  # at some 100 bytes a row; beyond it, analyses get the sample

Column = Array | Categorical


def counts_every_row(settings: Settings, people: People) -> bool:
    """Whether analyses get every row of a sampled table.

    Rates and counts are reported as facts of the whole table, which a sample cannot give.
    """
    asked = settings.groups or settings.cuts or settings.thresholds or settings.analyses
    case = people.case
    sampled_only = case.extras or case.chances or case.strata
    return bool(asked and not sampled_only and people.totals and people.totals["read"] <= MOST_ROWS)


@dataclass(frozen=True)
class _PieceReader:
    """Reads one piece's numeric columns, its categorical ones, and its corrected scores."""

    settings: Settings
    numeric: list[str]
    categorical: list[str]
    correction: Correction | None

    def __call__(self, piece: Piece) -> tuple[dict[str, Column], dict[str, Column], Array]:
        table = piece.read([*self.numeric, *self.categorical], self.settings)
        numbers: dict[str, Column] = {name: attribute_values(table, name) for name in self.numeric}
        corrected = np.full(len(table), np.nan)
        if self.correction is not None:
            inputs = self.correction._table(piece, self.settings)
            corrected = self.correction._frame(inputs)["corrected"].to_numpy()
        return numbers, {name: table.categories(name)[0] for name in self.categorical}, corrected


def _joined(parts: list[Column], rows: Array) -> Column:
    """Join the pieces of one column, and take these rows. Their categories are merged."""
    categoricals = [part for part in parts if isinstance(part, Categorical)]
    if not categoricals:
        return np.asarray(np.concatenate([np.asarray(part) for part in parts])[rows])
    names = tuple(
        sorted(
            {name for categorical in categoricals for name in categorical.names}, key=category_order
        )
    )
    return Categorical(
        np.concatenate([categorical.recoded(names).codes for categorical in categoricals])[rows],
        names,
    )


def every_row_of(settings: Settings, places: Array) -> EveryRow:
    """Return a function that reads the whole table for the analyses.

    `places` has the position in the whole table of each row of the sample.
    """

    def every_row(sample: Case, correction: Correction | None) -> tuple[Case, Array, Array]:
        categorical_controls = [
            name for name, column in sample.controls.items() if isinstance(column, Categorical)
        ]
        numeric = [settings.score, settings.weight, settings.challenger, *settings.attributes]
        numeric += [name for name in settings.controls if name not in categorical_controls]
        without_tables = settings.model_copy(update={"labels": None, "reference": None})
        reader = _PieceReader(
            without_tables,
            list(filter(None, numeric)),
            [*settings.groups, *categorical_controls],
            correction,
        )
        pieces = pieces_of(Path(settings.data))
        with mapper(settings) as run:
            numbers, categories, corrected = zip(
                *tracked(run(reader, pieces), "Counting", len(pieces)), strict=True
            )
        has_score = [
            np.isfinite(part[settings.score]) & (part.get(settings.weight, 1) > 0)
            for part in numbers
        ]
        rows = np.flatnonzero(np.concatenate(has_score))
        values = {
            name: np.asarray(_joined([part[name] for part in numbers], rows))
            for name in reader.numeric
        }
        categoricals = {
            name: _joined([part[name] for part in categories], rows) for name in reader.categorical
        }
        positions, labels = (
            np.searchsorted(rows, places[sample.dataset["record"].values]),
            sample.labels,
        )
        case = Case.of(
            {name: values[name] for name in settings.attributes},
            values[settings.score],
            labels=Labels(
                positions[labels.row],
                labels.value,
                labels.rater,
                labels.inclusion_probability,
                labels.cluster,
            ),
            groups={name: categoricals[name] for name in settings.groups},
            controls={
                name: categoricals[name] if name in categorical_controls else values[name]
                for name in settings.controls
            },
            weight=values.get(settings.weight or ""),
            challenger=values.get(settings.challenger or ""),
            scale=sample.scale,
            design=replace(sample.design, labelling=Labelling(), has_model=False),
        )
        return case, np.concatenate(corrected)[rows], positions[sample.labelled]

    return every_row
