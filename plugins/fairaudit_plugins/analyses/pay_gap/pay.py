"""Each worker's pay, in every sense that a pay report gives a gap for."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fairaudit.contract import Array, Audited, Categorical, InputError
from fairaudit.contract.wording import counted, joined
from fairaudit_plugins.analyses import PayGapOptions


def _column(audited: Audited, name: str, role: str) -> Array:
    """Return the column of numbers that an option names. `role` is for the error message."""
    values = audited.case.extras.get(name)
    if name.casefold() == audited.score_name.casefold():
        raise InputError(f"the column {name!r} cannot be both the score and {role}.")
    if isinstance(values, Categorical) and not values.names:  # every cell is blank
        return np.full(len(audited.case), np.nan)
    if isinstance(values, Categorical | None):
        hint = " For several columns, give the option once for each." if "," in name else ""
        raise InputError(f"the data has no column of numbers {name!r} for {role}.{hint}")
    return values


def _require_not_negative(values: Array, what: str) -> None:
    if negative := int(np.sum(values < 0)):
        raise InputError(f"{what} is below zero for {counted(negative, 'worker')}.")


@dataclass(frozen=True)
class Pay:
    """Each worker's amounts of pay.

    Attributes:
        amounts: By the prefix of their metrics, of which total pay has none. A worker whose amount
            is NaN does not count in it.
        receives_variable: Who receives variable pay, if any was declared.
        sources: Sentences that say how each amount was made.
    """

    amounts: dict[str, Array]
    receives_variable: Array | None
    sources: list[str]

    @classmethod
    def of(cls, audited: Audited, options: PayGapOptions) -> Pay:
        score, names = audited.case.score, options.variable_columns
        _require_not_negative(score, "the pay")
        amounts, receives = {"": score}, None
        sources = [f"Total pay is the column {audited.score_name!r}, with nothing added."]
        if names:
            variable = np.nansum(
                [_column(audited, name, "the variable pay") for name in names], axis=0
            )
            if options.on_top:
                _require_not_negative(score + variable, "the total pay")
                amounts = {"": score + variable, "basic_": score}
                sources = [
                    "Total pay is basic pay plus variable pay.",
                    f"Basic pay is the column {audited.score_name!r}.",
                ]
            receives = variable > 0
            if options.recipients_only:
                amounts["variable_"] = np.where(receives, variable, np.nan)
            else:
                amounts["variable_"] = variable
            columns = "the column" if len(names) == 1 else "the sum of the columns"
            who = "only those who receive some" if options.recipients_only else "everyone"
            sources.append(
                f"Variable pay is {columns} {joined(list(map(repr, names)))}, where a blank is "
                f"none. Its gaps count {who}."
            )
            if repaid := int(np.sum(variable < 0)):
                sources.append(f"It is below zero for {counted(repaid, 'worker')}.")
        if options.hours:
            hours = _column(audited, options.hours, "the hours")
            _require_not_negative(hours, "the number of hours")
            amounts = {"hourly_": amounts[""] / np.where(hours > 0, hours, np.nan), **amounts}
            sources.append(f"Hourly pay is total pay over the column {options.hours!r}.")
        if column := audited.case.design.weight:
            sources.append(
                f"Gaps, shares and quartiles are weighted by the column {column!r}. The numbers of "
                "workers are not."
            )
        if left_out := audited.case.design.rows_left_out:
            weight = ", or no weight above zero" if audited.case.weighted else ""
            sources.append(
                f"The figures leave out {counted(left_out, 'worker')} with no amount in "
                f"{audited.score_name!r}{weight}."
            )
        return cls(amounts, receives, sources)

    @property
    def tested(self) -> str:
        """The prefix of the pay that the limit is for."""
        return "hourly_" if "hourly_" in self.amounts else ""
