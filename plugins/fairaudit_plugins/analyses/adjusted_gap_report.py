"""The `adjusted-gap` analysis in words, tables and a chart."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fairaudit.contract import Array, Block, Case, Chart, Metric, Series, Table, Text, worst_status
from fairaudit.contract.analysis import StageName, Status
from fairaudit.contract.wording import joined, number, signed
from fairaudit.stats.estimate import Estimate
from fairaudit.stats.least_squares import Gaps
from fairaudit_plugins.analyses.parts import STATUS_RULE, several

MOST_PLOTTED = 12
STRATUM = "the stratum"
CAUTION = (
    "A control can itself carry bias, as rank may in pay. So what it explains is not thereby "
    "shown to be fair."
)
BY_CHANCES = (
    "A category that is known only as chances gets the slope on its chance, which is right or "
    "overstates the gap. It assumes that the chances are right, and bear on the score only through "
    "the category. metrics.csv has the gap weighted by the chances too, which understates it."
)


@dataclass(frozen=True)
class Term:
    """A category against the `other` one, or an attribute's slope, which `extent` makes a gap."""

    along: str
    where: str
    column: Array
    against: str = ""
    other: Array | None = None
    extent: float = 1.0
    rows: int = 0
    estimated: bool = False  # whether the columns hold chances

    @property
    def title(self) -> str:
        return (
            f"{self.along} {self.where}, against {self.against}"
            if self.against
            else f"{self.along}, per unit"
        )

    @property
    def who(self) -> str:
        return (
            self.title.replace(", against", " against")
            if self.against
            else f"high against low {self.along}"
        )


@dataclass(frozen=True)
class View:
    """One outcome's gaps. `suffix` ends its metrics' names."""

    caption: str
    suffix: str
    stage: StageName
    gaps: Gaps


def _spelt(estimate: Estimate) -> str:
    return Metric.of("", estimate).rounded().words(lambda value: number(value, 4, signed=True))


def _tables(view: View, terms: list[Term], extra: dict[str, list[str]]) -> Iterator[Table]:
    gaps, controlled = view.gaps, bool(view.gaps.explained[0])
    columns = {"Raw gap": list(map(_spelt, gaps.raw))}
    columns |= {"Adjusted gap": list(map(_spelt, gaps.adjusted))} if controlled else {}
    columns |= extra
    rows = [[term.title, *cells] for term, *cells in zip(terms, *columns.values(), strict=True)]
    failing = [at for at, status in enumerate(extra.get("Status", ())) if status == "fail"]
    yield Table(["Gap", *columns], rows, f"{view.caption}.", failing)
    if controlled and view.stage == "before" and view.suffix != "_given_label":
        parts = [
            [term.title, control, _spelt(part)]
            for term, own in zip(terms, gaps.explained, strict=True)
            for control, part in own.items()
        ]
        caption = f"{view.caption}: raw gap less adjusted gap."
        yield Table(["Gap", "Control", "The part that it explains"], parts, caption)


def _in_words(gap: Estimate, term: Term, case: Case, interval: bool = True) -> str:
    """From one end of an attribute to the other, and in the score's unit."""
    scale, own = case.scale, gap.scaled(term.extent)
    found = Metric("", *scale.from_additive(np.array([own.value, *own.interval()]))).rounded()
    value = scale.amount(found.value, signed=True)
    if not interval or np.isnan(gap.error):
        return value
    return f"{value} ({scale.figure(found.lower, True)} to {scale.figure(found.upper, True)})"


def _chart(
    gaps: Gaps, terms: list[Term], statuses: list[Status | None], case: Case, ends: list[float]
) -> Chart:
    order = sorted(range(len(terms)), key=lambda at: (statuses[at] != "fail", -terms[at].rows))
    shown, scale = sorted(order[:MOST_PLOTTED]), case.scale

    def series(name: str, estimates: list[Estimate]) -> Series:
        own = (Metric.of("", estimates[at].scaled(terms[at].extent)).rounded() for at in shown)
        numbers = scale.from_additive(np.array([[m.value, m.lower, m.upper] for m in own]).T)
        return Series(name, [terms[at].who for at in shown], *numbers.tolist())

    drawn = [series("raw", gaps.raw), series("among people alike", gaps.adjusted)]
    caption = "Gaps in the score, with 95% intervals." + " Dashes mark the limit." * bool(ends)
    caption += f" {len(shown)} of {len(terms)} are drawn." * (len(shown) < len(terms))
    label = "gap" if scale.relative else f"gap ({scale.bias_unit})"
    guides = scale.from_additive(np.array(ends)).tolist()
    return Chart(
        "adjusted-gap",
        caption,
        "Gap",
        label,
        drawn[: 1 + bool(gaps.explained[0])],
        guides,
        percent=scale.in_percent,
    )


def blocks_of(
    views: list[View],
    terms: list[Term],
    statuses: list[Status | None],
    sizes: list[Metric],
    pooled: Gaps | None,
    case: Case,
    ends: list[float],
) -> Iterator[Block]:
    controls = list(views[0].gaps.explained[0])
    sentences = ["A raw gap is adjusted for nothing."]
    sentences += [
        f"An adjusted gap is among people alike in {joined(controls)}, by least squares."
    ] * bool(controls)
    if not all(term.against for term in terms):
        sentences.append(
            "Along an attribute the gap is a slope, and high against low means its 90th "
            "percentile against its 10th."
        )
    sentences += ["The tables give gaps in logarithms, so 0.05 is about 5%."] * case.scale.relative
    yield Text(" ".join([*sentences, STATUS_RULE if ends else "Brackets give 95% intervals."]))
    yield from [Text(BY_CHANCES)] * any(term.estimated for term in terms)
    yield _chart(views[0].gaps, terms, statuses, case, ends)
    extra = {"Pooled over the strata": list(map(_spelt, pooled.adjusted))} if pooled else {}
    extra |= {"Raw, in standard deviations": [size.rounded().words(signed) for size in sizes]}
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
    at, *others = sorted(
        (at for at in range(len(terms)) if statuses[at] == status),
        key=lambda at: -np.nan_to_num(abs(ours.adjusted[at].value) * terms[at].extent, nan=-1),
    )
    term, gap = terms[at], _in_words(ours.adjusted[at], terms[at], case)
    if np.isnan(ours.adjusted[at].value):
        return f"For {term.who}, no gap can be found: too few people are alike enough to compare."
    if controls := list(ours.explained[at]):
        gap = (
            f"{_in_words(ours.raw[at], term, case, False)}, and {gap} among people alike in "
            f"{joined(controls)}"
        )
    sentences = [f"For {term.who}, the gap in the score is {gap}."]
    if status:
        opening = {
            "fail": "That is surely beyond",
            "inconclusive": "The people are too few to tell whether that is within",
            "pass": "Every gap is within",
        }[status]
        sentences.append(f"{opening} the limit of {case.scale.amount(limit)}.")
    if status == "fail" and others:
        sentences.append(f"So is the gap for {several([terms[other].who for other in others])}.")
    for view in (view for view in views if view.suffix == "_given_label"):
        if np.isfinite(view.gaps.adjusted[at].value):
            sentences.append(
                "Among people with the same label, it is "
                f"{_in_words(view.gaps.adjusted[at], term, case)}."
            )
    return " ".join(sentences)
