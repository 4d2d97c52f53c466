"""Who is at or above the decision cut-off, and whom the correction moves across it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fairaudit.contract import (
    Analysed,
    Array,
    Audited,
    Case,
    Chart,
    Metric,
    Options,
    Series,
    Stage,
    Table,
    Text,
)
from fairaudit.contract.metric import StageName
from fairaudit.contract.wording import count
from fairaudit_plugins.analyses.common.steps import step_names
from fairaudit_plugins.analyses.common.tenths import Tenths

TITLES = {
    "above_before": "At or above",
    "above_after": "After correction",
    "gain": "Score raised",
    "lose": "Score lowered",
    "cross_up": "Moved above",
    "cross_down": "Moved below",
}


def _events(stages: Sequence[Stage], step: int) -> dict[str, Array]:
    """Return the rows to which each of the `TITLES` applies, at one cut-off.

    A row that has no corrected score stays where it was.
    """
    before, *later = stages
    above = before.score >= before.thresholds[step]
    events = {"above_before": above}
    for after in later:
        above_after = np.where(np.isnan(after.score), above, after.score >= after.thresholds[step])
        events |= {
            "above_after": above_after,
            "gain": after.change > 0,
            "lose": after.change < 0,
            "cross_up": above_after & ~above,
            "cross_down": above & ~above_after,
        }
    return events


def _counts(audited: Audited, tenths: Sequence[Tenths]) -> Array:
    """Return how many people each event befalls, of shape (step, event, place).

    The first place is everyone. Each attribute's tenths follow, one attribute after another.
    """

    def of_rows(rows: Case) -> Array:
        stages = [stage.of(rows) for stage in audited.stages]
        placed = [(ranges.axis.cells(rows), len(ranges)) for ranges in tenths]

        def by_place(happens: Array) -> Array:
            people = rows.counted(happens * 1.0)
            by_range = (np.bincount(cell, people, size)[:size] for cell, size in placed)
            return np.concatenate([[people.sum()], *by_range])

        steps = range(len(stages[0].thresholds))
        return np.array([list(map(by_place, _events(stages, step).values())) for step in steps])

    return audited.case.census.summed(of_rows).astype(int)


def _sentence(totals: dict[str, int], step: str, audited: Audited) -> str:
    place = (
        f"are at or above {step}" if audited.levels else f"score at or above the cut-off of {step}"
    )
    text = f"{count(totals['above_before'])} of {count(len(audited.case.census))} rows {place}."
    if "gain" not in totals:
        return text
    text += (
        f" The correction would raise {count(totals['gain'])} scores and lower "
        f"{count(totals['lose'])}. That moves {count(totals['cross_up'])} rows from below the "
        f"cut-off to above it, and {count(totals['cross_down'])} from above it to below."
    )
    return text


def _who_gains(audited: Audited) -> str:
    if not (favourable := audited.case.scale.favourable) or len(audited.stages) < 2:
        return ""
    side = "above" if favourable == "high" else "below"
    return (
        f"A {favourable} score is good for the person, so those who move {side} the cut-off gain, "
        "and the others lose."
    )


def _chart(name: str, tenths: Tenths, counts: dict[str, Array], step: str) -> Chart:
    """Return the share at or above the cut-off in each tenth, with a table of all the counts."""
    column = tenths.axis.column
    lines = zip(tenths.names, tenths.sizes, *counts.values(), strict=True)
    rows = [[place, *map(count, numbers)] for place, *numbers in lines]
    series_titles = {"above_before": "as scored", "above_after": "corrected"}
    return Chart(
        name=name,
        caption=f"The share at or above {step}, in each tenth of {column}.",
        x_label=column,
        y_label="% at or above the cut-off",
        series=[
            Series(title, tenths.middles, (100 * counts[event] / tenths.sizes).tolist())
            for event, title in series_titles.items()
            if event in counts
        ],
        table=Table([column, "Rows", *(TITLES[event] for event in counts)], rows),
    )


@dataclass
class Decisions:
    """The `decisions` analysis. It describes, and has no status."""

    options: Options

    def analyse(self, audited: Audited, rng: np.random.Generator) -> Analysed:
        case, steps = audited.case, step_names(audited)
        tenths = [Tenths.of(case, column) for column in case.attribute_names]
        tenths = [ranges for ranges in tenths if ranges.can_be_shown]
        sentences, metrics, charts = [], list[Metric](), list[Chart]()
        for step, counts in zip(steps, _counts(audited, tenths), strict=True):
            events = list(TITLES)[: len(counts)]
            totals = dict(zip(events, counts[:, 0].tolist(), strict=True))
            sentences.append(_sentence(totals, step, audited))
            for event, total in totals.items():
                stage: StageName = "before" if event == "above_before" else "after"
                metrics.append(
                    Metric(event, total, where=step if len(steps) > 1 else "", stage=stage)
                )
            for ranges, end in zip(tenths, np.cumsum(list(map(len, tenths))) + 1, strict=True):
                by_event = dict(zip(events, counts[:, end - len(ranges) : end], strict=True))
                charts.append(_chart(f"decisions-{len(charts)}", ranges, by_event, step))
        notes = [Text("These are counts of rows, not weighted.")] if case.weighted else []
        return Analysed(
            title="Decisions at the cut-off",
            headline=" ".join([*sentences, _who_gains(audited)]).strip(),
            metrics=metrics,
            blocks=[*notes, *charts],
            details={"threshold": audited.stages[0].threshold, "rows": len(case.census), **totals},
        )
