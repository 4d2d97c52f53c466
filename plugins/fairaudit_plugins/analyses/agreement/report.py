"""The `agreement` analysis in words and tables."""

from collections.abc import Iterator

from fairaudit.contract import Block, Metric, Table, Text
from fairaudit.contract.judging import Judgement
from fairaudit.contract.presenting import BRACKETS, Format
from fairaudit.contract.wording import ABSENT, several

FORMAT = Format()
NAMES = {
    "qwk": "The score's QWK with a single rater",
    "smd": "Its standardised mean difference",
    "prmse": "Its PRMSE",
    "rater_qwk": "The raters' QWK with each other",
    "qwk_shortfall": "That, less the score's QWK with a single rater",
    "qwk_with_rater": "The score's QWK with the rater",
    "smd_with_rater": "Its standardised mean difference from one rater",
    "dsm": "Its difference of standardised means",
}
IN_WORDS = {
    "qwk": "the agreement",
    "qwk_with_rater": "the agreement with the rater",
    "smd": "the mean difference",
    "smd_with_rater": "the mean difference from one rater",
    "qwk_shortfall": "the shortfall from the raters",
}
METHOD = (
    "QWK, the quadratic weighted kappa, is 1 for perfect agreement and 0 for that of chance. It is "
    "taken against single ratings, and not against their mean. The standardised mean difference "
    "is the mean score less the mean rating, over their pooled standard deviation in everyone. In "
    "the difference of standardised means, each is first standardised by its own mean and "
    "deviation in everyone. PRMSE is the share of the true score's variance that the score "
    "explains, once the raters' own error is taken out."
)
STRATA = "For the differences between groups, people were compared within the same {}."


def _title(row: Metric, names: dict[str, str]) -> str:
    if row.along:
        return f"{names[row.metric]} for {row.who}"
    return f"{names[row.metric]} {row.where!r}" if row.where else names[row.metric]


def _failing_figure(row: Metric) -> str:
    if row.status != "fail":
        return ""
    if row.metric.startswith("smd"):
        size, side = FORMAT.value(row).lstrip("−"), "above" if (row.value or 0) > 0 else "below"
        return f" (scored {size} standard deviations {side} the ratings)"
    return f" ({FORMAT.value(row)})"


def headline(judged: Judgement, strata: str | None) -> str:
    """Return the agreement in a sentence, and the measures that give the status."""
    opening = "On a scale where 1 is perfect, the score agrees with a single rater at "
    opening += FORMAT.value(judged.named("qwk")[0])
    for row in judged.named("rater_qwk"):
        opening += f", and the raters agree with each other at {FORMAT.value(row)}"
    sentences = [f"{opening}."]
    if rows := judged.deciding:
        # A single rater is named only for a measure that all raters together do not settle.
        together = {row.metric for row in rows}
        rows = [
            row
            for row in rows
            if row.metric.removesuffix("_with_rater") not in together - {row.metric}
        ]
        named = several([_title(row, IN_WORDS) + _failing_figure(row) for row in rows])
        endings = {
            "fail": f"The score fails on {named}.",
            "inconclusive": f"The labels are too few to judge {named}.",
            "pass": "The measures are within their limits.",
        }
        sentences.append(endings[rows[0].rule(rows[0])])
    return " ".join([*sentences, STRATA.format(strata)] if strata else sentences)


def _limit(row: Metric) -> str:
    if row.least is not None and row.most is not None:
        return f"±{row.most:g}"
    if row.is_test:
        return f"at least {row.least:g}" if row.most is None else f"at most {row.most:g}"
    return ABSENT


def blocks(judged: Judgement, strata: str | None) -> Iterator[Block]:
    """Yield the method, the table of measures, and that of the raters' leans."""
    rows = [row for row in judged.metrics if row.metric in NAMES]
    scored = [row for row in rows if row.stage == "before"]
    after = {_title(row, NAMES): FORMAT(row) for row in rows if row.stage == "after"}
    columns = {
        "Measure": [_title(row, NAMES) for row in scored],
        "As scored": list(map(FORMAT, scored)),
    }
    if after:
        columns["Corrected"] = [after.get(title, ABSENT) for title in columns["Measure"]]
    if judged.status:
        columns |= {
            "Limit": list(map(_limit, scored)),
            "Status": [row.status or ABSENT for row in scored],
        }
    failing = [index for index, row in enumerate(scored) if row.status == "fail"]
    yield Text(f"{METHOD} {BRACKETS}" if judged.status else METHOD)
    if strata:
        yield Text(STRATA.format(strata))
    yield Table(list(columns), list(zip(*columns.values(), strict=True)), marked=failing)
    leans = [
        [
            lean.where,
            f"From the lowest tenth of {lean.along} to the highest" if lean.along else "On average",
            Format(signed=True)(lean),
        ]
        for lean in judged.named("rater_lean")
    ]
    caption = "How far each rater lies above the others, on the rows that they share."
    yield Table(["Rater", "Where", "Lean"], leans, caption)
