"""The record of a search for alternatives: what was tried, what was found, and at what cost."""

from collections.abc import Iterator
from dataclasses import dataclass, field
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


class RateChange(NamedTuple):
    """A category's selection rate today and with an alternative."""

    who: str
    today: Estimate
    alternative: Estimate
    change: Estimate


@dataclass(frozen=True)
class FrontierPoint:
    """More is better in all four estimates. `gain` and `change` are from today's score."""

    name: str
    fairness: Estimate
    accuracy: Estimate
    gain: Estimate
    change: Estimate
    worst: str
    harmed: list[str]  # surely selected less often, or judged less fairly, than today
    rates: list[RateChange]


@dataclass(frozen=True)
class Searched:
    """`tried` has the figures of the half that chose, and the points those of the other half."""

    axes: Axes
    drivers: list[tuple[Unit, Estimate]]
    today: FrontierPoint
    unread: list[str]
    fixed: list[str]
    rows: int
    budget: int
    most_cost: float
    steps: int
    blind: list[FrontierPoint]
    disparate: bool
    tried: dict[str, Array] = field(default_factory=dict)
    frontier: list[FrontierPoint] = field(default_factory=list)
    chosen: FrontierPoint | None = None
    too_costly: FrontierPoint | None = None  # the choice, if held-out rows showed it to cost more
    scored: int = 0

    @property
    def sign(self) -> int:
        """Turns a fairness into the figure that is shown."""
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


def headline(found: Searched) -> str:
    axes, today, chosen = found.axes, found.today, found.chosen
    measure, accuracy = FAIRNESS[axes.fairness], ACCURACY[axes.accuracy]
    if not found.disparate:
        small = f" Too small to search by: {several(axes.too_small)}." if axes.too_small else ""
        return (
            f"None found: no {'large ' if small else ''}category is treated significantly worse "
            f"than another, so there was nothing to improve. The {measure} is "
            f"{found.fairness(today.fairness.value)}.{small}"
        )
    unit, change = found.drivers[0] if found.drivers else (None, Estimate(0, 0))
    cause = f"The strongest driver is {unit.name}. " if unit and change.interval()[0] > 0 else ""
    if costly := found.too_costly:
        digits = 4 if number(-costly.change.value) == number(found.most_cost) else 3
        return (
            f"{cause}None found: the best one, with {costly.name} neutralised, costs "
            f"{number(-costly.change.value, digits)} in {accuracy} on held-out rows, which is more "
            f"than the {number(found.most_cost, digits)} accepted."
        )
    if chosen is None:
        return (
            f"{cause}None found: of {counted(len(found.tried), 'set')} of inputs, none surely "
            f"improves the {measure} of {found.fairness(today.fairness.value)} on held-out rows "
            f"at a cost in {accuracy} of at most {number(found.most_cost)}."
        )
    harm = f" It treats {several(chosen.harmed)} worse than today." if chosen.harmed else ""
    if found.fixed:
        harm += f" It still reads {several(found.fixed)}, which could not be neutralised."
    return (
        f"{cause}An alternative was found. With {chosen.name} neutralised, the {measure} goes "
        f"from {found.fairness(today.fairness.value)} ({today.worst}) to "
        f"{found.fairness(chosen.fairness.value)} on held-out rows, and the {accuracy} from "
        f"{found.accuracy(today.accuracy.value)} to {found.accuracy(chosen.accuracy.value)}.{harm}"
    )


def _frontier(found: Searched) -> Iterator[Block]:
    axes, flip = found.axes, 1 if found.axes.accuracy == "auc" else -1
    others = [point for point in found.frontier if point is not found.chosen]
    kinds = {
        "today": [found.today],
        "chosen": [*filter(None, [found.chosen])],
        "other alternatives": others,
        "blind correction": found.blind,
    }
    series = [
        Series(
            name,
            [flip * p.accuracy.value for p in own],
            [found.sign * p.fairness.value for p in own],
            style="points",
        )
        for name, own in kinds.items()
        if own
    ]
    points = [found.today, *found.frontier, *found.blind]
    rows = [
        [
            point.name + " (chosen)" * (point is found.chosen),
            Metric.of("", point.fairness.scaled(found.sign)).rounded().words(),
            point.worst,
            Metric.of("", point.accuracy.scaled(flip)).rounded().words(),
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
        "Treated worse than today",
    ]
    caption = "Fairness against accuracy, on the half of the rows that played no part in choosing."
    yield Chart("alternatives", caption, titles[1], titles[0], series)
    yield Table(
        columns,
        rows,
        f"{caption} Brackets give 95% intervals.",
        [at for at, p in enumerate(points) if p is found.chosen],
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


def _drivers(found: Searched) -> Iterator[Block]:
    metrics = [
        Metric.of(unit.name, change.scaled(found.sign)).rounded() for unit, change in found.drivers
    ]
    caption = (
        f"The change in the {FAIRNESS[found.axes.fairness]} when each input alone is neutralised, "
        "with 95% intervals."
    )
    rows = [
        [
            unit.name,
            metric.words(signed),
            "is protected"
            if unit.protected
            else joined([f"{c} ({percent(s)})" for c, s in unit.stands_for.items()]) or ABSENT,
        ]
        for (unit, _), metric in zip(found.drivers, metrics, strict=True)
    ]
    if shown := metrics[:MOST_PLOTTED]:
        columns = zip(*((m.metric, m.value, m.lower, m.upper) for m in shown), strict=True)
        yield Chart("drivers", caption, "Input", "change", [Series("change", *columns)], [0])
    yield Table(["Input", "Change", "Stands in for (share of its variance)"], rows, caption)


def blocks(found: Searched) -> Iterator[Block]:
    axes = found.axes
    sharing = f" Every score selects the same {percent(axes.selecting.share)} of the people." * (
        axes.fairness == "ratio"
    )
    yield Text(METHOD + sharing)
    yield from _frontier(found)
    if found.chosen:
        if found.chosen.rates:
            yield _gains_and_losses(found.chosen)
        yield Text(
            "The column alternative of corrected.csv has the chosen one's score for every row. "
            "To score new people, use result.alternative(model), or fairaudit apply --model."
        )
    yield heading("What drives it")
    yield from _drivers(found)
    yield heading("How far the search went")
    pairs = [
        ("Rows", f"{count(found.rows)}, half to choose and half to report"),
        ("Rows scored", f"{count(found.scored)}, of a budget of {count(found.budget)}"),
        (
            "Sets tried",
            f"{count(len(found.tried))}, of up to {counted(found.steps, 'input')} beside the "
            "protected ones",
        ),
        ("Most cost accepted", f"{number(found.most_cost)} in {ACCURACY[axes.accuracy]}"),
    ]
    left_out = {
        "Columns that the model does not seem to read": found.unread,
        "Inputs with no common value to neutralise them by": found.fixed,
        "Categories too small to search by": axes.too_small,
    }
    yield facts(pairs + [(title, several(names)) for title, names in left_out.items() if names])
    rows = [
        [name, found.fairness(at[0]), found.accuracy(at[1])] for name, at in found.tried.items()
    ]
    yield Table(
        ["Neutralised", FAIRNESS[axes.fairness], ACCURACY[axes.accuracy]],
        rows,
        "Every set that was tried, on the half of the rows that chose.",
    )
