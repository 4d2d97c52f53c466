"""The `paired` analysis in sentences, tables and charts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fairaudit.contract import Audited, Block, Chart, Finding, Metric, Scale, Series, Table, Text
from fairaudit.contract.judging import Judgement
from fairaudit.contract.presenting import BRACKETS, Column, Format, chart_of, table_of, worst_by_run
from fairaudit.contract.wording import count, counted, is_absent, joined, several
from fairaudit_plugins.analyses.paired.trials import Trial

SHARE = Format(percent=True)
MOST_NAMED = 3
CHANGES = ("paired_change", "direct_change", "widest_change")
METHOD = (
    "The model scored the same people again, with one thing changed and all else as it was. A "
    "change is the mean difference that this makes."
)
ALONG = "An attribute is set against the value that the model treats best."
ALONG_UNSIGNED = "An attribute is set against the value with the most extreme scores."
WINDOWS = "The change is also tested among the people of each declared category and range."
SIGNALS = (
    "A signal, such as a name, has an effect of its own. So the intervals treat the signals as a "
    "sample, and with few of them they stay wide, however many people there are."
)
PROXIES = "Whether other inputs act as proxies is for the analysis `alternatives` to say."
LIMITATION = (
    "The paired test shows direct use only. It changes the inputs that it lists. It looks for "
    "others that give a column away, but cannot find every such formula, or every cue in a text."
)


@dataclass(frozen=True)
class PairedReport:
    """Selects from the judged rows. `unread` are the columns whose change changes no score."""

    judged: Judgement
    audited: Audited
    scale: Scale
    limit: float
    trials: Sequence[Trial]
    unread: Sequence[str]

    @property
    def figures(self) -> Format:
        return Format(signed=True, percent=self.scale.in_percent)

    @property
    def changes(self) -> list[Metric]:
        rows = (row for name in CHANGES for row in self.judged.named(name))
        return [row for row in rows if row.along not in self.unread]

    def _amount(self, row: Metric) -> str:
        row, figures = row.rounded(), self.figures
        amount = figures.value(row)
        if not self.scale.relative:
            amount = f"{amount.rstrip('%')} {self.scale.bias_unit}"
        if row.lower == row.upper or is_absent(row.lower):
            return amount
        ends = " to ".join(figures.figure(row, end) for end in (row.lower, row.upper))
        return f"{amount} ({ends if self.scale.relative else ends.replace('%', '')})"

    def _swap(self, row: Metric, who: str = "") -> str:
        """Word a row's swap, as in "sex F in place of M, among people with age 62 and over"."""
        column, _, others = row.along.partition(" × ")
        value, _, window = row.where.partition(" × ") if others else (row.where, "", "")
        swap = f"{who or f'{column} {value}'} in place of {row.against}"
        signals = [
            t.swap.signals for t in self.trials if t.swap.column == column and t.swap.signals
        ]
        if signals:
            swap += f", by {joined(signals[0])}" if row.metric != "direct_change" else " itself"
        if others:
            swap += f", among people with {replace(row, along=others, where=window).who}"
        return swap

    def _twin(self, row: Metric, metric: str) -> Metric | None:
        twins = (twin for twin in self.judged.named(metric) if twin.who == row.who)
        return next(twins, None) if row.metric == "paired_change" else None

    def _directions(self) -> dict[str, str]:
        """Name the two ways across a cut-off, the harmful one first."""
        match self.scale.favourable:
            case "high":
                return {"down": "a worse decision", "up": "a better one"}
            case "low":
                return {"up": "a worse decision", "down": "a better one"}
        return {"down": "a lower decision", "up": "a higher one"}

    def _decisions(self, row: Metric) -> list[str]:
        parts: list[tuple[str, str]] = []
        for direction, words in self._directions().items():
            if (share := self._twin(row, f"decisions_{direction}")) is None:
                return []
            people = self._twin(row, f"people_{direction}")
            number = f" ({count(people.value or 0)})" if people else ""
            noun = "" if parts else " of the people"
            part = SHARE.value(share) + noun + number if share.upper else "none" + noun
            parts.append((part, words))
        (first, worse), (second, better) = parts
        opening = "At" if row.along in self.audited.case.attribute_names else "As"
        return [f"{opening} {row.who}, {first} get {worse}, and {second} {better}."]

    def _ranked(self) -> list[tuple[str, Metric]]:
        """Return the swaps that decide the status, each with its worst row, the foremost first."""
        rows = self.judged.deciding or self.changes
        rows = [row for row in rows if row.along not in self.unread and not is_absent(row.value)]
        listed = [row for row in rows if row.listed]
        if self.judged.status == "fail":
            named = [
                (who, row)
                for name in CHANGES
                for who, row in worst_by_run([row for row in listed if row.metric == name])
            ]
        else:
            named = [(row.who, row) for row in listed]
        named.sort(key=lambda pair: -abs(pair[1].value or 0))
        told = {row.along for row in listed}
        within = [row for row in rows if row.along.partition(" × ")[0] not in told]
        # A swap of an attribute names its range exactly, and a window only roughly.
        attributes = self.audited.case.attribute_names
        within.sort(key=lambda row: row.along.partition(" × ")[0] not in attributes)
        return named + [("", row) for row in within]

    def _not_read(self) -> list[str]:
        if not self.unread:
            return []
        trials = [trial for trial in self.trials if trial.swap.column in self.unread]
        sampled = any(len(trial.people) < len(self.audited.case) for trial in trials)
        extent = "in the sample that the budget allowed" if sampled else "at all"
        return [f"Changing {' or '.join(self.unread)} alone changes no score {extent}.", PROXIES]

    def _cost(self, row: Metric, who: str) -> str:
        if not self.scale.favourable:
            return ""
        column, value = (text.partition(" × ")[0] for text in (row.along, row.where))
        if ((row.value or 0) < 0) == (self.scale.favourable == "high"):
            return f", to the cost of {who or f'{column} {value}'}"
        return f", to the cost of {column} {row.against}"

    def headline(self) -> str:
        status, ranked = self.judged.status, self._ranked()
        if not ranked:
            columns = joined(list(dict.fromkeys(row.along for row in self.changes)))
            unknown = [f"The effect of {columns} could not be measured."] if columns else []
            return " ".join([*unknown, *self._not_read()])
        (who, row), *others = ranked
        alike = {one.value for one in self.judged.deciding if one.along == row.along} == {row.value}
        place = "" if who in ("", row.who) or alike else f" at {row.who}"
        swap = self._swap(row, who)
        sentences = [
            f"With all else the same, {swap}{',' if ',' in swap else ''} changes the score, on "
            f"average by {self._amount(row)}{place}."
        ]
        limit = f"the limit of {self.scale.amount(self.limit)}"
        if status == "fail":
            sentences.append(f"That is surely beyond {limit}{self._cost(row, who)}.")
        elif status == "pass":
            sentences.append(f"Every mean change that was tested is within {limit}.")
        elif status and row.rule(row) == "inconclusive":
            few = "people or the signals" if any(t.swap.signals for t in self.trials) else "people"
            sentences.append(f"The {few} are too few to tell whether that is within {limit}.")
        sentences += self._decisions(row)
        if status == "fail" and others:
            swaps = [self._swap(row, who) for who, row in others]
            swaps[MOST_NAMED:] = (
                [counted(len(swaps) - MOST_NAMED, "other")] if swaps[MOST_NAMED:] else []
            )
            sentences.append(f"These fail too: {'; '.join(swaps)}.")
        return " ".join([*sentences, *(self._not_read() if status != "fail" else [])])

    def findings(self) -> list[Finding]:
        """Warn of a large change if the analysis was not named, and so is on no first screen."""
        sure = [r for r in self.changes if max(r.interval[0], -r.interval[1]) > self.limit]
        if self.audited.named or not sure:
            return []
        advice = "To have that judged, add --analysis paired."
        return [Finding("direct-use", f"{self.headline()} {advice}")]

    def _curve(self, trial: Trial, index: int) -> Iterator[Chart]:
        column = trial.swap.column
        rows = [row for row in self.judged.named("paired_curve") if row.along == column]
        if not (trial.curve and rows):
            return
        bands = zip(*((row.value, row.lower, row.upper) for row in rows), strict=True)
        places, caption = (
            trial.curve.places,
            f"The same people at each {column}, against {rows[0].against}.",
        )
        sides = {np.sign(row.value or 0) for row in rows} - {0}
        guides = [side * self.limit for side in sorted(sides)] if self.judged.status else []
        yield Chart(
            f"paired-{index}",
            caption + (" Dashes mark the limit." if guides else ""),
            column,
            self._axis,
            [Series("change", places, *bands)],
            guides,
            log_x=bool(places[0] > 0 and places[-1] > 20 * places[len(places) // 10]),
            table=table_of({"Change": (rows, self.figures)}, most=len(rows), unit="People scored"),
            percent=self.scale.in_percent,
        )

    @property
    def _axis(self) -> str:
        return "change" if self.scale.relative else f"change ({self.scale.bias_unit})"

    def _charts(self) -> list[Chart]:
        """Return the curves and the dots. The chart of the headline's column comes first."""
        charts = {
            trial.swap.column: chart
            for index, trial in enumerate(self.trials)
            for chart in self._curve(trial, index)
        }
        foremost = [row for _, row in self._ranked() if row.status == "fail"]
        dots = [
            replace(row, along="", where=self._swap(row))
            for row in self.changes
            if row.against and row.cells is None and (row.listed or row in foremost)
        ]
        caption = "The change in the score of the same people."
        for chart in chart_of(
            "paired", {"change": dots}, caption, self._axis, self.scale.in_percent
        ):
            charts[""] = chart
        first = [row.along if row.cells else "" for _, row in self._ranked()[:1]]
        return [charts[name] for name in sorted(charts, key=lambda name: name not in first)]

    def _table(self, trial: Trial) -> Table:
        column = trial.swap.column
        signalled = any(t.swap.signals and t.moves and t.swap.column == column for t in self.trials)
        name = "direct_change" if signalled and not trial.swap.signals else "paired_change"
        changes = [row for row in self.judged.named(name) if row.along == column]

        def beside(metric: str) -> list[Metric]:
            return [row for row in self.judged.named(metric) if row.along == column]

        columns: dict[str, Column] = {
            "In place of": (changes, lambda row: row.against),
            "Change": (changes, self.figures),
        }
        if not trial.swap.signals:
            unsigned = replace(self.figures, signed=False)
            columns["Its root mean square"] = beside("rms_change"), unsigned.value
        if name == "paired_change":
            for direction, words in self._directions().items():
                columns[f"Get {words}"] = beside(f"decisions_{direction}"), SHARE
        columns["Status"] = [row for row in changes if row.status], lambda row: str(row.status)
        caption = f"The inputs that were changed: {joined(trial.swap.changed)}."
        if trial.swap.signals:
            used = (
                f"{len(np.unique(arm.signals[arm.shares > 0])):,} for {arm.name}"
                for arm in (trial.control, *trial.categories)
                if arm.signals is not None
            )
            caption += f" The signals: {several(list(used))}."
        if trial.curve:
            caption += f" It was tried at {len(trial.curve.arms)} values, one for each fine range."
        if len(trial.people) < len(self.audited.case):
            caption += " To keep to the budget, a random sample of the people was scored."
        return table_of(columns, caption, unit="People scored")

    def blocks(self, calls: int) -> Iterator[Block]:
        moving, judging = [trial for trial in self.trials if trial.moves], self.judged.status
        sentences = [METHOD]
        if any(trial.curve for trial in moving):
            sentences.append(ALONG if self.scale.favourable else ALONG_UNSIGNED)
        if any(trial.swap.signals for trial in moving):
            sentences.append(SIGNALS)
        if moving and judging:
            sentences.append(WINDOWS)
        yield Text(" ".join(sentences))
        yield from self._charts()
        yield from map(self._table, moving)
        shown = ("fail",) if judging == "fail" else ("inconclusive",)
        within = [row for row in self.changes if not row.listed and row.status in shown]
        yield Table(
            ["The swap", "People scored", "Change", "Status"],
            [
                [self._swap(row), count(row.rows or 0), self.figures(row), str(row.status)]
                for row in within
            ],
            "Within categories and ranges: the foremost change that does not pass, for each.",
            [index for index, row in enumerate(within) if row.status == "fail"],
        )
        yield Text(" ".join(self._not_read()) if moving else "")
        for column in self.unread:
            tried = [
                name for t in self.trials if t.swap.column == column for name in t.swap.changed
            ]
            if tried:
                yield Text(
                    f"For {column}, these inputs were changed: {joined(sorted(set(tried)))}."
                )
            else:
                yield Text(f"No input of the model is {column}, or restates it.")
        brackets = BRACKETS if judging else "Brackets give 95% intervals."
        yield Text(
            f"{brackets} The model scored {counted(calls, 'row')}." if moving else "", style="note"
        )
