"""The `agreement` analysis in words and tables."""

from collections.abc import Iterator

from fairaudit.contract import Block, Metric, Table, Text
from fairaudit.contract.analysis import Status
from fairaudit.contract.wording import ABSENT, joined, number, signed
from fairaudit_plugins.analyses import AgreementOptions
from fairaudit_plugins.analyses.parts import STATUS_RULE

NAMES = {
    "qwk": "The score's QWK with the label",
    "smd": "Its standardised mean difference",
    "prmse": "Its PRMSE",
    "rater_qwk": "The raters' QWK with each other",
    "qwk_shortfall": "That, less the score's QWK with one rater",
}
IN_WORDS = {
    "qwk": "the agreement",
    "smd": "the mean difference",
    "qwk_shortfall": "the shortfall from the raters",
}
METHOD = (
    "A row's label is the mean of its raters'. QWK, the quadratic weighted kappa, is 1 for "
    "perfect agreement and 0 for that of chance. The standardised mean difference is the mean "
    "score less the mean label, over their pooled standard deviation in everyone. PRMSE is the "
    "share of the true score's variance that the score explains, once the raters' own error is "
    "taken out."
)


def headline(scored: list[Metric], status: Status | None) -> str:
    value = {m.metric: number(m.value) for m in scored if not m.along}
    opening = f"On a scale where 1 is perfect, the score agrees with the labels at {value['qwk']}"
    if "rater_qwk" in value:
        opening += f", and the raters with each other at {value['rater_qwk']}"
    if status is None:
        return f"{opening}."
    decisive = [m for m in scored if m.status and m.status == status]
    names = (IN_WORDS[m.metric] + (f" by {m.along}" if m.along else "") for m in decisive)
    named = joined(list(dict.fromkeys(names)))
    ending = {
        "fail": f"Surely outside the limits: {named}.",
        "inconclusive": f"The labels are too few to judge {named}.",
        "pass": "Every limit is met.",
    }[status]
    return f"{opening}. {ending}"


def _title(metric: Metric) -> str:
    return NAMES[metric.metric] + (f" for {metric.along} {metric.where}" if metric.along else "")


def blocks(
    metrics: list[Metric], leans: list[Metric], options: AgreementOptions, judging: bool
) -> Iterator[Block]:
    limits = {
        "qwk": f"at least {options.least_qwk:g}",
        "smd": f"±{options.smd:g}",
        "qwk_shortfall": f"at most {options.shortfall:g}",
    }
    after = {_title(m): m for m in metrics if m.stage == "after"}
    scored = [metric for metric in metrics if metric.stage == "before"]
    rows = [
        [
            _title(m),
            m.words(),
            *[after.get(_title(m), Metric("", None)).words()] * bool(after),
            f"±{options.group_smd:g}" if m.along else limits.get(m.metric, ABSENT),
            m.status or ABSENT,
        ]
        for m in scored
    ]
    failing = [at for at, metric in enumerate(scored) if metric.status == "fail"]
    columns = ["Measure", "As scored", *["Corrected"] * bool(after), "Limit", "Status"]
    if judging:
        yield from (Text(f"{METHOD} {STATUS_RULE}"), Table(columns, rows, marked=failing))
    else:
        yield from (Text(METHOD), Table(columns[:-2], [row[:-2] for row in rows]))
    cells = [
        [
            lean.where,
            f"From the lowest tenth of {lean.along} to the highest" if lean.along else "On average",
            lean.words(signed),
        ]
        for lean in leans
    ]
    if cells:
        caption = "How far each rater lies above the others, on the rows that they share."
        yield Table(["Rater", "Where", "Lean"], cells, caption)
