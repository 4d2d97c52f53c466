"""Who is at or above the decision cut-off, and whom the correction moves across it."""

from dataclasses import dataclass

import numpy as np

from fairaudit.contract import (
    Analysed,
    Array,
    Audited,
    Block,
    Chart,
    Metric,
    Options,
    Series,
    Table,
    Text,
)
from fairaudit.contract.wording import count, number
from fairaudit_plugins.analyses.tenths import Tenths

TITLES = {
    "above_before": "At or above",
    "above_after": "After correction",
    "gain": "Score raised",
    "lose": "Score lowered",
    "cross_up": "Moved above",
    "cross_down": "Moved below",
}


def _events(audited: Audited) -> dict[str, Array]:
    """A row that has no corrected score stays where it was."""
    before, *later = audited.stages
    above = before.score >= before.threshold
    events = {"above_before": above}
    for after in later:
        now = np.where(np.isnan(after.score), above, after.score >= after.threshold)
        events |= {
            "above_after": now,
            "gain": after.change > 0,
            "lose": after.change < 0,
            "cross_up": now & ~above,
            "cross_down": above & ~now,
        }
    return events


def _sentence(totals: dict[str, int], rows: int, audited: Audited) -> str:
    text = (
        f"{count(totals['above_before'])} of {count(rows)} rows score at or above the cut-off of "
        f"{number(audited.stages[0].threshold, 8)}."
    )
    if "gain" not in totals:
        return text
    text += (
        f" The correction would raise {count(totals['gain'])} scores and lower "
        f"{count(totals['lose'])}. That moves {count(totals['cross_up'])} rows from below the "
        f"cut-off to above it, and {count(totals['cross_down'])} from above it to below."
    )
    if favourable := audited.case.scale.favourable:
        text += f" A {favourable} score is good for the person, so those who move "
        text += f"{'above' if favourable == 'high' else 'below'} it gain, and the others lose."
    return text


@dataclass
class Decisions:
    options: Options

    def analyse(self, audited: Audited, rng: np.random.Generator) -> Analysed:
        case, events = audited.case, _events(audited)
        totals = {event: int(happens.sum()) for event, happens in events.items()}
        blocks: list[Block] = [Text("These are counts of rows, not weighted.")] * case.weighted
        for at, name in enumerate(case.attribute_names):
            tenths = Tenths.of(case, name)
            counts = {
                e: [int(happens[m].sum()) for m in tenths.members] for e, happens in events.items()
            }
            if not tenths.can_be_shown:
                continue
            sizes, x = list(map(len, tenths.members)), tenths.middles
            columns = zip(tenths.names, sizes, *counts.values(), strict=True)
            rows = [[place, *map(count, numbers)] for place, *numbers in columns]
            shown = {"above_before": "as scored", "above_after": "corrected"}
            blocks.append(
                Chart(
                    name=f"decisions-{at}",
                    caption=f"The share at or above the cut-off, in each tenth of {name}.",
                    x_label=name,
                    y_label="% at or above the cut-off",
                    series=[
                        Series(title, x, (100 * np.array(counts[event]) / sizes).tolist())
                        for event, title in shown.items()
                        if event in counts
                    ],
                    table=Table([name, "Rows", *(TITLES[event] for event in counts)], rows),
                )
            )
        return Analysed(
            title="Decisions at the cut-off",
            headline=_sentence(totals, len(case), audited),
            metrics=[
                Metric(event, total, stage="before" if event == "above_before" else "after")
                for event, total in totals.items()
            ],
            blocks=blocks,
            details={"threshold": audited.stages[0].threshold, "rows": len(case), **totals},
        )
