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
    """Rates and counts are reported as facts of the whole table, which a sample cannot give."""
    asked = settings.groups or settings.cuts or settings.thresholds or settings.analyses
    case = people.case
    sampled_only = case.extras or case.chances or case.strata
    return bool(asked and not sampled_only and people.totals and people.totals["read"] <= MOST_ROWS)


@dataclass(frozen=True)
class _PieceReader:
    settings: Settings
    numeric: list[str]
    categorical: list[str]
    correction: Correction | None

    def __call__(self, piece: Piece) -> tuple[dict[str, Column], dict[str, Column], Array]:
        table = piece.read([*self.numeric, *self.categorical], self.settings)
        numbers: dict[str, Column] = {name: attribute_values(table, name) for name in self.numeric}
        corrected = np.full(len(table), np.nan)
        if self.correction is not None:
            corrected = self.correction._frame(self.correction._table(piece, self.settings))[
                "corrected"
            ].to_numpy()
        return numbers, {name: table.categories(name)[0] for name in self.categorical}, corrected


def _joined(parts: list[Column], rows: Array) -> Column:
    cuts = [part for part in parts if isinstance(part, Categorical)]
    if not cuts:
        return np.asarray(np.concatenate([np.asarray(part) for part in parts])[rows])
    names = tuple(sorted({name for cut in cuts for name in cut.names}, key=category_order))
    return Categorical(np.concatenate([cut.recoded(names).codes for cut in cuts])[rows], names)


def every_row_of(settings: Settings, places: Array) -> EveryRow:
    """`places` has the position in the whole table of each row of the sample."""

    def every_row(sample: Case, correction: Correction | None) -> tuple[Case, Array, Array]:
        coded = [
            name for name, column in sample.controls.items() if isinstance(column, Categorical)
        ]
        numeric = [settings.score, settings.weight, settings.challenger, *settings.attributes]
        numeric += [name for name in settings.controls if name not in coded]
        plain = settings.model_copy(update={"labels": None, "reference": None})
        reader = _PieceReader(
            plain, list(filter(None, numeric)), [*settings.groups, *coded], correction
        )
        pieces = pieces_of(Path(settings.data))
        with mapper(settings) as run:
            numbers, categories, corrected = zip(
                *tracked(run(reader, pieces), "Counting", len(pieces)), strict=True
            )
        has = [np.isfinite(n[settings.score]) & (n.get(settings.weight, 1) > 0) for n in numbers]
        rows = np.flatnonzero(np.concatenate(has))
        values = {
            name: np.asarray(_joined([n[name] for n in numbers], rows)) for name in reader.numeric
        }
        cuts = {name: _joined([c[name] for c in categories], rows) for name in reader.categorical}
        at, own = np.searchsorted(rows, places[sample.dataset["record"].values]), sample.labels
        case = Case.of(
            {name: values[name] for name in settings.attributes},
            values[settings.score],
            labels=Labels(
                at[own.row], own.value, own.rater, own.inclusion_probability, own.cluster
            ),
            groups={name: cuts[name] for name in settings.groups},
            controls={
                name: cuts[name] if name in coded else values[name] for name in settings.controls
            },
            weight=values.get(settings.weight or ""),
            challenger=values.get(settings.challenger or ""),
            scale=sample.scale,
            design=replace(sample.design, labelling=Labelling(), has_model=False),
        )
        return case, np.concatenate(corrected)[rows], at[sample.labelled]

    return every_row
