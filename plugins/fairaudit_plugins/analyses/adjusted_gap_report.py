"""The `adjusted-gap` analysis in words, tables and a chart."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fairaudit.contract import (
    Array,
    Block,
    Case,
    Chart,
    Metric,
    Series,
    StageName,
    Status,
    Table,
    Text,
    worst_status,
)
from fairaudit.contract.wording import joined, number, signed
from fairaudit_plugins.analyses.inference import STATUS_RULE, Estimate, with_interval
from fairaudit_plugins.analyses.regression import Gaps

MOST_PLOTTED = 12
FEWEST_ROWS = 5  # of a category whose gap is judged
METHOD = (
    "Each gap is a coefficient of one regression on all groups and attributes, without and then "
    "with the controls. An attribute is judged by the gap between its 10th and 90th percentiles."
)
FEW_ROWS = "A status also allows for a small category that looks calm by chance."
CAUTION = (
    "A control can itself carry bias, as rank may in pay. So what it explains is not thereby "
    "shown to be fair."
)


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


def _tables(view: View, terms: list[Term], extra: dict[str, list[str]]) -> Iterator[Table]:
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


def _in_words(metric: Metric, term: Term, case: Case) -> str:
    def spelt(value: float | None) -> str:
        gap = (value or 0) * term.reach
        by_ratio = case.scale.relative
        return case.scale.figure(np.expm1(gap), True) if by_ratio else number(gap, signed=True)

    return with_interval(metric, spelt)


def _chart(gaps: Gaps, terms: list[Term], case: Case, guides: list[float]) -> Chart:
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
    unit = "logarithm" if case.scale.relative else case.scale.unit or "score"
    return Chart(
        "adjusted-gap", caption, "Gap", f"gap ({unit})", drawn[: 1 + bool(case.controls)], guides
    )


def blocks_of(
    views: list[View],
    terms: list[Term],
    statuses: list[Status | None],
    sizes: list[Metric],
    case: Case,
    ends: list[float],
) -> Iterator[Block]:
    logarithms = " Gaps are in logarithms, so 0.05 is about 5%." * (case.scale.relative)
    yield Text(f"{METHOD}{logarithms} {STATUS_RULE} {FEW_ROWS}")
    if case.controls:
        yield Text(CAUTION)
    yield _chart(views[0].gaps, terms, case, ends)
    extra = {"Raw, in standard deviations": [with_interval(size, signed) for size in sizes]}
    extra |= {"Status": list(map(str, statuses))} if ends else {}
    for view in views:
        yield from _tables(view, terms, extra if view is views[0] else {})


def headline_of(
    views: list[View],
    terms: list[Term],
    statuses: list[Status | None],
    case: Case,
    limit: float | None,
) -> str:
    """About the largest gap among those with the worst status."""
    status, ours = worst_status(statuses), views[0].gaps
    at = max(
        (at for at in range(len(terms)) if statuses[at] == status),
        key=lambda at: np.nan_to_num(abs(ours.adjusted[at].value) * terms[at].reach, nan=-1),
    )
    term, gap = terms[at], _in_words(ours.adjusted[at].metric(""), terms[at], case)
    who = f"From low to high {term.along}"
    if term.against:
        who = f"For {term.along} {term.where} against {term.against}"
    if case.controls:
        raw = _in_words(Metric("", ours.raw[at].value), term, case)
        gap = f"{raw}, and {gap} among people alike in {joined(list(case.controls))}"
    sentences = [f"{who}, the gap in the score is {gap}."]
    if status:
        opening = {
            "fail": "That is surely beyond",
            "inconclusive": "The rows are too few to tell whether that is within",
            "pass": "Every gap is within",
        }[status]
        sentences.append(f"{opening} the limit of {case.scale.amount(limit)}.")
    for view in (view for view in views if view.suffix == "_given_label"):
        gap = _in_words(view.gaps.adjusted[at].metric(""), term, case)
        sentences.append(f"Among people with the same label, the gap is {gap}.")
    return " ".join(sentences)
