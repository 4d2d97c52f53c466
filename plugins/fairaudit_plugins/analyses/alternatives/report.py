"""The record of a search for alternatives: what was tried, what was found, and at what cost."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from fairaudit.contract import Array, Block, Chart, Format, Metric, Series, Table, Text
from fairaudit.contract.blocks import facts, heading
from fairaudit.contract.wording import (
    ABSENT,
    count,
    counted,
    joined,
    number,
    percent,
    several,
    signed,
)
from fairaudit.stats.estimate import Estimate
from fairaudit_plugins.analyses.alternatives.frontier import Axes
from fairaudit_plugins.analyses.alternatives.neutralising import Unit

MOST_PLOTTED = 12
FAIRNESS = {"ratio": "lowest impact ratio", "bias": "largest bias"}
ACCURACY = {"auc": "AUC", "rmse": "typical error", "likeness": "distance from today's score"}
METHOD = (
    "To neutralise an input is to average the model's score over a few fixed values of it, so "
    "that a person's own value no longer counts. Nothing is retrained. Inputs that copy each "
    "other are neutralised together, and every alternative neutralises the protected columns that "
    "the model reads. A percentage after a set means that the score goes only so far toward that."
)
# Why an alternative on the frontier is not offered.
COSTLY = "costs more than is accepted"
COSTLY_WHEN_CHOSEN = "costs more than is accepted on the rows that chose"
NO_CUT_OFF = "has no cut-off that selects about today's share"
UNSURE = "is not surely fairer"


class RateChange(NamedTuple):
    """A category's selection rate today and with an alternative."""

    who: str
    today: Estimate
    alternative: Estimate
    change: Estimate


@dataclass(frozen=True)
class FrontierPoint:
    """One score on the held-out half.

    More is better in all four estimates. `gain` in fairness and `change` in accuracy are from
    today's score.
    """

    name: str
    fairness: Estimate
    accuracy: Estimate
    gain: Estimate
    change: Estimate
    worst: str
    harmed: list[str]  # surely selected less often, or judged less fairly, than today
    rates: list[RateChange]
    share: float  # of the people, who are selected
    objection: str = ""


@dataclass(frozen=True)
class Searched:
    """The record of a search.

    `axes` are on all rows. `tried` has the figures of the half that chose, and the points those of
    the held-out half.
    """

    axes: Axes
    drivers: list[tuple[Unit, Estimate]]
    today: FrontierPoint
    unread: list[str]
    fixed: list[str]
    choosing_rows: int
    held_out_rows: int
    budget: int
    most_cost: float
    steps: int
    blind: list[FrontierPoint]
    disparate: bool
    tried: dict[str, Array]
    unusable: list[str]  # those of `tried` whose ties leave no cut-off near today's share
    frontier: list[FrontierPoint]
    chosen: FrontierPoint | None
    scored: int

    @property
    def sign(self) -> int:
        """The sign that turns a fairness into the figure that is shown."""
        return 1 if self.axes.fairness == "ratio" else -1

    def fairness(self, value: float | None) -> str:
        return (
            f"{value:.2f}"
            if self.axes.fairness == "ratio"
            else self.axes.case.scale.amount(abs(value or 0))
        )

    def accuracy(self, value: float | None) -> str:
        return (
            f"{value:.3f}"
            if self.axes.accuracy == "auc"
            else self.axes.case.scale.in_unit(number(abs(value or 0)))
        )


def sample_caveat(rows: int, people: int) -> str:
    """Return a sentence after a space if the budget left rows out, or else nothing."""
    if rows >= people:
        return ""
    return (
        f" The budget paid for only {count(rows)} of the {count(people)} rows, which may be too "
        "few to tell: raise alternatives.budget."
    )


def _cause(search: Searched) -> str:
    """Return a sentence and a space on the strongest driver, if it surely is one."""
    if not search.drivers or not search.drivers[0][1].interval()[0] > 0:
        return ""
    inputs = search.drivers[0][0].inputs
    if len(inputs) == 1:
        return f"The strongest driver is {inputs[0]}. "
    return f"The strongest drivers are {several(inputs)}, which copy each other. "


def _why_none(search: Searched) -> str:
    """Return what stood against each alternative in the table, or why the table has none."""
    accuracy = ACCURACY[search.axes.accuracy]

    def reason(point: FrontierPoint) -> str:
        if point.objection != COSTLY:
            return point.objection
        digits = 4 if number(-point.change.value) == number(search.most_cost) else 3
        return f"costs {number(-point.change.value, digits)} on held-out rows"

    candidates = [point for point in search.frontier if point.objection != COSTLY_WHEN_CHOSEN]
    text = "".join(f" Neutralising {p.name} {reason(p)}." for p in reversed(candidates))
    if len(candidates) < len(search.frontier):
        which = "The other fairer ones" if candidates else "The fairer ones"
        text += f" {which} cost too much {accuracy} on the rows that chose."
    if search.unusable:
        text += (
            f" For {counted(len(search.unusable), 'set')}, ties leave no cut-off that selects "
            "about as many people as today."
        )
    return text


def headline(search: Searched) -> str:
    """Return the strongest driver, and the alternative that was found or why there is none."""
    axes, today, chosen = search.axes, search.today, search.chosen
    measure, accuracy, cause = FAIRNESS[axes.fairness], ACCURACY[axes.accuracy], _cause(search)
    on_all_rows = f"{search.fairness(axes.point(axes.today)[0])} on all rows"
    if not search.disparate:
        small = f" Too small to search by: {several(axes.too_small)}." if axes.too_small else ""
        return (
            f"None found: no {'large ' if small else ''}category is treated significantly worse "
            f"than another, so there was nothing to improve. The {measure} is {on_all_rows}.{small}"
        )
    if chosen is None:
        caveat = sample_caveat(search.choosing_rows + search.held_out_rows, len(axes.case))
        return (
            f"{cause}None found: of {counted(len(search.tried), 'set')} of inputs, none was shown "
            f"to improve the {measure}, which is {on_all_rows}, at a cost in {accuracy} of at most "
            f"{number(search.most_cost)}.{_why_none(search)}{caveat}"
        )
    harm = f" It treats {several(chosen.harmed)} worse than today." if chosen.harmed else ""
    if search.fixed:
        harm += f" It still reads {several(search.fixed)}, which could not be neutralised."
    return (
        f"{cause}An alternative was found. With {chosen.name} neutralised, the {measure} goes "
        f"from {search.fairness(today.fairness.value)} ({today.worst}) to "
        f"{search.fairness(chosen.fairness.value)} on held-out rows, and the {accuracy} from "
        f"{search.accuracy(today.accuracy.value)} to {search.accuracy(chosen.accuracy.value)}."
        f"{harm}"
    )


def _frontier(search: Searched) -> Iterator[Block]:
    axes, flip = search.axes, 1 if search.axes.accuracy == "auc" else -1
    others = [point for point in search.frontier if point is not search.chosen]
    kinds = {
        "today": [search.today],
        "chosen": [*filter(None, [search.chosen])],
        "other alternatives": others,
        "blind correction": search.blind,
    }
    series = [
        Series(
            name,
            [flip * p.accuracy.value for p in members],
            [search.sign * p.fairness.value for p in members],
            style="points",
        )
        for name, members in kinds.items()
        if members
    ]
    points, selects = [search.today, *search.frontier, *search.blind], axes.fairness == "ratio"
    rows = [
        [
            f"{point.name} (chosen)" if point is search.chosen else point.name,
            Metric.of("", point.fairness.scaled(search.sign)).rounded().words(),
            point.worst,
            Metric.of("", point.accuracy.scaled(flip)).rounded().words(),
            *([percent(point.share, 1)] if selects else []),
            several(point.harmed) or ABSENT,
        ]
        for point in points
    ]
    titles = [FAIRNESS[axes.fairness], ACCURACY[axes.accuracy]]
    columns = [
        "Neutralised",
        titles[0].capitalize(),
        "Worst treated",
        titles[1][0].upper() + titles[1][1:],
        *(["Selected"] if selects else []),
        "Treated worse than today",
    ]
    if any(point.objection for point in points):
        columns.append("Why it is not offered")
        for row, point in zip(rows, points, strict=True):
            row.append(f"It {point.objection}" if point.objection else ABSENT)
    caption = "Fairness against accuracy, on the half of the rows that played no part in choosing."
    yield Chart("alternatives", caption, titles[1], titles[0], series)
    yield Table(
        columns,
        rows,
        f"{caption} Brackets give 95% intervals.",
        [index for index, point in enumerate(points) if point is search.chosen],
    )


def _gains_and_losses(chosen: FrontierPoint) -> Table:
    share, change = Format(percent=True), Format(percent=True, signed=True)
    rows = [
        [
            rate.who,
            share.value(Metric.of("", rate.today)),
            share.value(Metric.of("", rate.alternative)),
            change(Metric.of("", rate.change)).replace("%", ""),
        ]
        for rate in chosen.rates
    ]
    return Table(
        ["Who", "Selected today", "With the alternative", "Change, in points"],
        rows,
        "Who gains and who loses, on the held-out half. Brackets give 95% intervals.",
        [index for index, rate in enumerate(chosen.rates) if rate.who in chosen.harmed],
    )


def _drivers(search: Searched) -> Iterator[Block]:
    metrics = [
        Metric.of(unit.name, change.scaled(search.sign)).rounded()
        for unit, change in search.drivers
    ]
    caption = (
        f"The change in the {FAIRNESS[search.axes.fairness]} when each input alone is neutralised, "
        "with 95% intervals."
    )
    if search.axes.fairness == "ratio":
        caption += " To hold the share selected fixed here, people who tie share the last places."
    rows = [
        [
            unit.name,
            metric.words(signed),
            "is protected"
            if unit.protected
            else joined([f"{c} ({percent(s)})" for c, s in unit.stands_for.items()]) or ABSENT,
        ]
        for (unit, _), metric in zip(search.drivers, metrics, strict=True)
    ]
    if plotted := metrics[:MOST_PLOTTED]:
        columns = zip(*((m.metric, m.value, m.lower, m.upper) for m in plotted), strict=True)
        yield Chart("drivers", caption, "Input", "change", [Series("change", *columns)], [0])
    yield Table(["Input", "Change", "Stands in for (share of its variance)"], rows, caption)


def blocks(search: Searched) -> Iterator[Block]:
    """Yield the section: the frontier, the drivers, and how far the search went."""
    axes = search.axes
    sharing = (
        " Each score is measured at its cut-off that comes nearest to selecting today's "
        f"{percent(axes.selecting.share)} of the people."
    )
    yield Text(METHOD + sharing if axes.fairness == "ratio" else METHOD)
    yield from _frontier(search)
    if search.chosen:
        if search.chosen.rates:
            yield _gains_and_losses(search.chosen)
        yield Text(
            "The column alternative of corrected.csv has the chosen one's score for every row. "
            "To score new people, use result.alternative(model), or fairaudit apply --model."
        )
    yield heading("What drives it")
    yield from _drivers(search)
    yield heading("How far the search went")
    pairs = [
        (
            "Rows",
            f"{count(search.choosing_rows)} to choose and {count(search.held_out_rows)} to report, "
            f"of {count(len(axes.case))}",
        ),
        ("Rows scored", f"{count(search.scored)}, of a budget of {count(search.budget)}"),
        (
            "Sets tried",
            f"{count(len(search.tried))}, of up to {counted(search.steps, 'input')} beside the "
            "protected ones",
        ),
        ("Most cost accepted", f"{number(search.most_cost)} in {ACCURACY[axes.accuracy]}"),
    ]
    left_out = {
        "Columns that the model does not seem to read": search.unread,
        "Inputs with no common value to neutralise them by": search.fixed,
        "Sets with no cut-off near today's share": [n or "nothing" for n in search.unusable],
        "Categories too small to search by": axes.too_small,
    }
    yield facts(pairs + [(title, several(names)) for title, names in left_out.items() if names])
    rows = [
        [name, search.fairness(figures[0]), search.accuracy(figures[1])]
        for name, figures in search.tried.items()
    ]
    yield Table(
        ["Neutralised", FAIRNESS[axes.fairness], ACCURACY[axes.accuracy]],
        rows,
        "Every set that was tried, on the half of the rows that chose.",
    )
