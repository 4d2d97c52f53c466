"""The `error-rates` analysis in sentences, tables and charts."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from fairaudit.contract import Block, Case, Chart, Doubt, Metric, Table, Text
from fairaudit.contract.families import covered_width
from fairaudit.contract.judging import Judgement
from fairaudit.contract.metric import StageName, run_ends, runs
from fairaudit.contract.presenting import BRACKETS, Column, Format, chart_of, table_of
from fairaudit.contract.splits import Split
from fairaudit.contract.wording import is_absent, number, several, spanning
from fairaudit_plugins.analyses.common.steps import without_step
from fairaudit_plugins.analyses.error_rates.curves import curve_chart
from fairaudit_plugins.analyses.error_rates.predictions import Flagging

ERRORS = {
    "false_positive_rate": "false positive rate",
    "false_negative_rate": "false negative rate",
}
RATE, DIFFERENCE = Format(percent=True), Format(percent=True, signed=True)
NOT_COVERED = "No error rates are given, since some kinds of people have no labels."
LIMITATION = (
    "Error rates take the labels as the truth. They cannot show a bias in what was recorded."
)
DEFINITIONS = (
    "The false positive rate is the share predicted positive among those labelled 0, and the false "
    "negative rate is the share predicted negative among those labelled 1. Precision is the share "
    "labelled 1 among those predicted positive. A difference, in percentage points, is from the "
    "comparator if one was named, and otherwise from everyone outside the window."
)
TESTED = (
    "A window fails if either error rate surely differs by more than {limit}, in either "
    "direction. So do any two categories of a column, whichever is the comparator. A pass needs "
    "all those differences to be surely within that limit, except in intersections and narrow "
    "ranges, which are only searched for a fail. Ranges and intersections are not tested in "
    "pairs. Precision is shown, and is not tested."
)
SEARCHED = "{windows} came from a search of many windows, and the intervals allow for that."
UNTESTED = "Brackets give 95% intervals. To have the error rates tested, name error-rates."
CONFLICT = (
    "A score is calibrated if the same score means the same chance for everyone. Where base rates "
    "differ, a calibrated score flags more of the people with the higher base rate, and that "
    "usually gives them more false positives and fewer false negatives. No cut-off that makes "
    "errors can then give equal precision and equal error rates. So a difference by {columns} "
    "need not mean that the score is miscalibrated, though it is as real for those who bear the "
    "errors. Which to make equal is a choice of policy."
)
STRATA = (
    "Differences are among people in the same {column}, on average. The rates are over everyone, "
    "so a difference need not be that between two of them."
)
CHANCES = (
    "This assumes that the chances of each category are right, and bear on the label and the "
    "score only through it."
)


def points(share: float) -> str:
    return f"{number(100 * share, 6)} points"


def _rate_name(difference: Metric) -> str:
    """Return the metric that this row is a difference of."""
    return difference.metric.removesuffix("_difference").removesuffix("_widest")


def _clarity(difference: Metric) -> tuple[float, bool]:
    """Return a sort key: how far the interval lies from zero, and then whether it is above it."""
    lower, upper = difference.interval
    return round(max(lower, -upper), 2), (difference.value or 0) > 0


def _figure(row: Metric, written: Format) -> str:
    """Return the value, or the interval if a search picked the window and so overstates it."""
    if row.listed or is_absent(row.lower):
        return written.value(row)
    return f"{written.figure(row, row.lower)} to {written.figure(row, row.upper)}"


def _extents(rows: list[Metric]) -> Iterator[tuple[str, Metric]]:
    """Yield who the rows are about, with neighbouring ranges as one, and the widest row of each."""
    for run in runs(rows):
        widest, (first, last) = max(run, key=lambda row: (row.listed, row.rows or 0)), run_ends(run)
        yield replace(widest, where=spanning(first.where, last.where)).who, widest


def _most_telling(rows: list[Metric]) -> list[Metric]:
    """Drop the rows that repeat others: the side with fewer errors, pairs, and intersections."""

    def rank(row: Metric) -> tuple[bool, bool]:
        return (row.value or 0) < 0, "widest" in row.metric

    columns = {row.along for row in rows}
    best = {column: min(rank(row) for row in rows if row.along == column) for column in columns}
    return [
        row
        for row in rows
        if rank(row) == best[row.along]
        and not (" × " in row.along and columns & set(row.along.split(" × ")))
    ]


def objections(judged: Judgement, flagging: Flagging) -> list[Doubt]:
    """Return a doubt if the correction takes an error rate from within its limit to a fail."""
    for name, title in ERRORS.items():
        before = {row.who: row for row in judged.named(f"{name}_difference")}
        for row in judged.named(f"{name}_difference", "after"):
            was = before[row.who]
            if row.status == "fail" and was.excess <= 0:
                step, window = without_step(row)
                reason = (
                    f"for {window.who}{flagging.at(step)}, the correction takes the difference in "
                    f"the {title} from {DIFFERENCE.value(was)} to {DIFFERENCE.value(row)}"
                )
                return [Doubt("correction-worsens-errors", reason, bars=("recommendation",))]
    return []


@dataclass(frozen=True)
class ErrorReport:
    """The judged rows, with what it takes to put them into words."""

    judged: Judgement
    flagging: Flagging
    case: Case
    most_difference: float
    curves: list[Split]
    unequal_base_rates: set[str]  # the columns along which they surely differ

    def _rows(
        self, name: str, along: str, step: str = "", stage: StageName = "before"
    ) -> list[Metric]:
        """Return one column's rows at one step, without it in their names. Ranges are in order."""
        rows = (without_step(row) for row in self.judged.named(name, stage) if row.along == along)
        return sorted((row for at, row in rows if at == step), key=lambda row: row.cells or ())

    def _figures(self, difference: Metric, step: str) -> str:
        """Return the two rates behind a difference, as in "45% against 23% for the others"."""

        def beside(metric: str) -> Metric:
            rows = self._rows(metric, difference.along, step)
            return next(row for row in rows if row.where == difference.where)

        rate, others = _figure(beside(_rate_name(difference)), RATE), "the others"
        if difference.against:
            others = replace(difference, where=difference.against).who
        if self.case.strata is not None:
            return f"{rate}, a difference of {_figure(difference, DIFFERENCE)} from {others}"
        other_rate = beside(f"other_{difference.metric.removesuffix('_difference')}")
        return f"{rate} against {RATE.value(other_rate)} for {others}"

    def _error_names(self) -> list[str]:
        """Return the two error rates, with the one that harms a person first."""
        names = list(ERRORS)
        return names[::-1] if self.flagging.is_favourable else names

    def _failures(self) -> Iterator[str]:
        failing = [without_step(row) for row in self.judged.deciding if row.status == "fail"]
        for name in self._error_names():
            phrases = []
            for step in dict.fromkeys(step for step, _ in failing):
                rows = [row for at, row in failing if (at, _rate_name(row)) == (step, name)]
                for who, widest in _extents(_most_telling(rows)):
                    figures = self._figures(widest, step)
                    if who != widest.who:
                        figures = f"with {widest.who} at {figures}"
                    phrases.append(f"{who}{self.flagging.at(step)} ({figures})")
            if phrases:
                yield f"The {ERRORS[name]} differs too much for {several(phrases, 4)}."

    def _clearest(self) -> Metric | None:
        rows = [
            row
            for name in self._error_names()
            for kind in ("difference", "widest_difference")
            for row in self.judged.named(f"{name}_{kind}")
            if not is_absent(row.value)
        ]
        return max(rows, key=_clarity, default=None)

    def _promise(self, limit: str) -> str:
        """Return the sentence that says what a pass has shown."""
        ranged = [name for name in self.case.attribute_names if name not in self.case.cuts]
        grouped = [*self.case.categories, *self.case.chances]
        claims = []
        if grouped:
            claims.append(f"between any two categories of {' or of '.join(grouped)}")
        if ranged:
            width = f"{100 * covered_width(self.case.design.smallest_share):.3g}%"
            claims.append(
                f"between each tested range of {' or of '.join(ranged)}, down to {width} of the "
                "people, and everyone outside it"
            )
        return f"Both error rates differ by at most {limit} {', and '.join(claims)}."

    def headline(self) -> str:
        status, limit = self.judged.status, points(self.most_difference)
        if (clearest := self._clearest()) is None:
            return "The labels are too few to compare error rates between people."
        if status == "fail":
            sentences = [*self._failures(), f"The largest acceptable difference is {limit}."]
        else:
            step, row = without_step(clearest)
            sentences = [
                f"The clearest difference is in the {ERRORS[_rate_name(row)]} for {row.who}"
                f"{self.flagging.at(step)} ({self._figures(row, step)})."
            ]
            if status is None:
                sentences.append("This describes the errors, and is no test.")
            elif status == "pass":
                sentences.append(self._promise(limit))
            else:
                sentences.append(f"It is not shown that every difference is within {limit}.")
        if self.case.strata is not None:
            sentences.append(f"People were compared within the same {self._strata_name()}.")
        if self.case.chances:
            sentences.append(CHANCES)
        return " ".join(sentences)

    def _strata_name(self) -> str:
        return self.case.design.strata or "stratum"

    def _meaning_of_positive(self) -> str:
        if not self.flagging.rule.favourable_known:
            harm = "The audit was not told which end is favourable, and so which error does harm."
        elif self.flagging.is_favourable:
            harm = "That is the favourable side, so it is a false negative that harms a person."
        else:
            harm = "That is the unfavourable side, so it is a false positive that harms a person."
        flagged = f"It is predicted for the flagged people: those {self.flagging.who}."
        return f"Positive means the label 1. {flagged} {harm}"

    def _base_rate_range(self, along: str) -> str:
        """Return a column's highest and lowest base rate in words, if it has two."""
        rows = [row for row in self._rows("base_rate", along) if row.listed]
        rows = [row for row in rows if not is_absent(row.value)]
        if len(rows) < 2:
            return ""
        high = max(rows, key=lambda row: row.interval[0])
        low = min((row for row in rows if row is not high), key=lambda row: row.interval[1])
        return f"{RATE.value(high)} for {high.who} and {RATE.value(low)} for {low.who}"

    def _base_rates(self, columns: list[str]) -> Iterator[Text]:
        """Yield the base rates, with their conflict with calibration only where they differ."""
        ranges = {along: words for along in columns if (words := self._base_rate_range(along))}
        unequal = [along for along in ranges if along in self.unequal_base_rates]
        others = [along for along in ranges if along not in unequal]
        within = "" if self.case.strata is None else f" within the same {self._strata_name()}"
        sentences = ["A base rate is the share of people whose label is 1."]
        for group, finding in (
            (others, "may be alike but for chance"),
            (unequal, "surely differ"),
        ):
            if group:
                figures = ranges[group[0]]
                sentences.append(f"By {several(group)}{within}, base rates {finding} ({figures}).")
        if unequal:
            sentences.append(CONFLICT.format(columns=" or ".join(unequal)))
            yield Text(" ".join(sentences), "Calibration and equal error rates conflict.")
        else:
            yield Text(" ".join(sentences))

    def _columns(self) -> list[str]:
        """Return the columns and pairs, with those that the headline speaks of first."""
        leading = [row for row in self.judged.deciding if row.status == "fail"]
        if clearest := self._clearest():
            leading.append(clearest)
        rows = [*leading, *(row for row in self.judged.metrics if row.metric in ERRORS)]
        return list(dict.fromkeys(row.along for row in rows))

    def _tables(self, along: str, step: str, stage: StageName) -> Iterator[Table]:
        def rows(name: str) -> list[Metric]:
            return self._rows(name, along, step, stage)

        place = f"by {along}{self.flagging.at(step)}"
        if stage == "after":
            place += ", after correction, on held-out labels"
        errors: dict[str, Column] = {}
        for name, title in ERRORS.items():
            errors[title.capitalize()] = rows(name), RATE
            errors[f"Difference in {title.removesuffix(' rate')}s"] = (
                rows(f"{name}_difference"),
                DIFFERENCE,
            )
        caption = f"Error rates {place}."
        if searched := [row.who for row in rows("false_positive_rate") if not row.listed]:
            caption += " " + SEARCHED.format(windows=f"The rows for {several(searched, 4)}")
        yield table_of(errors, caption)
        widest: dict[str, Column] = {
            title.capitalize(): (
                rows(f"{name}_widest_difference"),
                lambda row: f"{DIFFERENCE(row)} from {row.against}",
            )
            for name, title in ERRORS.items()
        }
        yield table_of(
            widest, f"The pair of categories that decides the test of all pairs, {place}."
        )
        precision: dict[str, Column] = {
            "Base rate": (self._rows("base_rate", along) if stage == "before" else [], RATE),
            "Precision": (rows("precision"), RATE),
            "Difference in precision": (rows("precision_difference"), DIFFERENCE),
        }
        yield table_of(precision, f"Precision {place}.")

    def _charts(self, name: str, along: str, step: str) -> Iterator[Chart]:
        def series(kind: str) -> dict[str, list[Metric]]:
            return {
                title: self._rows(f"{rate}_{kind}", along, step) for rate, title in ERRORS.items()
            }

        place = f"{along}{self.flagging.at(step)}"
        for split in self.curves:
            if split.along == along:
                caption = f"Error rates along {place}, in tenths of the people, with 95% intervals."
                yield from curve_chart(f"{name}-curve", split, series("curve"), caption)
        caption = f"Differences in error rates by {place}."
        yield from chart_of(name, series("difference"), caption, "difference", percent=True)

    def blocks(self) -> Iterator[Block]:
        columns, tested = self._columns(), self.judged.status is not None
        yield Text(f"{self._meaning_of_positive()} {DEFINITIONS}")
        test = f"{TESTED.format(limit=points(self.most_difference))} {BRACKETS}"
        yield Text(test if tested else UNTESTED)
        if self.case.strata is not None:
            yield Text(STRATA.format(column=self._strata_name()))
        yield from self._base_rates(columns)
        places = [(along, step) for along in columns for step in self.flagging.steps]
        for index, (along, step) in enumerate(places if tested else []):
            yield from self._charts(f"error-rates-{index}", along, step)
        for along, step in places:
            for stage in ("before", "after"):
                yield from (table for table in self._tables(along, step, stage) if table.rows)
