"""The `pay-gap` analysis in words and tables. The report and the page to publish have the same."""

from collections.abc import Iterator
from dataclasses import replace

from fairaudit.contract import Audited, Case, Chart, Metric, Table, Text
from fairaudit.contract.blocks import facts, heading
from fairaudit.contract.judging import Judgement
from fairaudit.contract.presenting import BRACKETS, Column, Format, chart_of, table_of
from fairaudit.contract.splits import Split
from fairaudit.contract.wording import NOT_SUPPLIED, count, counted, is_absent, several
from fairaudit_plugins.analyses import PayGapOptions

SHARE = Format(1, percent=True)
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
ESTIMATED = (
    "Each range of an attribute is set against everyone else, and a category that is known only as "
    "chances against the comparator. These gaps are estimates, and no figures of the directive."
)


def about(audited: Audited) -> Table:
    given = [(title, audited.filing.get(key) or NOT_SUPPLIED) for key, title in FACTS.items()]
    return facts([*given, ("Workers", count(len(audited.case)))])


def _failure(row: Metric) -> str:
    category, _, stratum = row.where.partition(" × ")
    sides = f"{row.along} {category} against {row.against or 'the others'}: {SHARE.value(row)}"
    return f"{stratum or 'the whole workforce'} ({sides})"


def headline(judged: Judgement, case: Case, options: PayGapOptions) -> str:
    limit, sentences = f"{100 * options.limit:g}%", []
    if whole := [
        r for r in judged.named("mean_gap") if " × " not in r.where and r.value is not None
    ]:
        row = max((r for r in whole if r.along == whole[0].along), key=lambda r: r.rows or 0)
        side = "less" if (row.value or 0) >= 0 else "more"
        sentences.append(
            f"On average, those with {row.who} are paid {SHARE.value(row).lstrip('−')} {side} than "
            f"those with {row.along} {row.against}."
        )
    rows = judged.deciding
    if judged.status == "fail":
        worst = {row.who: row for row in rows[::-1]}
        failures = [_failure(worst[who]) for who in dict.fromkeys(row.who for row in rows)]
        sentences.append(f"The mean gap is {limit} or more in {several(failures)}.")
    elif rows and rows[0].rule(rows[0]) != "pass":
        sentences.append(
            f"The workers are too few to tell whether the gap for {rows[0].who} is under {limit}."
        )
    elif judged.status == "pass":
        sentences.append(f"No category of workers has a mean gap of {limit} or more.")
    if case.strata is None:
        sentences.append("All workers were taken as one category, since no strata were named.")
    return " ".join(sentences) or "No gap could be found."


def _along(judged: Judgement, metric: str, split: Split, within: bool = False) -> list[Metric]:
    """Those of the whole workforce, or `within` its categories of workers."""
    rows = [row for row in judged.named(metric) if row.along == split.along and row.listed]
    return [row for row in rows if (" × " in row.where) == within]


def _gap_table(judged: Judgement, split: Split, within: bool, caption: str) -> Table:
    gaps = _along(judged, "mean_gap", split, within)
    people = {row.where: row for row in _along(judged, "rows", split, within)}

    def compared(row: Metric) -> str:
        return count(people[" × ".join([row.against, *row.where.split(" × ")[1:]])].rows or 0)

    columns: dict[str, Column] = {f"Workers, {row.against}": (gaps, compared) for row in gaps[:1]}
    for name, title in TITLES.items():
        if not (within and "median" in name):
            columns[title] = _along(judged, name, split, within), SHARE
    table = table_of(columns, caption, len(gaps), "Workers")
    lines = [[*line[0].split(" × ", 1)[::-1], *line[1:]] for line in table.rows]
    return (
        replace(table, columns=["Category of workers", *table.columns], rows=lines)
        if within
        else table
    )


def blocks(
    judged: Judgement, splits: list[Split], options: PayGapOptions
) -> Iterator[Text | Table]:
    for split in splits:
        if not (gaps := _along(judged, "mean_gap", split)):
            continue
        against, receiving = gaps[0].against, _along(judged, "variable_share", split)
        text = (
            f"A gap is the pay of {against} less the other category's, as a share of the pay of "
            f"{against}. So a gap above zero means that the pay of {against} is higher. The limit "
            f"is a mean gap of {100 * options.limit:g}%, either way, in any category of workers."
        )
        if receiving:
            who = "only those who receive some" if options.recipients_only else "everyone"
            text += f" The gaps in variable pay count {who}."
        if unknown := split.outside + split.rows[split.rows < 5].sum():
            text += f" In no figure: {counted(unknown, 'worker')} whose {split.along} is unknown "
            text += "or shared by under five."
        yield from (heading(f"By {split.along}"), Text(text))
        yield _gap_table(judged, split, False, "Among all workers.")
        caption = "In each category of workers that has five or more on both sides."
        yield _gap_table(judged, split, True, caption)
        shares = _along(judged, "quartile_share", split, within=True)
        bands = [
            [band.capitalize(), *(SHARE(r) for r in shares if r.where.endswith(f"× {band}"))]
            for band in QUARTILES
        ]
        names = list(dict.fromkeys(row.where.rpartition(" × ")[0] for row in shares))
        caption = (
            "Who is in each quarter of the workers, from the lowest paid up. Those on equal pay "
            "across an edge are split in proportion."
        )
        yield Table(["Pay band", *names], bands, caption)
        if receiving:
            yield Table(["", *names], [["Receive variable pay", *map(SHARE, receiving)]])
    if estimated := judged.named("estimated_gap"):
        yield from (heading("Estimated gaps"), Text(f"{ESTIMATED} {BRACKETS}"))
        yield table_of({"Mean gap": (estimated, SHARE)}, unit="Workers")


def charts(judged: Judgement) -> Iterator[Chart]:
    """Each tested gap has a series, so that the one that fails is always drawn."""
    titles = {
        "mean_gap": "mean gap",
        "total_mean_gap": "with variable pay",
        "estimated_gap": "estimated gap",
    }
    alongs = [row.along for row in (*judged.deciding, *judged.metrics) if row.metric in titles]
    for at, along in enumerate(dict.fromkeys(alongs)):
        series = {
            title: [r for r in judged.named(name) if r.along == along and not is_absent(r.value)]
            for name, title in titles.items()
        }
        yield from chart_of(
            f"pay-gap-{at}", series, f"The mean pay gap by {along}.", "mean gap", percent=True
        )
