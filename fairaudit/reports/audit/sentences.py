"""The first page, for a reader who is no statistician. The terminal prints the same sentences."""

from typing import Any

from fairaudit.reports.model import Block, Bullets, Findings, Section, Table, Text
from fairaudit.reports.wording import (
    ABSENT,
    count,
    joined,
    number,
    percent,
    signed,
    surest,
    where,
    with_band,
)

Summary = dict[str, Any]
MOST_NAMED = 4
CORRECTION_ADVICE = {
    "helps": "A correction was fitted and is recommended: on labels that it had not seen, it cut "
    "the typical error from {before} to {after} points.",
    "no-bias-shown": "A correction was fitted but is not recommended: no bias or offset was shown "
    "for it to correct.",
    "no-gain-shown": "A correction was fitted but is not recommended: on labels that it had not "
    "seen, it was not clearly better than the score (typical error {after} against {before}).",
    "unverified": "A correction was fitted, but it is unverified and not recommended: there are "
    "too few labels to check it.",
    "not-fitted": "No correction was fitted.",
}


def families(summary: Summary) -> list[tuple[str, dict[str, Any]]]:
    return [item for kind in ("attributes", "pairs", "groups") for item in summary[kind].items()]


def _points(value: float) -> str:
    return f"{number(value)} point{'' if value == 1 else 's'}"


def _failing(summary: Summary) -> list[tuple[str, dict[str, Any]]]:
    """Without the pairs that only repeat an attribute's failure."""
    failing = [(name, family) for name, family in families(summary) if family["verdict"] == "fail"]
    alone = {family["columns"][0] for _, family in failing if len(family["columns"]) == 1}
    return [(n, f) for n, f in failing if len(f["columns"]) == 1 or not alone & set(f["columns"])]


def headline(summary: Summary) -> str:
    tolerance = _points(summary["tolerance"]["value"])
    return {
        "fail": f"The score is biased along {joined([name for name, _ in _failing(summary)])}, "
        f"by more than the tolerance of {tolerance}.",
        "pass": f"Everywhere that was examined, the bias is within the tolerance of {tolerance}.",
        "inconclusive": f"The labels cannot tell whether the bias is within the tolerance of "
        f"{tolerance}. This is not a pass.",
        "not-assessed": "The bias could not be assessed, because no row has a fair score.",
    }[summary["verdict"]]


def affected(summary: Summary) -> list[str]:
    tolerance, found = summary["tolerance"]["value"], []
    for _, family in _failing(summary):
        for window, sign, word in ((family["lowest"], -1, "low"), (family["highest"], 1, "high")):
            least, most = sorted([sign * window["lower"], sign * window["upper"]])
            if least > tolerance:
                sentence = (
                    f"Those with {where(window)} ({percent(window['share'])} of all) are scored "
                    f"about {_points(abs(window['bias']))} too {word} relative to the whole "
                    f"population: between {number(least)} and {number(most)}."
                )
                found.append((least, sentence))
    return [sentence for _, sentence in sorted(found, reverse=True)[:MOST_NAMED]]


def certainty(summary: Summary) -> str:
    if summary["verdict"] == "not-assessed":
        return "Nothing here says that the score is fair, or that it is not."
    text = (
        f"The verdict rests on {count(summary['rows']['labelled'])} labelled rows. If those were "
        f"drawn at random and are right, a false fail or a false pass has at most about a "
        f"{percent(1 - summary['confidence'])} chance."
    )
    if not summary["tolerance"]["declared"]:
        text += " No tolerance was declared, so a default was used."
    if warnings := [f["code"] for f in summary["findings"] if f["severity"] == "warning"]:
        text += f" Read the warnings under Findings: {joined(list(dict.fromkeys(warnings)))}."
    return text


def correction_advice(summary: Summary) -> str:
    methods = summary["methods"]
    errors = {
        stage: number(methods.get(name, {}).get("heldout_rmse"))
        for stage, name in {"before": "uncorrected", "after": "corrected"}.items()
    }
    return CORRECTION_ADVICE[summary["correction"]["reason"]].format(**errors)


def next_step(summary: Summary) -> str:
    verdict, needed, rows = summary["verdict"], summary["labels_needed"], summary["rows"]
    if verdict == "fail":
        step = "Find the cause in the model, and review the decisions made about those affected."
    elif verdict == "pass":
        step = "Audit again when the model or the population changes."
    elif needed:
        step = (
            f"About {count(needed)} labels in all would probably settle it. "
            "The command fairaudit plan chooses whom to label."
        )
    elif verdict == "not-assessed" or summary["offset"]["lower"] is None:
        step = (
            "Get fair scores for a hundred rows or more. The command fairaudit plan chooses whom."
        )
    else:
        step = (
            f"Even labels for all {count(rows['used'])} rows would probably not settle it: a "
            "window is too small, or the tolerance is too close to the bias or the noise."
        )
    return f"{step} {correction_advice(summary)}"


def verdict_table(summary: Summary) -> Table:
    rows = []
    for name, family in families(summary):
        window = surest(family)
        place = ABSENT if window is None else where(window)
        rows.append([name, family["verdict"], place, with_band(window, "bias")])
    return Table(["Along", "Verdict", "Clearest window", "Its bias (band)"], rows)


def section(summary: Summary) -> Section:
    blocks: list[Block] = []
    if people := affected(summary):
        blocks += [Text("", "Who is affected."), Bullets(people)]
    offset = summary["offset"]
    if offset and offset["lower"] is not None and (offset["lower"] > 0 or offset["upper"] < 0):
        text = f"Apart from any bias, the average score is off by {signed(offset['value'])} points."
        blocks.append(Text(text, "Everyone."))
    blocks += [
        Text(certainty(summary), "How sure."),
        Text(next_step(summary), "What next."),
        verdict_table(summary),
    ]
    return Section("summary", "Summary", blocks)


def findings_section(summary: Summary) -> Section:
    found = summary["findings"]
    block = Findings(found) if found else Text("No check on the evidence raised a doubt.")
    return Section("findings", "Findings", [block])
