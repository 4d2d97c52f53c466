"""The questions about a payroll that need its cells as they were written, or its unused rows."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from fairaudit.contract import Array, Case
from fairaudit.contract.robust import FEW
from fairaudit.contract.wording import counted
from fairaudit.errors import InputError
from fairaudit.inputs import numbers, suspects
from fairaudit.inputs.questions import ask
from fairaudit.inputs.settings import ColumnSettings, Settings
from fairaudit.inputs.table import InputTable

ANALYSIS = "pay-gap"
PERCENT_HEADER = r"(?i)%|(\b|_)(pct|percent(age)?)(\b|_)"
TRIFLE = 0.01  # of the usual pay


@dataclass(frozen=True)
class Payroll:
    """The data of a pay report, with the checks on it.

    `variable` and `hours` are the numeric columns that the analysis's options name. `on_top` says
    that variable pay is added to the score.
    """

    data: InputTable
    settings: Settings
    variable: list[str]
    hours: list[str]
    on_top: bool

    @classmethod
    def of(cls, data: InputTable, settings: ColumnSettings) -> "Payroll | None":
        """Return the payroll, or None unless a pay report was asked for."""
        if not isinstance(settings, Settings) or ANALYSIS not in settings.analyses:
            return None
        options = settings.options.get(ANALYSIS, {})

        def columns(option: str) -> list[str]:
            names = dict.fromkeys(map(str, np.atleast_1d(options.get(option) or [])))
            return [name for name in names if data.has(name) and data.is_numeric(name)]

        on_top = TypeAdapter(bool).validate_python(options.get("on_top", True))
        return cls(data, settings, columns("variable"), columns("hours"), on_top)

    def _variable_pay(self) -> Array:
        columns = [np.zeros(len(self.data)), *map(self.data.numbers, self.variable)]
        return np.asarray(np.nansum(columns, axis=0))

    def basic_pay(self, score: Array) -> Array:
        """Return the basic pay, after the questions that a single row can raise.

        Every part of a large table is read through this, while `checked` sees only the held rows.
        """
        settings, data = self.settings, self.data
        filled = data.numbers(settings.count) > 0 if settings.count else np.ones(len(data), bool)
        score = self._with_blanks_settled(score, filled)
        used = np.isfinite(score) & (data.numbers(settings.weight) > 0 if settings.weight else True)
        self._check_repayments(used & filled)
        return score

    def _with_blanks_settled(self, score: Array, filled: Array) -> Array:
        """Settle what a blank beside variable pay means. Rows not `filled` hold nobody.

        A worker on commission alone may have a blank for a basic pay of zero.
        """
        data, name, missing = self.data, self.settings.score, self.settings.missing
        blank = filled & np.isnan(data.numbers(name)) & (self._variable_pay() > 0)
        if not (self.on_top and blank.any()):
            return score
        texts = data.texts(name)
        coded = numbers.looks_numeric(texts).reindex(texts.index, fill_value=False)
        blank &= ~(coded | texts.isin(missing)).to_numpy()
        if "blank" in self.settings.real:
            return np.where(blank, 0, score)
        if blank.any() and "blank" not in missing:
            ask(
                f"{data.name}, column {name!r} has no amount for {counted(blank.sum(), 'worker')} "
                f"with variable pay, as in {data.row(int(blank.argmax()))}. If they have no basic "
                "pay, give --real blank. If it is unknown, leave them out with --missing blank."
            )
        return score

    def _check_named_once(self) -> None:
        seen: dict[int, str] = {}
        for name in (*self.variable, *self.hours):
            if (position := self.data.position(name)) in seen:
                raise InputError(
                    f"{seen[position]!r} and {name!r} are one column, which would count twice. "
                    f"Name it once in the options of {ANALYSIS}."
                )
            seen[position] = name

    def _check_money(self, name: str, usual: float) -> None:
        """Ask whether variable pay is in percent. A workbook's 15% arrives as a bare 0.15."""
        largest = np.nanmax(self.data.numbers(name), initial=0)
        signed = name in self.data.in_percent
        headed = re.search(PERCENT_HEADER, name) and 0 < largest <= 100
        fractions = 0 < largest <= min(1, TRIFLE * usual)
        if (signed or headed or fractions) and name not in self.settings.real:
            ask(
                f"{self.data.name}, column {name!r} seems to hold percentages, and variable pay is "
                "added as money. If so, name a column with the amounts that were paid. If these "
                f'are amounts, give --real "{name}".'
            )

    def _check_repayments(self, used: Array) -> None:
        repaid = used & (self._variable_pay() < 0)
        if repaid.any() and "negative" not in self.settings.real:
            row = int(repaid.argmax())
            name = min(self.variable, key=lambda name: np.nan_to_num(self.data.numbers(name)[row]))
            ask(
                f"{self.data.name}: the variable pay is below zero for "
                f"{counted(repaid.sum(), 'worker')}, as in {self.data.row(row)}, column {name!r}. "
                "If that is pay taken back, give --real negative, and it lowers their total pay. "
                "Otherwise correct it, or name a code for none with --missing."
            )

    def _check_hours(self, name: str, case: Case) -> None:
        """Ask about hours that put a worker's hourly pay far from the usual one."""
        hours = self.data.numbers(name)
        pay = np.where(case.score == 0, self._variable_pay(), case.score)
        amounts = pd.DataFrame({"rate": pay, "hours": hours})
        logs = amounts.where(amounts > 0).apply(np.log)
        logs["rate"] -= logs["hours"]
        deviation = logs - logs.median()
        if case.strata is not None:  # a job may rightly pay much for few hours
            usual = logs["rate"].groupby(case.strata.codes).transform("median")
            deviation["rate"] = logs["rate"] - usual
        far = deviation["rate"].abs() > np.log(suspects.STRAY)
        slips = (far & (-deviation["hours"] / deviation["rate"] > 0.5)).to_numpy()
        slips = slips & ~np.isin(hours, numbers.numeric_codes(self.settings.real))
        for value in np.unique(hours[slips])[: FEW**2]:
            row = self.data.row(int(np.argmax(slips & (hours == value))))
            why = (
                f"which puts the hourly pay in {row} over {suspects.STRAY} times off the usual one"
            )
            suspects.ask_about(self.data, name, value, int(np.sum(hours == value)), why)

    def _check_one_row_each(self, used: Array) -> None:
        if not self.settings.id or self.settings.count:
            return
        ids = self.data.keys(self.settings.id)[used]
        if repeats := int(np.sum(ids.duplicated() & (ids != ""))):
            ask(
                f"In {counted(repeats, 'row')} of {self.data.called}, the {self.settings.id!r} has "
                "come before, and a pay report counts each row as a worker. If the rows are "
                "months or payments, export each worker's sums for the whole period. If each is a "
                "job that is to count as a worker, leave --id out."
            )

    def checked(self, case: Case, used: Array) -> Case:
        """Run the checks, and return the case with the count of rows that were left out.

        The page to publish states that count.
        """
        self._check_named_once()
        for name in self.variable:
            self._check_money(name, float(np.median(case.score[used])))
        for name in self.hours:
            self._check_hours(name, case)
        self._check_one_row_each(used)
        return replace(case, design=replace(case.design, rows_left_out=int(np.sum(~used))))
