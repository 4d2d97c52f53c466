"""What the core adds to any analysis's alternative: its scores, its cut-offs and its verdict."""

from dataclasses import replace

import numpy as np

from fairaudit.contract import Array, Audited, Format, Metric, Scale, Table
from fairaudit.contract.analysis import is_decision
from fairaudit.contract.privacy import roundest
from fairaudit.contract.windows import Family
from fairaudit.contract.wording import ABSENT
from fairaudit.evidence.analyses import Analyses
from fairaudit.evidence.bias import Bias
from fairaudit.evidence.cohort import Cohort
from fairaudit.evidence.published import published_bias
from fairaudit.evidence.summary import Row
from fairaudit.frozen import plain
from fairaudit.inputs.model.signature import Signature
from fairaudit.inputs.people import People
from fairaudit.inputs.settings import Settings, Verdict
from fairaudit.reports.wording import bias_label
from fairaudit.results.record import StoredAlternative
from fairaudit.workflows.alternative import ALTERNATIVE

MOST_NAMED = 3  # windows in the headline


def matching_threshold(scores: Array, weight: Array, share_above: float) -> float:
    """Return a round cut-off with this share of the weight at or above it, as ties allow."""
    values, ranks = np.unique(scores, return_inverse=True)
    below = np.cumsum(np.bincount(ranks, weight))[:-1] / weight.sum()
    if not len(below):
        return float(values[0])
    gap = int(np.abs(1 - below - share_above).argmin())
    # It keeps clear of both neighbours, so that no decision hangs on the last digit of a score.
    low, high = values[gap] + np.diff(values)[gap] * np.array([[0.25], [0.75]])
    return float(roundest(low, high)[0])


def _thresholds(audited: Audited, scores: Array) -> tuple[float, ...]:
    case, cuts = audited.case, audited.stages[0].thresholds
    if not cuts and is_decision(case.score):
        cuts = (case.score.max(),)
    shares = (np.average(case.score >= cut, weights=case.weight) for cut in cuts)
    return tuple(matching_threshold(scores, case.weight, share) for share in shares)


def _bias(
    people: People, settings: Settings, windows: list[Family] | None, audited: Audited
) -> Bias | None:
    """Return the bias of these people's score as an audit publishes it, with all its doubts."""
    cohort, tolerance = Cohort.of(people, settings, windows), audited.tolerance
    if (bias := cohort.bias(settings.seed)) is None:
        return None
    doubts = cohort.reading_doubts(bias, tolerance, settings.seed)
    bias = replace(bias, doubts=(*bias.doubts, *doubts))
    return published_bias(bias, tolerance, audited.recurring)


def _extremes(bias: Bias, tolerance: float) -> list[Metric]:
    """Return the window most surely too low and that most surely too high, along each column.

    Windows that lie along no declared column on its own are listed only if they fail.
    """
    rows, population = bias.judgement(tolerance).metrics, bias.population
    declared = {*population.case.groups, *population.case.attribute_names, *population.case.chances}
    extremes = []
    for title, windows in population.titled.items():
        windows = windows[bias.examined[windows] & np.isfinite(bias.lower + bias.upper)[windows]]
        if len(windows):
            ends = windows[bias.upper[windows].argmin()], windows[bias.lower[windows].argmax()]
            extremes += [
                rows[end]
                for end in dict.fromkeys(ends)
                if title in declared or rows[end].status == "fail"
            ]
    return extremes


def _verdict_sentence(
    bias: Bias | None, extremes: list[Metric], today: str, audited: Audited, harmful: int
) -> str:
    if bias is None:
        return "Its bias could not be assessed, so nothing shows that it harms nobody."
    scale, verdict = bias.population.case.scale, bias.verdict(audited.tolerance)
    sentence = (
        f"The bias verdict on it is {verdict} at a tolerance of {scale.amount(audited.tolerance)}, "
        f"where today's is {today}."
    )
    failing = [row for row in extremes if row.status == "fail"]
    failing = [row for row in failing if " × " not in row.along] or failing
    failing.sort(key=lambda row: (np.sign(row.value or 0) != harmful, -row.excess))
    clauses = []
    for row in failing[:MOST_NAMED]:
        value = row.value or 0
        side = "above" if value > 0 else "below"
        harm = ", to their harm" if np.sign(value) == harmful else ""
        clauses.append(f"{row.who} {scale.amount(abs(value))} {side} what is fair{harm}")
    return f"{sentence} It puts {'; and '.join(clauses)}." if clauses else sentence


def _bias_table(extremes: list[Metric], scale: Scale) -> Table:
    written = Format(percent=scale.in_percent, signed=True)
    unit_sign = "" if scale.relative else "%"  # The column's title has the unit.
    return Table(
        ["Who", bias_label(scale, "The alternative's bias"), "Verdict"],
        [[row.who, written(row).replace(unit_sign, ""), row.status or ABSENT] for row in extremes],
        "The alternative, audited as today's score was: the lowest and the highest bias along each "
        "column, with bands that hold for all windows at once. They rest on every row, also those "
        "that chose the alternative, so confirm a pass on new people.",
        [index for index, row in enumerate(extremes) if row.status == "fail"],
    )


def assess_alternative(
    analyses: Analyses,
    people: People,
    cohort: Cohort,
    audited: Audited,
    settings: Settings,
    windows: list[Family] | None,
    today: Bias | None,
) -> StoredAlternative | None:
    """Score and audit the first alternative that an analysis gave, and add that to its results.

    `today` is the bias of the audited score, and `windows` are those that a review inherits.
    """
    if analyses.alternative is None or people.model is None:
        return None
    name, alternative = analyses.alternative
    model = people.model.of_rows(cohort.order)
    scores = analyses.scores[ALTERNATIVE] = alternative.scores(model, model.inputs)
    in_input_order = np.full(len(people.case), np.nan)
    in_input_order[cohort.order] = scores
    rescored = replace(people, case=people.case.with_score(in_input_order))
    bias, tolerance = _bias(rescored, settings, windows, audited), audited.tolerance
    extremes = _extremes(bias, tolerance) if bias else []
    verdict_today = today.verdict(tolerance) if today else "not-assessed"
    sentence = _verdict_sentence(bias, extremes, verdict_today, audited, cohort.harmful)
    # These rows describe another score, so they have no limits and no part in the audit's status.
    described = [
        replace(row, metric="alternative_window_bias", status=None, least=None, most=None)
        for row in extremes
    ]
    rows = [Row(**plain({key: getattr(row, key) for key in Row.model_fields})) for row in described]
    summary, section = analyses.summaries[name], analyses.sections[name]
    verdict: Verdict = bias.verdict(tolerance) if bias else "not-assessed"
    analyses.summaries[name] = summary.model_copy(
        update={
            "headline": f"{summary.headline} {sentence}",
            "metrics": (*summary.metrics, *rows),
            "details": {**summary.details, "verdict": verdict},
        }
    )
    if bias and extremes:
        blocks = (_bias_table(extremes, bias.population.case.scale), *section.blocks)
        analyses.sections[name] = section.model_copy(update={"blocks": blocks})
    return StoredAlternative(
        alternative=alternative,
        thresholds=_thresholds(audited, scores),
        verdict=verdict,
        signature=Signature.of(model, settings.seed),
    )
