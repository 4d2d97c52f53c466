"""The `impact` analysis in tables and charts."""

from collections.abc import Callable, Iterator

import numpy as np

from fairaudit.contract import Array, Audited, Block, Chart, Series, Table, Text
from fairaudit.contract.analysis import StageName
from fairaudit.contract.wording import (
    ABSENT,
    count,
    counted,
    is_absent,
    number,
    percent,
    with_interval,
)
from fairaudit_plugins.analyses import ImpactOptions
from fairaudit_plugins.analyses.comparisons import Measured
from fairaudit_plugins.analyses.impact_rule import Judged, Rule
from fairaudit_plugins.analyses.parts import STAGES

MOST_SHOWN = 60  # categories in one table of the report; metrics.csv has the others
MOST_PLOTTED = 14
SIGNIFICANCE = (
    "Each category is also tested against its comparator. The p-value is the chance of so large a "
    "difference between equal rates, and the shortfall is how many more of its people would be "
    "favoured if the two had one rate."
)
FAILING = (
    "A category fails if its ratio is under {least:g} and its difference is significant, allowing "
    "for the number of categories. A pass needs the lower end of every bracket at {least:g} or "
    "more."
)
KINDS = {
    "sliding": (
        "Along an attribute, every tenth and quarter of the people, and narrower ranges, are set "
        "against the quarter with the highest rate. As so many are searched, one fails only if "
        "its whole bracket is under the limit. The tables list a few of them, rounded."
    ),
    "chances": (
        "A category that is known only as chances gets its rate from the slope of the outcome on "
        "the chance, which is right or overstates a disparity. Weighting by the chance "
        "understates it. The bracket spans both, and a fail rests on the slope."
    ),
}
STRATA = (
    "People are compared only within their stratum, by Mantel and Haenszel's ratio and test. The "
    "rates, and the pooled ratio beside each, ignore the strata."
)
Columns = dict[str, list[str]]


def ratio_text(value: float | None) -> str:
    return ABSENT if is_absent(value) else f"{value:.3f}"


def rate_text(value: float | None) -> str:
    return percent(value, 1)


def with_range(one: Judged, found: Measured) -> Array:
    """Shape (3, window): the ratios and their limits, which for chances span both estimates."""
    ratios, other = found.ratios, found.beside if one.who.kind == "chances" else None
    lower, upper = ratios.lower, ratios.upper
    if other is not None:
        lower, upper = np.minimum(lower, other.value), np.maximum(upper, other.value)
    return np.where(one.excluded, np.nan, [ratios.value, lower, upper])


def comparator_words(one: Judged, found: Measured) -> str:
    top = one.who.names[found.ratios.comparator]
    return f"Ratios are to {top}, {'as the auditor chose' if one.who.named else 'the highest'}."


def _cells(numbers: Array, spelt: Callable[[float | None], str]) -> list[str]:
    return [with_interval(value, lower, upper, spelt) for value, lower, upper in numbers.T]


def rate_columns(one: Judged, kind: str, stage: StageName = "before") -> Columns:
    found, after = one.measured[kind, stage], stage == "after"
    ratios = _cells(with_range(one, found), ratio_text)
    ratios[found.ratios.comparator] = ratio_text(found.ratios.value[found.ratios.comparator])
    columns = {
        "Rate, corrected" if after else f"{kind.capitalize()} rate": _cells(found.rate, rate_text),
        "Ratio, corrected" if after else "Impact ratio": list(
            np.where(one.excluded, "left out", ratios)
        ),
    }
    if found.beside is not None and not after:
        title = "Weighted ratio" if one.who.kind == "chances" else "Pooled ratio"
        columns[title] = list(map(ratio_text, np.where(one.excluded, np.nan, found.beside.value)))
    return columns


def _significance(one: Judged, kind: str) -> Columns:
    ratios = one.measured[kind, "before"].ratios
    blank = np.where(one.excluded | (np.arange(len(ratios.value)) == ratios.comparator), np.nan, 0)
    return {
        "p-value": ["< 0.0001" if p < 1e-4 else number(p, 2) for p in ratios.p_value + blank],
        "Standard deviations": [number(z, signed=True) for z in ratios.deviations.round(2) + blank],
        "Shortfall": [number(people) for people in ratios.shortfall.round(1) + blank],
    }


def table_of(
    one: Judged, shown: Array, columns: Columns, caption: str, marked: Array, hidden: Array
) -> Table:
    """`marked` and `hidden` have a flag for each window."""
    names = one.who.names
    rows = [
        [
            names[at],
            count(one.who.rows[at]),
            *(ABSENT if hidden[at] else str(c[at]) for c in columns.values()),
        ]
        for at in shown
    ]
    if one.who.unknown:
        caption += (
            f" Unknown or not given, and in no row: {counted(one.who.unknown, 'person', 'people')}."
        )
    caption += " Categories of under five people show no rate here." * bool(hidden[shown].any())
    return Table(
        [one.who.title, "People", *columns], rows, caption, np.flatnonzero(marked[shown]).tolist()
    )


def failing(one: Judged, kind: str) -> Array:
    return np.array([s == "fail" for s in one.statuses(one.measured[kind, "before"].ratios)])


def _foremost(one: Judged, kind: str, most: int) -> Array:
    """The failing windows and then the largest. Ranges go in the order of their values."""
    listed = one.listed(kind)
    kept = np.sort(listed[np.lexsort((-one.who.rows[listed], ~failing(one, kind)[listed]))[:most]])
    if one.who.kind != "sliding":
        return kept
    inside = one.who.membership.toarray()[:, kept]
    return np.asarray(kept[np.argsort(np.arange(len(inside)) @ inside / inside.sum(axis=0))])


def _tables(one: Judged, rule: Rule, judging: bool) -> Iterator[Table]:
    shown, title = _foremost(one, rule.kind, MOST_SHOWN), one.who.title
    rest = len(one.listed(rule.kind)) - len(shown)
    for kind in rule.kinds:
        columns = rate_columns(one, kind)
        marked = failing(one, kind) & judging & (kind == rule.kind)
        columns |= _significance(one, kind) if kind == rule.kind else {}
        caption = (
            f"{kind.capitalize()} rates by {title}. "
            f"{comparator_words(one, one.measured[kind, 'before'])}"
        )
        caption += " Marked rows fail." * bool(marked.any())
        caption += f" The {count(rest)} smallest categories are not listed." * bool(rest)
        yield table_of(one, shown, columns, caption, marked, one.tiny)
    unmarked = np.zeros(len(one.tiny), dtype=bool)
    if after := one.measured.get((rule.kind, "after")):
        caption = (
            f"{rule.kind.capitalize()} rates by {title}, after correction. "
            f"{comparator_words(one, after)}"
        )
        yield table_of(
            one, shown, rate_columns(one, rule.kind, "after"), caption, unmarked, one.tiny
        )
    if errors := {
        name.replace("_", " ").capitalize() + ", corrected" * (stage == "after"): _cells(
            numbers, rate_text
        )
        for (name, stage), numbers in one.errors.items()
    }:
        caption = (
            f"Error rates by {title}, on the labelled rows: the share of those labelled 0 whom the "
            "cut-off takes for 1, and of those labelled 1 whom it takes for 0."
        )
        yield table_of(one, shown, errors, caption, unmarked, one.tiny)


def _chart(at: int, one: Judged, rule: Rule, judging: bool) -> Chart:
    shown = _foremost(one, rule.kind, MOST_PLOTTED)
    shown = shown[~(one.tiny | one.excluded)[shown]]
    series = [
        Series(
            STAGES[stage],
            [one.who.names[i] for i in shown],
            *with_range(one, found)[:, shown].tolist(),
        )
        for (kind, stage), found in one.measured.items()
        if kind == rule.kind and len(shown)
    ]
    caption = f"Impact ratios by {one.who.title}, each with its likely range. "
    caption += comparator_words(one, one.measured[rule.kind, "before"])
    caption += " Dashes mark the least acceptable." * judging
    if len(shown) < len(listed := one.listed(rule.kind)):
        caption += f" {len(shown)} of {len(listed):,} are drawn."
    return Chart(
        f"impact-{at}", caption, one.who.title, "impact ratio", series, [one.least] * judging
    )


def ratio_definition(judged: list[Judged], options: ImpactOptions) -> str:
    if all(one.who.named for one in judged):
        return "An impact ratio divides a category's rate by the comparator's."
    small = any(one.who.minor.any() and one.who.kind != "sliding" for one in judged)
    floor = (
        f" A category under {options.minor_share:.0%} of everyone is never taken as the highest."
    )
    return (
        "An impact ratio divides a category's rate by a comparator's, by default the highest."
        + floor * small
    )


def blocks(
    judged: list[Judged], rule: Rule, audited: Audited, options: ImpactOptions
) -> Iterator[Block]:
    """The chart of the comparison that gave the status comes first."""
    case, kinds = audited.case, {one.who.kind for one in judged}
    weighted = " Rates are weighted; counts are of people." * case.weighted
    yield Text(f"{rule.definitions()} {ratio_definition(judged, options)}{weighted}")
    test = f" {FAILING.format(least=options.least_ratio)}" * audited.judging
    yield Text(
        f"Brackets give the range in which the true figure likely lies. {SIGNIFICANCE}{test}"
    )
    yield from (Text(text) for kind, text in KINDS.items() if kind in kinds)
    yield from [Text(STRATA)] * (case.strata is not None)

    def urgency(one: Judged) -> tuple[int, int, float]:
        ratios = one.measured[rule.kind, "before"].ratios
        order = ["fail", "inconclusive", "pass", None].index(one.status(ratios))
        return (
            order,
            len(one.who.columns),
            min(np.nan_to_num(ratios.value[one.at_fault(ratios)], nan=1), default=1),
        )

    ranked = sorted(enumerate(judged), key=lambda pair: urgency(pair[1]))
    drawn = [pair for rank, pair in enumerate(ranked) if not rank or len(pair[1].who.columns) == 1]
    yield from (c for at, one in drawn if (c := _chart(at, one, rule, audited.judging)).series)
    for one in judged:
        yield from _tables(one, rule, audited.judging)


def limitations(judged: list[Judged], audited: Audited) -> Iterator[str]:
    yield (
        "An impact ratio shows that rates differ. It does not say why, or whether that is "
        "justified."
    )
    if any(one.who.unknown for one in judged):
        yield "People of unknown category are counted, and are in no impact ratio."
    if not audited.covered:
        yield "No error rates are given, since some kinds of people have no labels."
