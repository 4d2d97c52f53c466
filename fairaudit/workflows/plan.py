"""Choosing whom to label: one draw that is spread evenly, or one of several aimed rounds."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from fairaudit.contract import Array
from fairaudit.cores import single_blas_thread
from fairaudit.errors import InputError, listed
from fairaudit.evidence.aiming import first_aim, next_aim
from fairaudit.evidence.bias import Bias
from fairaudit.evidence.cohort import Cohort
from fairaudit.evidence.design import spread_sample, systematic_sample
from fairaudit.evidence.rounds import Aim, rates
from fairaudit.evidence.sample_size import labels_needed
from fairaudit.inputs.arguments import PlanArguments
from fairaudit.inputs.labels import (
    AIM,
    FAIR,
    PROBABILITY,
    ROUND,
    ROW_NUMBER,
    SECOND_FAIR,
    SECOND_RATER,
    read_label_tables,
)
from fairaudit.inputs.loading import one_row_each, read_data
from fairaudit.inputs.people import People, people_of
from fairaudit.inputs.questions import collecting_questions
from fairaudit.inputs.settings import PlanSettings, Verdict, validated
from fairaudit.inputs.table import InputTable, normalised
from fairaudit.results.tables import beside

TABLE_ROW = "table_row"  # of a table of counts


@dataclass(frozen=True)
class Advice:
    """The verdict so far, and how many more labels would probably settle it."""

    labelled: int
    verdict: Verdict | None = None
    more_labels: int | None = None
    round: int | None = None  # the one that is drawn now


@dataclass(frozen=True)
class Plan:
    """The rows that were drawn for labelling, with their inclusion probabilities."""

    settings: PlanSettings
    data: InputTable
    people: People
    rows: Array  # positions in the data
    probability: Array
    twice: Array  # whether a row is to get a second rater
    advice: Advice
    aim: Aim | None = None

    @property
    def _design(self) -> dict[str, object]:
        """The columns that tell an audit how the rows were drawn."""
        if self.aim is None:
            return {PROBABILITY: self.probability}
        number = f"{self.advice.round} of {self.settings.rounds}"
        return {PROBABILITY: self.probability, ROUND: number, AIM: self.aim.model_dump_json()}

    def frame(self) -> pd.DataFrame:
        """Return the chosen rows: of a file, the columns that the plan used, and else all."""
        if self.data.from_file:
            chosen = self._columns([self.settings.score]).set_axis(self.people.index[self.rows])
        else:
            chosen = self.data.frame.iloc[self.rows]
        chosen = chosen.assign(**self._design)
        chosen = chosen.assign(**{SECOND_RATER: self.twice}) if self.twice.any() else chosen
        chosen.attrs = asdict(self.advice)
        return chosen

    def _columns(self, extra: list[str]) -> pd.DataFrame:
        """Return the chosen rows' ids or row numbers, what was spread over, and `extra`."""
        settings, data = self.settings, self.data
        columns: dict[str, object] = {ROW_NUMBER: self.rows + 1}
        if settings.id:
            columns = {settings.id: data.texts(settings.id).array[self.rows]}
        elif data.counted:  # whose people are numbered, and not its rows
            columns[TABLE_ROW] = data.counted.row[self.rows] + 1
        for name in [*settings.attributes, *settings.groups, *settings.features, *extra]:
            numeric = name not in settings.groups and data.is_numeric(name)
            columns[name] = (data.numbers(name) if numeric else data.texts(name).array)[self.rows]
        return pd.DataFrame(columns)

    def sheet(self, show_score: bool) -> pd.DataFrame:
        """Return the sheet for the experts. By default it omits the score, lest it anchor them."""
        if self.settings.id:
            ids = self.data.texts(self.settings.id)
            chosen = ids.iloc[self.rows]
            if len(unclear := chosen[(chosen == "") | chosen.isin(ids[ids.duplicated()])]):
                if self.data.counted:
                    raise InputError(
                        "A plan draws people, but an id names a whole row of a table of counts. "
                        "Leave out --id, here and in the audit."
                    )
                raise InputError(f"These ids are blank or repeated in the data: {listed(unclear)}.")
        people = self._columns([self.settings.score] if show_score else [])
        to_fill = pd.DataFrame({FAIR: np.nan, **self._design})
        if self.twice.any():
            to_fill = to_fill.assign(
                **{SECOND_RATER: np.where(self.twice, "yes", ""), SECOND_FAIR: np.nan}
            )
        return beside(dict(people.items()), to_fill)


def _advice(cohort: Cohort, bias: Bias | None, tolerance: float, seed: int) -> Advice:
    labels = len(cohort.labelled)
    if bias is None:
        return Advice(labels)
    if (verdict := bias.verdict(tolerance)) != "inconclusive":
        return Advice(labels, verdict, 0)
    total = labels_needed(bias, tolerance, len(cohort.case), seed, rates(cohort.case).to_pass).total
    return Advice(labels, verdict, total - labels if total else total)


def _round_number(cohort: Cohort, settings: PlanSettings) -> int:
    """Return the number of the round to draw now."""
    labelling = cohort.case.design.labelling
    drawn, planned = len(labelling.aims), labelling.most_rounds or settings.rounds
    if planned != settings.rounds:
        raise InputError(f"These labels were planned in {planned} rounds. Give --rounds {planned}.")
    return drawn + 1


def _aimed_draw(
    cohort: Cohort, aim: Aim, budget: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Draw a systematic sample by the aim. Return positions in the data, and their chances."""
    case, unlabelled = cohort.raw, ~cohort.raw.had_label
    chance, shuffled = (
        aim.chances(case, unlabelled, budget),
        rng.permutation(np.flatnonzero(unlabelled)),
    )
    along = next((name for name in aim.along.split(" × ") if name in case.attribute_names), None)
    key = case.attribute(along) if along else chance
    chosen = systematic_sample(chance, shuffled[np.argsort(key[shuffled], kind="stable")], rng)
    return cohort.order[chosen], chance[chosen]


def _even_draw(cohort: Cohort, budget: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Draw a sample spread over the score and the attributes, or else over the categories."""
    case, unlabelled = cohort.raw, ~cohort.raw.had_label
    along = (
        case.attributes.T
        if case.attribute_names
        else [group.codes for group in case.groups.values()][:2]
    )
    chosen, chance = spread_sample(np.column_stack([*along, case.score])[unlabelled], budget, rng)
    return cohort.order[unlabelled][chosen], chance


@single_blas_thread()
def make_plan(settings: PlanSettings) -> Plan:
    """Read the data, judge the labels so far, and draw the next rows to label."""
    if settings.id and normalised(settings.id) in map(normalised, (FAIR, PROBABILITY, ROUND, AIM)):
        raise InputError(f"The id cannot be called {settings.id!r}: the sheet needs that name.")
    if not (settings.attributes or settings.groups):
        raise InputError("Name what to spread the draw over: --attribute, --group, or both.")
    with collecting_questions():
        label_tables = read_label_tables(settings)
        data = one_row_each(read_data(settings, label_tables), settings)
        people = people_of(data, label_tables, settings)
    cohort = Cohort.of(people, settings)
    tolerance = cohort.tolerance(settings)
    rounds = settings.rounds or people.case.design.labelling.most_rounds
    bias = cohort.bias(settings.seed) if tolerance.declared or rounds else None
    advice = _advice(cohort, bias, tolerance.value, settings.seed)
    unlabelled = int(np.sum(~cohort.case.had_label))
    budget, aim = settings.budget or advice.more_labels, None
    if rounds:
        settings = settings.model_copy(update={"rounds": settings.rounds or rounds})
        number = _round_number(cohort, settings)
        if settings.budget is None:
            raise InputError("Give --budget: the number of rows in one round.")
        budget = (
            0 if advice.more_labels == 0 or number > rounds else min(settings.budget, unlabelled)
        )
        advice = replace(advice, round=number)
        most_labels = advice.labelled + budget * (rounds - number + 1)
        if bias is None:
            aim = first_aim(cohort.population)
        else:
            aim = next_aim(bias, tolerance.value, most_labels)
        aim = aim.model_copy(update={"drawn": budget})
    if budget is None:
        raise InputError(
            "Give --budget. It can be left out only with --tolerance and at least five labels, "
            "and only if labelling more rows would probably settle the verdict."
        )
    if budget > unlabelled:
        raise InputError(f"The budget is {budget:,}, but only {unlabelled:,} rows can be labelled.")
    # Seeded by the labels so far too, so that a later round is not drawn beside the first.
    rng = np.random.default_rng([settings.seed, advice.labelled])
    rows, chance = (
        _aimed_draw(cohort, aim, budget, rng) if aim and budget else _even_draw(cohort, budget, rng)
    )
    twice = rng.permutation(budget) < np.ceil(settings.second_rater * budget)
    # A round's sheet may come back filled only from the top, and that part must be random too.
    order = rng.permutation(budget) if aim else np.argsort(rows)
    return Plan(settings, data, people, rows[order], chance[order], twice, advice, aim)


def plan(data: Any, *, score: str, **settings: Unpack[PlanArguments]) -> pd.DataFrame:
    """Choose unlabelled rows to label.

    With `tolerance=` and some labels, `attrs["more_labels"]` of the result says how many more
    would probably settle the verdict, and that is the default budget.

    With `rounds=`, it draws the next of that many rounds, aimed by the `labels` so far. Keep its
    columns `round` and `aim` with the labels. Its rows are in random order, so any number from the
    top may be labelled. It has no rows once the verdict is settled.

    Args:
        data: A path or a table, with one row per person.
        score: The column with the model's score.
        **settings: `budget`, the number of rows to choose; `rounds`; `second_rater`, the share to
            be labelled twice; and the settings of `audit` that describe columns and labels.

    Returns:
        The chosen rows, with the data's index and a column `inclusion_probability`.

    Examples:
        >>> rng = np.random.default_rng(0)
        >>> people = pd.DataFrame({"age": rng.uniform(20, 70, 300), "risk": rng.normal(size=300)})
        >>> len(fairaudit.plan(people, score="risk", attributes="age", budget=30))
        30
    """
    return make_plan(validated(PlanSettings, {"data": data, "score": score, **settings})).frame()
