"""Each worker's pay, in every sense that a pay report gives a gap for."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fairaudit.contract import Array, Audited, Case, Categorical, InputError
from fairaudit.contract.pieces import RowFunction
from fairaudit.contract.wording import counted, joined
from fairaudit_plugins.analyses import PayGapOptions


def _score(rows: Case) -> Array:
    return rows.score


def _column(audited: Audited, name: str, role: str) -> RowFunction:
    """Return the column of numbers that an option names. `role` is for the error message."""
    values = audited.case.extras.get(name)
    if name.casefold() == audited.score_name.casefold():
        raise InputError(f"the column {name!r} cannot be both the score and {role}.")
    if isinstance(values, Categorical) and not values.names:  # every cell is blank
        return lambda rows: np.full(len(rows), np.nan)
    if isinstance(values, Categorical | None):
        hint = " For several columns, give the option once for each." if "," in name else ""
        raise InputError(f"the data has no column of numbers {name!r} for {role}.{hint}")
    return lambda rows: np.asarray(rows.extras[name])


def _below_zero(case: Case, values: RowFunction) -> int:
    return round(case.census.total(lambda rows: values(rows) < 0))


def _require_not_negative(case: Case, values: RowFunction, what: str) -> None:
    if negative := _below_zero(case, values):
        raise InputError(f"{what} is below zero for {counted(negative, 'worker')}.")


def _per_hour(pay: RowFunction, hours: RowFunction) -> RowFunction:
    return lambda rows: pay(rows) / np.where((worked := hours(rows)) > 0, worked, np.nan)


@dataclass(frozen=True)
class Pay:
    """Each worker's amounts of pay, as functions of any rows.

    Attributes:
        amounts: By the prefix of their metrics, of which total pay has none. A worker whose amount
            is NaN does not count in it.
        receives_variable: Who receives variable pay, if any was declared.
        sources: Sentences that say how each amount was made.
    """

    amounts: dict[str, RowFunction]
    receives_variable: RowFunction | None
    sources: list[str]

    @classmethod
    def of(cls, audited: Audited, options: PayGapOptions) -> Pay:
        case, names = audited.case, options.variable_columns
        _require_not_negative(case, _score, "the pay")
        parts = [_column(audited, name, "the variable pay") for name in names]

        def variable(rows: Case) -> Array:
            columns = (part(rows) for part in parts)
            return np.asarray(sum(np.where(np.isnan(column), 0, column) for column in columns))

        def received(rows: Case) -> Array:
            return np.where((amount := variable(rows)) > 0, amount, np.nan)

        amounts: dict[str, RowFunction] = {"": _score}
        sources = [f"Total pay is the column {audited.score_name!r}, with nothing added."]
        if names:
            if options.on_top:
                amounts = {"": lambda rows: rows.score + variable(rows), "basic_": _score}
                _require_not_negative(case, amounts[""], "the total pay")
                sources = [
                    "Total pay is basic pay plus variable pay.",
                    f"Basic pay is the column {audited.score_name!r}.",
                ]
            amounts["variable_"] = received if options.recipients_only else variable
            columns = "the column" if len(names) == 1 else "the sum of the columns"
            who = "only those who receive some" if options.recipients_only else "everyone"
            sources.append(
                f"Variable pay is {columns} {joined(list(map(repr, names)))}, where a blank is "
                f"none. Its gaps count {who}."
            )
            if repaid := _below_zero(case, variable):
                sources.append(f"It is below zero for {counted(repaid, 'worker')}.")
        if options.hours:
            hours = _column(audited, options.hours, "the hours")
            _require_not_negative(case, hours, "the number of hours")
            amounts = {"hourly_": _per_hour(amounts[""], hours), **amounts}
            sources.append(f"Hourly pay is total pay over the column {options.hours!r}.")
        if column := case.design.weight:
            sources.append(
                f"Gaps, shares and quartiles are weighted by the column {column!r}. The numbers of "
                "workers are not."
            )
        if left_out := case.design.rows_left_out:
            weight = ", or no weight above zero" if case.weighted else ""
            sources.append(
                f"The figures leave out {counted(left_out, 'worker')} with no amount in "
                f"{audited.score_name!r}{weight}."
            )
        return cls(amounts, (lambda rows: variable(rows) > 0) if names else None, sources)

    @property
    def tested(self) -> str:
        """The prefix of the pay that the limit is for."""
        return "hourly_" if "hourly_" in self.amounts else ""
