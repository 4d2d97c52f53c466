"""The `error-rates` analysis in sentences, tables and charts."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from fairaudit.contract import Block, Case, Doubt, Metric, Table, Text
from fairaudit.contract.judging import Judgement
from fairaudit.contract.metric import StageName
from fairaudit.contract.presenting import BRACKETS, Column, Format, chart_of, table_of, worst_by_run
from fairaudit.contract.wording import is_absent, number, several
from fairaudit_plugins.analyses.common.decision_rule import DecisionRule
from fairaudit_plugins.analyses.common.steps import without_step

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
    "direction. So do two categories that are surely so far apart. A pass needs both differences "
    "to be surely within that limit. Precision is shown, and is not tested."
)
UNTESTED = "Brackets give 95% intervals. To have the error rates tested, name error-rates."
CONFLICT = (
    "A score is calibrated if the same score means the same chance for everyone. Where base rates "
    "differ, a calibrated score flags more of the people with the higher base rate, and that "
    "usually gives them more false positives and fewer false negatives. No cut-off that makes "
    "errors can then give equal precision and equal error rates. So a difference here need not "
    "mean that the score is miscalibrated, though it is as real for those who bear the errors. "
    "Which to make equal is a choice of policy."
)
STRATA = (
    "Differences are among people in the same {column}. The rates are over everyone, so a "
    "difference need not be that between two of them."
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


def objections(judged: Judgement, rule: DecisionRule) -> list[Doubt]:
    """Return a doubt if the correction takes an error rate from within its limit to a fail."""
    for name, title in ERRORS.items():
        before = {row.who: row for row in judged.named(f"{name}_difference")}
        for row in judged.named(f"{name}_difference", "after"):
            was = before[row.who]
            if row.status == "fail" and was.excess <= 0:
                step, window = without_step(row)
                reason = (
                    f"for {window.who}{rule.at(step)}, the correction takes the difference in the "
                    f"{title} from {DIFFERENCE.value(was)} to {DIFFERENCE.value(row)}"
                )
                return [Doubt("correction-worsens-errors", reason, bars=("recommendation",))]
    return []


@dataclass(frozen=True)
class ErrorReport:
    """The judged rows, with what it takes to put them into words."""

    judged: Judgement
    rule: DecisionRule
    case: Case
    low_positive: bool
    most_difference: float

    def _rows(
        self, name: str, along: str, step: str = "", stage: StageName = "before"
    ) -> list[Metric]:
        """Return one column's rows at one step, with the step taken out of their names."""
        rows = (without_step(row) for row in self.judged.named(name, stage) if row.along == along)
        return [row for row_step, row in rows if row_step == step]

    def _rate(self, name: str, along: str, step: str, where: str) -> str:
        return next(RATE.value(row) for row in self._rows(name, along, step) if row.where == where)

    def _figures(self, difference: Metric, step: str) -> str:
        """Return the two rates behind a difference, as in "45% against 23% for the others"."""
        name, along = _rate_name(difference), difference.along
        rate = self._rate(name, along, step, difference.where)
        others = "the others"
        if difference.against:
            others = replace(difference, where=difference.against).who
        if self.case.strata is not None:
            return f"{rate}, a difference of {DIFFERENCE.value(difference)} from {others}"
        if difference.against:
            other_rate = self._rate(name, along, step, difference.against)
        else:
            other_rate = self._rate(f"other_{name}", along, step, difference.where)
        return f"{rate} against {other_rate} for {others}"

    def _error_names(self) -> list[str]:
        """Return the two error rates, with the one that harms a person first."""
        names = list(ERRORS)
        return names[::-1] if self._positive_is_favourable() else names

    def _positive_is_favourable(self) -> bool:
        return self.rule.favourable_known and self.rule.low == self.low_positive

    def _failures(self) -> Iterator[str]:
        failing = [without_step(row) for row in self.judged.deciding if row.status == "fail"]
        for name in self._error_names():
            phrases = []
            for step in dict.fromkeys(step for step, _ in failing):
                rows = [row for at, row in failing if (at, _rate_name(row)) == (step, name)]
                for who, worst in worst_by_run(_most_telling(rows)):
                    figures = self._figures(worst, step)
                    if who != worst.who:
                        figures = f"with {worst.who} at {figures}"
                    phrases.append(f"{who}{self.rule.at(step)} ({figures})")
            if phrases:
                yield f"The {ERRORS[name]} differs too much for {several(phrases, 4)}."

    def _clearest(self) -> Metric | None:
        rows = [
            row
            for name in self._error_names()
            for row in self.judged.named(f"{name}_difference")
            if not is_absent(row.value)
        ]
        return max(rows, key=_clarity, default=None)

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
                f"{self.rule.at(step)} ({self._figures(row, step)})."
            ]
            if status is None:
                sentences.append("This describes the errors, and is no test.")
            elif status == "pass":
                sentences.append(f"Both error rates are within {limit} of the others'.")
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
        rule = self.rule
        side = "below" if self.low_positive else "at or above"
        if not rule.steps:
            value = (rule.values or (0, 1))[0 if self.low_positive else 1]
            who = f"whose decision is {number(value, 8)}"
        elif len(rule.steps) > 1 or rule.in_words:
            who = f"on the {'lower' if self.low_positive else 'higher'} side of each cut-off"
        else:
            who = f"who score {side} the cut-off of {rule.steps[0]}"
        if not rule.favourable_known:
            harm = "The audit was not told which end is favourable, and so which error does harm."
        elif self._positive_is_favourable():
            harm = "That is the favourable side, so it is a false negative that harms a person."
        else:
            harm = "That is the unfavourable side, so it is a false positive that harms a person."
        return f"Positive means the label 1, which is predicted for those {who}. {harm}"

    def _base_rates(self, columns: list[str]) -> str:
        """Return this table's base rates in words, along the first column that has two."""
        opening = "A base rate is the share of people whose label is 1."
        for along in columns:
            rows = [row for row in self._rows("base_rate", along) if row.listed]
            rows = [row for row in rows if not is_absent(row.value)]
            if len(rows) < 2:
                continue
            high = max(rows, key=lambda row: row.interval[0])
            low = min((row for row in rows if row is not high), key=lambda row: row.interval[1])
            figures = f"{RATE.value(high)} for {high.who} and {RATE.value(low)} for {low.who}"
            if high.interval[0] > low.interval[1]:
                return f"{opening} Here it is {figures}, which surely differ."
            return f"{opening} Here it is {figures}, which may be the same but for chance."
        return opening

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

        place = f"by {along}{self.rule.at(step)}"
        if stage == "after":
            place += ", after correction, on held-out labels"
        errors: dict[str, Column] = {}
        for name, title in ERRORS.items():
            errors[title.capitalize()] = rows(name), RATE
            errors[f"Difference in {title.removesuffix(' rate')}s"] = (
                rows(f"{name}_difference"),
                DIFFERENCE,
            )
        yield table_of(errors, f"Error rates {place}.")
        widest: dict[str, Column] = {
            title.capitalize(): (
                rows(f"{name}_widest_difference"),
                lambda row: f"{DIFFERENCE(row)} from {row.against}",
            )
            for name, title in ERRORS.items()
        }
        yield table_of(widest, f"The two categories that are most surely apart, {place}.")
        precision: dict[str, Column] = {
            "Base rate": (self._rows("base_rate", along) if stage == "before" else [], RATE),
            "Precision": (rows("precision"), RATE),
            "Difference in precision": (rows("precision_difference"), DIFFERENCE),
        }
        yield table_of(precision, f"Precision {place}.")

    def blocks(self) -> Iterator[Block]:
        columns, tested = self._columns(), self.judged.status is not None
        steps = self.rule.steps if len(self.rule.steps) > 1 else ("",)
        yield Text(f"{self._meaning_of_positive()} {DEFINITIONS}")
        test = f"{TESTED.format(limit=points(self.most_difference))} {BRACKETS}"
        yield Text(test if tested else UNTESTED)
        if self.case.strata is not None:
            yield Text(STRATA.format(column=self._strata_name()))
        yield Text(
            f"{self._base_rates(columns)} {CONFLICT}", "Calibration and equal error rates conflict."
        )
        places = [(along, step) for along in columns for step in steps]
        for index, (along, step) in enumerate(places if tested else []):
            series = {
                title: self._rows(f"{name}_difference", along, step)
                for name, title in ERRORS.items()
            }
            caption = f"Differences in error rates by {along}{self.rule.at(step)}."
            yield from chart_of(f"error-rates-{index}", series, caption, "difference", percent=True)
        for along, step in places:
            for stage in ("before", "after"):
                yield from (table for table in self._tables(along, step, stage) if table.rows)
