"""Choosing whom to label: a random draw, spread evenly over the attributes and the score."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from fairaudit.contract import Array
from fairaudit.errors import InputError, listed
from fairaudit.evidence.design import spread_sample
from fairaudit.evidence.question import Question
from fairaudit.evidence.sample_size import labels_needed
from fairaudit.inputs.labels import (
    FAIR,
    PROBABILITY,
    ROW_NUMBER,
    SECOND_FAIR,
    SECOND_RATER,
    read_label_tables,
)
from fairaudit.inputs.people import People, people_of, read_data
from fairaudit.inputs.settings import PlanSettings, Verdict, validated
from fairaudit.inputs.table import InputTable, normalised
from fairaudit.results.tables import beside


@dataclass(frozen=True)
class Advice:
    """The verdict so far, and how many more labels would probably settle it."""

    labelled: int
    verdict: Verdict | None = None
    more_labels: int | None = None


@dataclass(frozen=True)
class Plan:
    settings: PlanSettings
    data: InputTable
    people: People
    rows: Array  # positions in the data
    probability: Array
    twice: Array  # whether a row is to get a second rater
    advice: Advice

    def frame(self) -> pd.DataFrame:
        """The chosen rows. A file's have the columns that the plan used, and a frame's have all."""
        if self.data.from_file:
            chosen = self._columns([self.settings.score]).set_axis(self.people.index[self.rows])
        else:
            chosen = self.data.frame.iloc[self.rows]
        chosen = chosen.assign(**{PROBABILITY: self.probability})
        chosen = chosen.assign(**{SECOND_RATER: self.twice}) if self.twice.any() else chosen
        chosen.attrs = asdict(self.advice)
        return chosen

    def _columns(self, extra: list[str]) -> pd.DataFrame:
        settings, data = self.settings, self.data
        columns: dict[str, object] = {ROW_NUMBER: self.rows + 1}
        if settings.id:
            columns = {settings.id: data.texts(settings.id).array[self.rows]}
        for name in [*settings.attributes, *settings.groups, *settings.features, *extra]:
            numeric = name not in settings.groups and data.is_numeric(name)
            columns[name] = (data.numbers(name) if numeric else data.texts(name).array)[self.rows]
        return pd.DataFrame(columns)

    def sheet(self, show_score: bool) -> pd.DataFrame:
        """What the experts fill in. The score is left out, lest it anchor them."""
        if self.settings.id:
            ids = self.data.texts(self.settings.id)
            chosen = ids.iloc[self.rows]
            if len(unclear := chosen[(chosen == "") | chosen.isin(ids[ids.duplicated()])]):
                raise InputError(f"These ids are blank or repeated in the data: {listed(unclear)}.")
        theirs = self._columns([self.settings.score] if show_score else [])
        ours = pd.DataFrame({FAIR: np.nan, PROBABILITY: self.probability})
        if self.twice.any():
            ours = ours.assign(
                **{SECOND_RATER: np.where(self.twice, "yes", ""), SECOND_FAIR: np.nan}
            )
        return beside(dict(theirs.items()), ours)


def _advice(question: Question, settings: PlanSettings) -> Advice:
    labels, tolerance = len(question.labelled), settings.tolerance_value
    if tolerance is None or (bias := question.bias(settings.seed)) is None:
        return Advice(labels)
    if (verdict := bias.verdict(tolerance)) != "inconclusive":
        return Advice(labels, verdict, 0)
    total = labels_needed(bias, tolerance, len(question.case), settings.seed).total
    return Advice(labels, verdict, total and total - labels)


def make_plan(settings: PlanSettings) -> Plan:
    if settings.id and normalised(settings.id) in map(normalised, (FAIR, PROBABILITY)):
        raise InputError(f"The id cannot be called {settings.id!r}: the sheet needs that name.")
    if not (settings.attributes or settings.groups):
        raise InputError("Name what to spread the draw over: --attribute, --group, or both.")
    label_tables = read_label_tables(settings)
    data = read_data(settings, label_tables)
    people = people_of(data, label_tables, settings)
    rows = Question.of(people, settings.calibrate)
    advice = _advice(rows, settings)
    budget = settings.budget or advice.more_labels
    if budget is None:
        raise InputError(
            "Give --budget. It can be left out only with --tolerance and at least five labels, "
            "and only if labelling more rows would probably settle the verdict."
        )
    candidates = rows.order[~rows.case.labelled]
    if budget > len(candidates):
        raise InputError(
            f"The budget is {budget:,}, but only {len(candidates):,} rows can be labelled."
        )
    # Seeded by the labels so far too, so that a later round is not drawn beside the first.
    rng = np.random.default_rng([settings.seed, advice.labelled])
    case = people.case
    # Without an attribute, the draw is spread over the categories instead.
    along = (
        case.attributes.T if settings.attributes else [g.codes for g in case.groups.values()][:2]
    )
    chosen, probability = spread_sample(
        np.column_stack([*along, case.score])[candidates], budget, rng
    )
    by_row = np.argsort(candidates[chosen])
    twice = rng.permutation(budget) < np.ceil(settings.second_rater * budget)
    return Plan(
        settings, data, people, candidates[chosen][by_row], probability[by_row], twice, advice
    )


def plan(
    data: Any,
    *,
    score: str,
    attributes: Sequence[str] | str = (),
    budget: int | None = None,
    id: str | None = None,
    labels: Any = None,
    seed: int = 0,
    **other_settings: Any,
) -> pd.DataFrame:
    """Choose `budget` unlabelled rows to label, with data's index and `inclusion_probability`.

    With `tolerance=` and some labels, `attrs["more_labels"]` of the result says how many more
    would probably settle the verdict, and that is the default budget.
    """
    given = {name: value for name, value in locals().items() if name != "other_settings"}
    return make_plan(validated(PlanSettings, given | other_settings)).frame()
