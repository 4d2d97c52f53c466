"""The `adjusted-gap` analysis in words, tables and a chart."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from fairaudit.contract import Block, Case, Metric, Scale, Table, Text
from fairaudit.contract.judging import Judgement
from fairaudit.contract.metric import StageName
from fairaudit.contract.presenting import BRACKETS, Column, Format, chart_of, table_of
from fairaudit.contract.privacy import MOST_DIGITS
from fairaudit.contract.wording import is_absent, joined, several

SIGNED = Format(signed=True)
VIEWS: list[tuple[str, StageName, str]] = [
    ("", "before", "The score"),
    ("", "after", "The corrected score"),
    ("_of_bias", "before", "The bias: the score less its label"),
    ("_given_label", "before", "The score, among people with the same label"),
]
IN_SENTENCES = ("raw_gap", "adjusted_gap", "window_gap", "pooled_gap", "adjusted_gap_given_label")
CAUTION = (
    "A control can itself carry bias, as rank may in pay. So what it explains is not thereby "
    "shown to be fair."
)
ALONG = (
    "Along an attribute the gap is a slope per unit, and high against low means its 90th "
    "percentile against its 10th."
)
WINDOWS = "Each tenth of an attribute, and each intersection, is also set against everyone else."
BY_CHANCES = (
    "A category that is known only as chances gets the slope on its chance, which is right or "
    "overstates the gap. It assumes that the chances are right, and bear on the score only through "
    "the category. The gap that is weighted by the chances understates it, and each bracket "
    "spans both."
)


def _who(row: Metric) -> str:
    if row.where:
        return f"{row.who} against {row.against or 'the others'}"
    return f"high against low {row.along}"


@dataclass(frozen=True)
class GapReport:
    """The judged rows, with what it takes to put them into words.

    `distances` has each attribute's interdecile range, which turns its slope into a gap.
    """

    judged: Judgement
    case: Case
    scale: Scale
    distances: dict[str, float]

    @property
    def alike(self) -> str:
        """The controls and the strata, as a phrase."""
        strata = [self.case.design.strata or "the stratum"] if self.case.strata else []
        return joined(list(dict.fromkeys([*self.case.controls, *strata])))

    def _in_unit(self, row: Metric) -> Metric:
        """Return the row in the score's unit. A slope becomes the gap between high and low."""
        if row.where and not self.scale.relative:
            return row
        distance = 1 if row.where else self.distances[row.along]
        numbers = {
            key: float(self.scale.from_additive(np.array(distance * value)).round(12))
            for key in ("value", "lower", "upper", "least", "most")
            if (value := getattr(row, key)) is not None
        }
        return replace(row, decimals=None, **numbers).rounded()  # type: ignore[arg-type]

    def in_units(self) -> Iterator[Metric]:
        """Yield the figures of the sentences and the chart, where they differ from the rows'."""
        for row in (row for name in IN_SENTENCES for row in self.judged.named(name)):
            if (self.scale.relative or not row.where) and not is_absent(row.value):
                converted = self._in_unit(row)
                numbers = converted.value, converted.lower, converted.upper
                fields = {"rows": row.rows, "decimals": (converted.decimals or 0) + MOST_DIGITS}
                yield Metric.banded(
                    f"{row.metric}_in_unit", numbers, row.along, row.where, **fields
                )

    def _amount(self, row: Metric, interval: bool = True) -> str:
        row, formatted = self._in_unit(row), Format(signed=True, percent=self.scale.in_percent)
        value = (
            formatted.value(row)
            if self.scale.relative
            else f"{formatted.value(row).rstrip('%')} {self.scale.bias_unit}"
        )
        if not interval or is_absent(row.lower):
            return value
        return f"{value} ({formatted.figure(row, row.lower)} to {formatted.figure(row, row.upper)})"

    def _same_window(self, row: Metric, metric: str) -> list[Metric]:
        """Return another metric's row for the same window, if it has a value."""
        return [
            other
            for other in self.judged.named(metric)
            if other.who == row.who and not is_absent(other.value)
        ]

    def headline(self, limit: float | None) -> str:
        """Return sentences about the largest gap among those with the worst status."""
        status, gaps = self.judged.status, self.judged.named("adjusted_gap")
        rows = [row for row in self.judged.deciding or gaps if not is_absent(row.value)]
        if not rows:
            return "No gap can be found: too few people are alike enough to compare."
        first, *rest = sorted(rows, key=lambda r: (not r.listed, -abs(self._in_unit(r).value or 0)))
        gap = self._amount(first)
        if self.alike:
            raw = "".join(
                f"{self._amount(row, False)}, and " for row in self._same_window(first, "raw_gap")
            )
            gap = f"{raw}{gap} among people alike in {self.alike}"
        sentences = [f"For {_who(first)}, the gap in the score is {gap}."]
        if status:
            opening = {
                "fail": "That is surely beyond",
                "inconclusive": "The people are too few to tell whether that is within",
                "pass": "Every gap that was tested is within"
                if status == "pass"
                else "That is within",
            }[first.rule(first)]
            sentences.append(f"{opening} the limit of {self.scale.amount(limit)}.")
        if status == "fail" and (favourable := self.case.scale.favourable):
            others = f"{first.along} {first.against}" if first.against else "the others"
            side, other_side = first.who, others
            if not first.where:
                side, other_side = f"a high {first.along}", f"a low {first.along}"
            is_favoured = ((first.value or 0) > 0) == (favourable == "high")
            harmed = other_side if is_favoured else side
            sentences[-1] = f"{sentences[-1][:-1]}, to the cost of {harmed}."
        if status == "fail" and rest:
            sentences.append(f"So is the gap for {several(list(map(_who, rest)))}.")
        for row in self._same_window(first, "pooled_gap"):
            sentences.append(f"Pooled over the strata, it is {self._amount(row)}.")
        for row in self._same_window(first, "adjusted_gap_given_label"):
            sentences.append(f"Among people with the same label, it is {self._amount(row)}.")
        return " ".join(sentences)

    def _tables(self, suffix: str, stage: StageName, caption: str) -> Iterator[Table]:
        named, scored = self.judged.named, (suffix, stage) == ("", "before")
        adjusted = named(f"adjusted_gap{suffix}", stage) + (named("window_gap") if scored else [])
        columns: dict[str, Column] = {
            "Against": (
                adjusted,
                lambda row: row.against or ("the others" if row.where else "per unit"),
            ),
            "Raw gap": (named(f"raw_gap{suffix}", stage), SIGNED),
            "Adjusted gap": (adjusted, SIGNED),
        }
        if scored:
            columns |= {
                "Pooled over the strata": (named("pooled_gap"), SIGNED),
                "Weighted by the chances": (named("weighted_gap"), SIGNED),
                "Raw, in standard deviations": (named("smd"), SIGNED),
                "Status": ([row for row in adjusted if row.status], lambda row: str(row.status)),
            }
        yield table_of(columns, f"{caption}.")
        if stage == "before" and suffix != "_given_label":
            parts = [[row.along, row.where, SIGNED(row)] for row in named(f"explained{suffix}")]
            titles = ["Gap", "Control", "The part that it explains"]
            yield Table(titles, parts, f"{caption}: raw gap less adjusted gap.")

    def blocks(self) -> Iterator[Block]:
        named, judging = self.judged.named, self.judged.status is not None
        sentences = ["A raw gap is adjusted for nothing."]
        if self.alike:
            sentences.append(
                f"An adjusted gap is among people alike in {self.alike}, by least squares."
            )
        if self.distances:
            sentences.append(ALONG)
        if judging and (self.distances or len(self.case.groups) > 1):
            sentences.append(WINDOWS)
        if self.scale.relative:
            sentences.append("The tables give gaps in logarithms, so 0.05 is about 5%.")
        sentences.append(BRACKETS if judging else "Brackets give 95% intervals.")
        if self.case.chances:
            sentences.append(BY_CHANCES)
        yield Text(" ".join(sentences))
        adjusted = named("adjusted_gap") + named("window_gap")
        gaps = {"raw gap": adjusted}
        if self.alike:
            gaps = {"raw": named("raw_gap"), "among people alike": adjusted}
        series = {
            title: [replace(self._in_unit(row), along="", where=_who(row)) for row in rows]
            for title, rows in gaps.items()
        }
        label = "gap" if self.scale.relative else f"gap ({self.scale.bias_unit})"
        yield from chart_of(
            "adjusted-gap", series, "Gaps in the score.", label, self.scale.in_percent
        )
        for view in VIEWS:
            yield from self._tables(*view)
