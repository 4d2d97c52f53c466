"""The history page of scheduled reviews, and the short summary of one period."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import numpy as np

from fairaudit.errors import InputError, counted
from fairaudit.reports.audit.verdict import affected, correction_advice, headline
from fairaudit.reports.drawing import COLOURS, GREY, INK, MARKERS, label, legend
from fairaudit.reports.markdown import escaped, markdown
from fairaudit.reports.model import (
    Block,
    Bullets,
    Figure,
    Gallery,
    Link,
    Report,
    Section,
    Table,
    Text,
)
from fairaudit.reports.wording import (
    ABSENT,
    count,
    joined,
    number,
    signed,
    span,
    surest,
    where,
    with_band,
)
from fairaudit.results.history import Entry, History

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CHANGES = ("population", "scores", "bias", "reference")
PLOTTED_PERIODS = 24
STATUS = {
    "works": "still works on the new labels",
    "stale": "no longer works: it leaves a bias or offset beyond the tolerance, or adds error",
    "unclear": "is not clearly better or worse than the score on the new labels",
    "not-assessed": "could not be checked in this period",
}
METHOD = (
    "Each period is compared with the one before and with the first. Scores and bias are compared "
    "for like people, so a change in who is scored is not taken for either. If nothing changed, "
    "the chance that a review flags any change is at most about 5%. No change found does not prove "
    "that there was none. Windows and tolerance stay as the first period fixed them."
)


@dataclass(frozen=True)
class ModelNews:
    """What one run has to say about one model."""

    name: str
    error: str | None = None
    verdict: str | None = None
    sentences: tuple[str, ...] = ()

    @classmethod
    def of(cls, name: str, entry: Entry) -> ModelNews:
        return cls(name, verdict=entry.summary["verdict"], sentences=tuple(_sentences(entry)))


def _changes(comparison: dict[str, Any]) -> list[str]:
    population, scores, bias, reference = (comparison[kind] for kind in CHANGES)
    found = []
    if bias["changed"]:
        windows = [w for f in bias["families"].values() if f["changed"] and (w := surest(f))]
        window = max(windows, key=lambda w: (len(w["where"]) == 1, max(w["lower"], -w["upper"])))
        found.append(f"the bias changed, by {with_band(window, 'bias')} at {where(window)}")
    if bias.get("offset", {}).get("changed"):
        found.append(f"the offset moved by {with_band(bias['offset'])}")
    if population["changed"]:
        columns = [name for name, column in population["columns"].items() if column["changed"]]
        found.append(f"the population changed in {joined(columns)}")
    if scores["changed"]:
        how = f"mean {signed(scores['mean_change'])}, W1 {number(scores['w1'])}"
        found.append(f"the scores of like people changed ({how})")
    if reference["changed"]:
        how = (
            f"changed (W1 {number(reference['w1'])})"
            if "w1" in reference
            else "was added or removed"
        )
        found.append(f"the reference {how}")
    untested = ["too few labels to compare the bias"] if bias["changed"] is None else []
    return (found or ["no change found"]) + untested


def _sentences(entry: Entry) -> list[str]:
    summary, review = entry.summary, entry.review
    sentences = [headline(summary), *affected(summary)[:1]]
    sentences += [f"Since {c['period']}: {'; '.join(_changes(c))}." for c in review["comparisons"]]
    if in_use := review["correction_in_use"]:
        sentences.append(f"The correction of {in_use['period']} {STATUS[in_use['status']]}.")
    sentences.append(correction_advice(summary))
    warnings = [f["code"] for f in summary["findings"] if f["severity"] == "warning"]
    return sentences + ([f"Warnings: {joined(list(dict.fromkeys(warnings)))}."] if warnings else [])


def markdown_summary(period: str, news: list[ModelNews]) -> str:
    parts = [f"# Review of {escaped(period)}"]
    for model in news:
        parts.append(f"## {escaped(model.name)}: {model.verdict or 'error'}")
        parts.append(markdown(Bullets(model.sentences or [f"Not reviewed. {model.error}"])))
    return "\n\n".join(parts) + "\n"


def _draw_quarters(axes: Axes, entries: list[Entry], attribute: str) -> None:
    periods = [entry.review["quarters"][attribute] for entry in entries]
    at = np.arange(len(entries))
    for quarter, title in enumerate(("lowest quarter", "second", "third", "highest quarter")):
        bias, lower, upper = (
            np.array([period[key][quarter] for period in periods], dtype=float)
            for key in ("bias", "lower", "upper")
        )
        x = at + 0.06 * (quarter - 1.5)
        axes.vlines(x, lower, upper, color=COLOURS[quarter], linewidth=1)
        axes.plot(x, bias, marker=MARKERS[quarter], color=COLOURS[quarter], label=title)
    axes.axhline(0, color=GREY, linewidth=0.6)
    for sign in (1, -1):
        axes.axhline(
            sign * entries[0].summary["tolerance"]["value"],
            color=INK,
            linestyle="--",
            linewidth=0.8,
        )
    every = -(-len(entries) // 5)
    axes.set_xticks(at[::every], [label(entry.period, 10) for entry in entries[::every]])
    axes.set(ylabel="bias, in points", xlim=(-0.5, len(entries) - 0.5))
    legend(axes, 2)


def _over_time(name: str, entries: list[Entry], attribute: str) -> Figure:
    rows = []
    for entry in entries:
        quarters = entry.review["quarters"][attribute]
        for values in zip(*quarters.values(), strict=True):
            window = dict(zip(quarters, values, strict=True))
            place = span(*sorted([window["x_from"], window["x_to"]]))
            rows.append([entry.period, place, with_band(window, "bias")])
    caption = (
        f"Bias in each quarter of {attribute}, with each period's band. Dashes mark the tolerance."
    )
    table = Table(["Period", attribute, "Bias (band)"], rows)
    draw = partial(_draw_quarters, entries=entries[-PLOTTED_PERIODS:], attribute=attribute)
    return Figure(name, caption, caption, table, draw)


def _link(history: History, entry: Entry, text: str) -> Link:
    path = entry.folder.relative_to(history.folder.parent) / "report.html"
    return Link(text, quote(path.as_posix()))


def _periods_table(history: History, entries: list[Entry]) -> Table:
    rows: list[list[str | Link]] = []
    for entry in reversed(entries):
        in_use, comparisons = entry.review["correction_in_use"], entry.review["comparisons"]
        changed = [f"Since {c['period']}: {'; '.join(_changes(c))}." for c in comparisons]
        rows.append(
            [
                _link(history, entry, entry.period),
                entry.summary["verdict"],
                count(entry.summary["rows"]["labelled"]),
                " ".join(changed) or "The first period.",
                in_use["status"] if in_use else ABSENT,
            ]
        )
    return Table(["Period", "Verdict", "Labels", "What changed", "Earlier correction"], rows)


def _model_blocks(at: int, history: History) -> list[Block]:
    entries = list(history.current().values())
    if not entries:
        return []
    figures = [
        _over_time(f"model-{at}-bias-{number_}", entries, attribute)
        for number_, attribute in enumerate(entries[-1].review["quarters"])
    ]
    blocks: list[Block] = [
        Text("", f"Latest period: {entries[-1].period}."),
        Bullets(_sentences(entries[-1])),
        Gallery(figures),
        _periods_table(history, entries),
    ]
    if replaced := [entry for entry in history.entries() if entry not in entries]:
        rows = [[_link(history, e, e.folder.name), e.summary["verdict"]] for e in replaced]
        blocks.append(
            Table(
                ["Record", "Verdict"], rows, "Earlier records of periods that were reviewed again"
            )
        )
    return blocks


def history_report(histories: list[History], period: str, news: list[ModelNews]) -> Report:
    sections = []
    if failed := [f"{model.name}: {model.error}" for model in news if model.error]:
        sections.append(Section("errors", f"Not reviewed in {period}", [Bullets(failed)]))
    for at, history in enumerate(histories):
        try:
            blocks = _model_blocks(at, history)
        except InputError as error:
            blocks = [Text(str(error), "This history cannot be read.")]
        sections.append(Section(f"model-{at}", history.folder.name, blocks))
    sections.append(Section("method", "How changes are tested", [Text(METHOD)]))
    return Report("Review history", counted(len(histories), "model"), sections)
