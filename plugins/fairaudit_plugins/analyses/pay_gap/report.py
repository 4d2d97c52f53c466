"""The `pay-gap` analysis in words and tables. The report and the page to publish have the same."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from fairaudit.contract import Audited, Chart, Metric, Table, Text
from fairaudit.contract.blocks import facts, heading
from fairaudit.contract.judging import Judgement
from fairaudit.contract.presenting import BRACKETS, Column, Format, chart_of, table_of, worst_by_run
from fairaudit.contract.roles import UNKNOWN_NAME
from fairaudit.contract.wording import count, counted, is_absent, several
from fairaudit_plugins.analyses.common.pages import filed
from fairaudit_plugins.analyses.pay_gap.pay import Pay

SHARE = Format(percent=True)
QUARTILES = ("lower quartile", "lower middle quartile", "upper middle quartile", "upper quartile")
PAYS = {
    "hourly_": "hourly pay",
    "": "total pay",
    "basic_": "basic pay",
    "variable_": "variable pay",
}
FACTS = {
    "audit_date": "Date of the report",
    "system": "Subject",
    "data_source": "Source of the data",
    "auditor": "Prepared by",
}
ONE_CATEGORY = "All workers were taken as one category."
ESTIMATED = (
    "Each range of an attribute is set against everyone else, and a category that is known only as "
    "chances against the comparator. These gaps are estimates, and no figures of the directive."
)


def _category_and_rest(row: Metric) -> tuple[str, str]:
    """Split `where` into the category and the rest: a stratum, a quartile, or nothing."""
    places, columns = row.where.split(" × "), row.along.count(" × ") + 1
    return " × ".join(places[:columns]), " × ".join(places[columns:])


def too_small(metrics: list[Metric]) -> list[str]:
    """Return the strata that have gaps by some column, but none that may be published."""
    tests = [row for row in metrics if row.is_test and row.metric.endswith("mean_gap")]
    strata = [(row.along, _category_and_rest(row)[1]) for row in tests]
    judged = {place for place, row in zip(strata, tests, strict=True) if row.listed}
    return sorted({stratum for _, stratum in set(strata) - judged})


def _sides(row: Metric) -> tuple[str, str]:
    """Return the two sides of a gap in words, such as "sex F" and "sex M"."""
    against = replace(row, where=row.against).who if row.against else "the others"
    return replace(row, where=_category_and_rest(row)[0]).who, against


def _difference(row: Metric) -> str:
    size = SHARE.value(row).lstrip("−")
    return f"{size} {'lower' if (row.value or 0) >= 0 else 'higher'}"


@dataclass(frozen=True)
class PayReport:
    """The judged rows, with what it takes to put them into words."""

    judged: Judgement
    pay: Pay
    strata: str | None  # the column of the categories of workers
    limit: str  # in words, such as "5%"
    too_small: list[str]  # the categories of workers that could not be judged

    @property
    def tested(self) -> str:
        """The pay that the limit is for, in words."""
        return PAYS[self.pay.tested]

    def _rows(self, metric: str, along: str, within: bool = False) -> list[Metric]:
        """Return the rows of the whole workforce, or those `within` its categories of workers."""
        rows = [row for row in self.judged.named(metric) if row.along == along and row.listed]
        return [row for row in rows if bool(_category_and_rest(row)[1]) == within]

    def _columns(self) -> list[str]:
        return list(dict.fromkeys(row.along for row in self.judged.named("mean_gap")))

    def about(self, audited: Audited) -> Table:
        """Return the facts that head the page to publish."""
        [everyone] = self._rows("rows", "")
        return facts([*filed(audited, FACTS), ("Workers", count(everyone.rows or 0))])

    def _overall(self) -> Iterator[str]:
        """Yield a sentence on the largest category's gap, in the first column."""
        for along in self._columns()[:1]:
            rows = self._rows(f"{self.pay.tested}mean_gap", along)
            if known := [row for row in rows if not is_absent(row.value)]:
                who, against = _sides(row := max(known, key=lambda row: row.rows or 0))
                yield (
                    f"Over all workers, mean {self.tested} is {_difference(row)} for {who} than "
                    f"for {against}."
                )

    def _place(self, extent: str, row: Metric) -> str:
        stratum, (who, against) = _category_and_rest(row)[1], _sides(row)
        gap = f"{_difference(row)} for {who} than for {against}"
        if row.metric == "estimated_gap":
            return f"the workers with {extent} ({gap})"
        return f"{self.strata} {stratum} ({gap})" if stratum else f"the whole workforce ({gap})"

    def _conclusion(self) -> Iterator[str]:
        rows, gap = self.judged.deciding, f"mean gap in {self.tested}"
        if self.judged.status == "fail":
            places = several(
                list(dict.fromkeys(self._place(*extent) for extent in worst_by_run(rows)))
            )
            yield f"The {gap} is {self.limit} or more in {places}."
        elif rows and rows[0].rule(rows[0]) != "pass":
            yield (
                f"The workers are too few to tell whether the {gap} is under {self.limit} for "
                f"{_sides(rows[0])[0]}."
            )
        elif self.judged.status == "pass":
            yield f"No category of workers has a {gap} of {self.limit} or more."

    def headline(self) -> str:
        if not self.strata:
            return " ".join([*self._overall(), *self._conclusion(), ONE_CATEGORY])
        sentences = [f"Workers were compared within the same {self.strata}.", *self._conclusion()]
        if self.too_small:
            sentences.append(
                f"A gap in {self.strata} {several(self.too_small)} has too few workers to be "
                "judged."
            )
        return " ".join([*sentences, *self._overall()])

    def _gap_table(self, along: str, within: bool, average: str, caption: str) -> Table:
        gaps = self._rows(f"{average}_gap", along, within)
        people = {_category_and_rest(row): row.rows for row in self._rows("rows", along, within)}

        def compared(row: Metric) -> str:
            return count(people[row.against, _category_and_rest(row)[1]] or 0)

        columns: dict[str, Column] = {
            f"Workers, {row.against}": (gaps, compared) for row in gaps[:1]
        }
        for prefix in self.pay.amounts:
            rows = self._rows(f"{prefix}{average}_gap", along, within)
            columns[f"{average.capitalize()} gap, {PAYS[prefix]}"] = rows, SHARE
        table = table_of(columns, caption, len(gaps), "Workers")
        if not within:
            return table
        parts = {row.where: _category_and_rest(row)[::-1] for row in gaps}
        lines = [[*parts[where], *cells] for where, *cells in table.rows]
        return replace(table, columns=[self.strata or "", *table.columns], rows=lines)

    def _share_tables(self, along: str) -> Iterator[Table]:
        for prefix in dict.fromkeys(["", self.pay.tested]):
            rows = self._rows(f"{prefix}quartile_share", along, within=True)
            shares = {_category_and_rest(row): SHARE(row) for row in rows}
            names = list(dict.fromkeys(name for name, _ in shares))
            bands = [
                [band.capitalize(), *(shares[name, band] for name in names)] for band in QUARTILES
            ]
            caption = (
                f"Who is in each quarter of the workers by {PAYS[prefix]}, from the lowest paid "
                "up. Those on equal pay across an edge are split in proportion."
            )
            yield Table([f"Band of {PAYS[prefix]}", *names], bands, caption)
        receiving = self._rows("variable_share", along)
        yield table_of({"Receive variable pay": (receiving, SHARE)}, unit="Workers")

    def _by_column(self, along: str) -> Iterator[Text | Table]:
        if not (gaps := self._rows("mean_gap", along)):
            return
        against = _sides(gaps[0])[1]
        text = (
            f"The comparator is {against}. A gap is the comparator's pay less the other "
            "category's, as a share of the comparator's. So a gap above zero means that the "
            "comparator is paid more."
        )
        for row in self._rows("rows", along):
            if row.where == UNKNOWN_NAME:
                text += (
                    f" These tables leave out {counted(row.rows or 0, 'worker')} whose {along} is "
                    "unknown or shared by fewer than five."
                )
        yield from (heading(f"By {along}"), Text(text))
        yield self._gap_table(along, False, "mean", "Mean gaps among all workers.")
        yield self._gap_table(along, False, "median", "Median gaps among all workers.")
        caption = f"Mean gaps within each {self.strata} that has five or more on both sides."
        yield self._gap_table(along, True, "mean", caption)
        yield from self._share_tables(along)

    def blocks(self) -> Iterator[Text | Table]:
        text = " ".join(self.pay.sources)
        for row in self.judged.named("without_hours"):
            text += (
                f" Hourly pay leaves out {counted(row.value or 0, 'worker')} without paid hours."
            )
        within = f"any {self.strata}" if self.strata else "the whole workforce"
        yield Text(
            f"{text} The limit is a mean gap of {self.limit} in {self.tested}, either way, "
            f"in {within}."
        )
        for along in self._columns():
            yield from (
                block for block in self._by_column(along) if isinstance(block, Text) or block.rows
            )
        if estimated := self.judged.named("estimated_gap"):
            yield from (heading("Estimated gaps"), Text(f"{ESTIMATED} {BRACKETS}"))
            yield table_of({f"Mean gap, {self.tested}": (estimated, SHARE)}, unit="Workers")

    def charts(self) -> Iterator[Chart]:
        """Yield charts of the gaps that the headline gives, with the deciding columns first."""
        drawn = (f"{self.pay.tested}mean_gap", "estimated_gap")
        rows = [row for row in self.judged.metrics if row.metric in drawn]
        label = f"mean gap in {self.tested}"
        for index, along in enumerate(
            dict.fromkeys(row.along for row in (*self.judged.deciding, *rows))
        ):
            series = {label: [row for row in rows if row.along == along]}
            caption = f"The {label} by {along}"
            caption += f", over all workers and within each {self.strata}." if self.strata else "."
            yield from chart_of(f"pay-gap-{index}", series, caption, label, percent=True)
