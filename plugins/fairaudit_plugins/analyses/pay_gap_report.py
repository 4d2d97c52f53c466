"""The `pay-gap` analysis in words and tables. The report and the page to publish have the same."""

from collections.abc import Iterator
from dataclasses import dataclass

from fairaudit.contract import Array, Audited, Chart, Series, Table, Text
from fairaudit.contract.analysis import Status
from fairaudit.contract.blocks import facts, heading
from fairaudit.contract.privacy import FEWEST_PEOPLE
from fairaudit.contract.wording import NOT_SUPPLIED, count, counted, percent
from fairaudit_plugins.analyses import PayGapOptions
from fairaudit_plugins.analyses.parts import several

QUARTILES = ("lower quartile", "lower middle quartile", "upper middle quartile", "upper quartile")
TITLES = {
    "mean_gap": "Mean gap",
    "median_gap": "Median gap",
    "variable_mean_gap": "Mean gap, variable pay",
    "variable_median_gap": "Median gap, variable pay",
    "total_mean_gap": "Mean gap, both together",
}
FACTS = {
    "audit_date": "Date of the report",
    "system": "Subject",
    "data_source": "Source of the data",
    "auditor": "Prepared by",
}
MOST_PLOTTED = 14


@dataclass(frozen=True)
class Gap:
    """One category against the comparator, in one category of workers or among everyone."""

    category: str
    stratum: str
    counts: tuple[int, int]
    numbers: dict[str, float]
    beyond: bool
    tested: bool

    @property
    def shown(self) -> bool:
        return min(self.counts) >= FEWEST_PEOPLE

    @property
    def status(self) -> Status | None:
        """A gap among too few people to show cannot be published as a fail, and bars a pass."""
        if not self.tested or not min(self.counts):
            return None
        return "pass" if not self.beyond else "fail" if self.shown else "inconclusive"


@dataclass(frozen=True)
class Figures:
    """Of one group. `bands` has the shape (quartile, category), and `top` is the comparator."""

    along: str
    names: tuple[str, ...]
    top: int
    gaps: list[Gap]
    bands: Array
    receiving: Array | None
    unknown: int


def _share(value: float) -> str:
    return percent(round(value, 3) + 0.0, 1).replace("-", "−")


def about(audited: Audited) -> Table:
    given = [(title, audited.filing.get(key) or NOT_SUPPLIED) for key, title in FACTS.items()]
    return facts([*given, ("Workers", count(len(audited.case)))])


def headline(every: list[Figures], options: PayGapOptions) -> str:
    first, limit = every[0], f"{100 * options.limit:g}%"
    whole = max((gap for gap in first.gaps if not gap.stratum), key=lambda gap: sum(gap.counts))
    mean = whole.numbers["mean_gap"]
    sentences = [
        f"On average, {first.along} {whole.category} is paid {_share(abs(mean))} "
        f"{'less' if mean >= 0 else 'more'} than {first.names[first.top]}."
    ]
    gaps = [(one, gap) for one in every for gap in one.gaps if gap.tested]
    failing = [
        f"{gap.stratum or 'the whole workforce'} ({gap.category} against {one.names[one.top]}: "
        f"{_share(max(gap.numbers['mean_gap'], gap.numbers.get('total_mean_gap', 0), key=abs))})"
        for one, gap in gaps
        if gap.status == "fail"
    ]
    statuses = [gap.status for _, gap in gaps]
    if failing:
        sentences.append(f"The mean gap is {limit} or more in {several(failing)}.")
    elif set(statuses) - {None} == {"pass"}:
        sentences.append(f"No category of workers has a mean gap of {limit} or more.")
    if hidden := statuses.count("inconclusive"):
        sentences.append(
            f"It is {limit} or more in {counted(hidden, 'comparison')} of too few people to show."
        )
    if alone := statuses.count(None):
        sentences.append(
            f"{counted(alone, 'comparison')} could not be made, as one side has no workers."
        )
    if not any(gap.stratum for _, gap in gaps):
        sentences.append("All workers were taken as one category, since no strata were named.")
    return " ".join(sentences)


def _gap_table(gaps: list[Gap], figures: Figures, caption: str) -> Table:
    against, shown = figures.names[figures.top], [gap for gap in gaps if gap.shown]
    by_stratum = bool(gaps[0].stratum)
    keys = [key for key in gaps[0].numbers if not by_stratum or "median" not in key]
    rows = [
        [
            *[gap.stratum] * by_stratum,
            gap.category,
            *map(count, gap.counts),
            *(_share(gap.numbers[key]) for key in keys),
        ]
        for gap in shown
    ]
    marked = [at for at, gap in enumerate(shown) if gap.status == "fail"]
    caption += " A highlighted row reaches the limit." * bool(marked)
    if hidden := len(gaps) - len(shown):
        caption += (
            f" Not shown, as one side has under five workers: {counted(hidden, 'comparison')}."
        )
    columns = [
        *["Category of workers"] * by_stratum,
        figures.along,
        "Workers",
        f"Workers, {against}",
    ]
    return Table([*columns, *(TITLES[key] for key in keys)], rows, caption, marked)


def blocks(every: list[Figures], options: PayGapOptions) -> Iterator[Text | Table]:
    for one in every:
        against = one.names[one.top]
        text = (
            f"A gap is the pay of {against} less the other category's, as a share of the pay of "
            f"{against}. So a gap above zero means that {against} is paid more. The limit is a "
            f"mean gap of {100 * options.limit:g}%, either way, in any category of workers."
        )
        if one.receiving is not None:
            who = (
                "only those who receive some"
                if options.recipients_only
                else "everyone, also those who receive none"
            )
            text += f" The gaps in variable pay count {who}."
        if one.unknown:
            text += (
                f" In no figure: {counted(one.unknown, 'worker')} whose {one.along} is unknown or "
                "shared by under five."
            )
        yield from (heading(f"By {one.along}"), Text(text))
        yield _gap_table([gap for gap in one.gaps if not gap.stratum], one, "Among all workers.")
        if within := [gap for gap in one.gaps if gap.stratum]:
            yield _gap_table(within, one, "In each category of workers.")
        rows = [
            [band.capitalize(), *map(_share, shares)]
            for band, shares in zip(QUARTILES, one.bands, strict=True)
        ]
        caption = (
            "Who is in each quarter of the workers, from the lowest paid up. Those on equal pay "
            "across an edge are split in proportion."
        )
        yield Table(["Pay band", *one.names], rows, caption)
        if one.receiving is not None:
            yield Table(["", *one.names], [["Receive variable pay", *map(_share, one.receiving)]])


def charts(every: list[Figures], options: PayGapOptions) -> Iterator[Chart]:
    for at, one in enumerate(every):
        gaps = sorted(
            (gap for gap in one.gaps if gap.shown),
            key=lambda gap: (gap.status != "fail", bool(gap.stratum)),
        )
        shown, both = gaps[:MOST_PLOTTED], len(one.names) > 2
        names = [(gap.stratum or "all workers") + f": {gap.category}" * both for gap in shown]
        series = Series("mean gap", names, [round(gap.numbers["mean_gap"], 3) for gap in shown])
        caption = (
            f"The mean pay gap by {one.along}, against {one.names[one.top]}. Dashes mark the limit."
        )
        caption += f" {len(shown)} of {len(gaps)} are drawn." * (len(shown) < len(gaps))
        yield Chart(
            f"pay-gap-{at}",
            caption,
            "Category of workers",
            "mean gap",
            [series],
            [-options.limit, options.limit],
            percent=True,
        )
