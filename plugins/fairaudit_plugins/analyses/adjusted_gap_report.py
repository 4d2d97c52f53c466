"""The `adjusted-gap` analysis in words, tables and a chart."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fairaudit.contract import (
    Array,
    Case,
    Chart,
    Metric,
    Series,
    StageName,
    Table,
)
from fairaudit.contract.wording import joined, number
from fairaudit_plugins.analyses.inference import Estimate, with_interval
from fairaudit_plugins.analyses.regression import Gaps

MOST_PLOTTED = 12
FEWEST_ROWS = 5  # of a category whose gap is judged


@dataclass(frozen=True)
class Term:
    """A category against the largest one, or an attribute's slope, which `reach` makes a gap."""

    along: str
    where: str
    column: Array
    against: str = ""
    reach: float = 1.0
    rows: int = FEWEST_ROWS

    @property
    def title(self) -> str:
        return (
            f"{self.along} {self.where}, against {self.against}"
            if self.against
            else f"{self.along}, per unit"
        )


@dataclass(frozen=True)
class View:
    """One outcome's gaps. `suffix` ends its metrics' names."""

    caption: str
    suffix: str
    stage: StageName
    gaps: Gaps


def tables_of(view: View, terms: list[Term], extra: dict[str, list[str]]) -> Iterator[Table]:
    def spelt(estimate: Estimate) -> str:
        return with_interval(estimate.metric(""), lambda value: number(value, 4, signed=True))

    gaps, controlled = view.gaps, bool(view.gaps.explained[0])
    columns = {"Raw gap": list(map(spelt, gaps.raw))}
    columns |= {"Adjusted gap": list(map(spelt, gaps.adjusted))} if controlled else {}
    columns |= extra
    rows = [[term.title, *cells] for term, *cells in zip(terms, *columns.values(), strict=True)]
    failing = [at for at, status in enumerate(extra.get("Status", ())) if status == "fail"]
    yield Table(["Gap", *columns], rows, f"{view.caption}.", failing)
    if controlled and view.stage == "before" and view.suffix != "_given_label":
        parts = [
            [t.title, c, spelt(part)]
            for t, own in zip(terms, gaps.explained, strict=True)
            for c, part in own.items()
        ]
        yield Table(
            ["Gap", "Control", "The part that it explains"],
            parts,
            f"{view.caption}: raw gap less adjusted gap.",
        )


def gap_in_words(metric: Metric, term: Term, case: Case) -> str:
    def spelt(value: float | None) -> str:
        gap = (value or 0) * term.reach
        by_ratio = case.scale.name == "ratio"
        return case.scale.figure(np.expm1(gap), True) if by_ratio else number(gap, signed=True)

    return with_interval(metric, spelt)


def chart_of(gaps: Gaps, terms: list[Term], case: Case, guides: list[float]) -> Chart:
    shown = sorted(np.argsort([-term.rows for term in terms], kind="stable")[:MOST_PLOTTED])
    names = [terms[at].title.replace("per unit", "low to high") for at in shown]
    reach = np.array([terms[at].reach for at in shown])

    def series(name: str, estimates: list[Estimate]) -> Series:
        numbers = (
            reach * np.array([[estimates[at].value, *estimates[at].interval()] for at in shown]).T
        )
        return Series(name, names, *numbers.tolist())

    drawn = [series("raw", gaps.raw), series("among people alike", gaps.adjusted)]
    caption = "Gaps in the score, with 95% intervals." + " Dashes mark the limit." * bool(guides)
    unit = "logarithm" if case.scale.name == "ratio" else case.scale.unit or "score"
    return Chart(
        "adjusted-gap", caption, "Gap", f"gap ({unit})", drawn[: 1 + bool(case.controls)], guides
    )


def headline_of(
    term: Term,
    raw: Estimate,
    adjusted: Estimate,
    case: Case,
    limit: float | None,
    status: str | None,
) -> str:
    who = (
        f"For {term.along} {term.where} against {term.against}"
        if term.against
        else f"From low to high {term.along}"
    )
    gap = gap_in_words(adjusted.metric(""), term, case)
    text = f"{who}, the gap in the score is {gap}."
    if case.controls:
        text = (
            f"{who}, the gap in the score is {gap_in_words(Metric('', raw.value), term, case)}, "
            f"and {gap} among people alike in {joined(list(case.controls))}."
        )
    endings = {
        "fail": "That is surely beyond",
        "inconclusive": "The rows are too few to tell whether that is within",
        "pass": "Every gap is within",
    }
    return f"{text} {endings[status]} the limit of {case.scale.amount(limit)}." if status else text
