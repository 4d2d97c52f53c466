"""What the core adds to any analysis's alternative: its scores, its cut-offs and its verdict."""

from dataclasses import replace

import numpy as np

from fairaudit.contract import Alternative, Array, Audited, Format, Metric, Table, Text
from fairaudit.contract.alternative import matching_threshold
from fairaudit.contract.analysis import is_decision
from fairaudit.contract.windows import Family
from fairaudit.contract.wording import ABSENT, percent
from fairaudit.evidence.analyses import Analyses
from fairaudit.evidence.bias import Bias
from fairaudit.evidence.cohort import Cohort
from fairaudit.evidence.published import published_bias
from fairaudit.evidence.summary import Row, in_words
from fairaudit.frozen import plain
from fairaudit.inputs.model.signature import Signature
from fairaudit.inputs.people import People
from fairaudit.inputs.settings import Settings, Verdict
from fairaudit.reports.wording import bias_label
from fairaudit.results.record import StoredAlternative
from fairaudit.workflows.alternative import ALTERNATIVE, selected_side

MOST_NAMED = 3  # windows in the headline


def _cut_offs(audited: Audited) -> tuple[float, ...]:
    """Return today's cut-offs. A score that is a decision has one, at its higher value."""
    score, cuts = audited.case.score, audited.stages[0].thresholds
    return (score.max(),) if not cuts and is_decision(score) else tuple(cuts)


def _thresholds(audited: Audited, alternative: Alternative, scores: Array) -> tuple[float, ...]:
    case = audited.case
    shares = (np.average(case.score >= cut, weights=case.weight) for cut in _cut_offs(audited))
    cuts = [matching_threshold(scores, case.weight, share) for share in shares]
    if cuts and alternative.threshold is not None:
        cuts[-1] = alternative.threshold
    return tuple(cuts)


def _rule(audited: Audited, scores: Array, thresholds: tuple[float, ...], low: bool) -> Text:
    """Say how the alternative's scores become decisions, and how many people each selects."""

    def share(values: Array, cut: float) -> str:
        return percent(np.average((values >= cut) != low, weights=audited.case.weight), 1)

    sentences = (
        f"The alternative selects those who score {selected_side(low)} {cut!r}: "
        f"{share(scores, cut)} of the people, against {share(audited.case.score, today)} today."
        for cut, today in zip(thresholds, _cut_offs(audited), strict=True)
    )
    return Text(" ".join(sentences))


def _failing_contrasts(bias: Bias, tolerance: float) -> list[tuple[str, str, str]]:
    """Return the lower end, the higher end and the least bias of each contrast that fails."""
    population, failing = bias.population, []
    for title, ends in bias.contrasts.items():
        if ends.least_bias > tolerance and bias.verdict(tolerance, title) == "fail":
            is_rising = (ends.low_bias or 0) < (ends.high_bias or 0)
            places = (ends.low, ends.high) if is_rising else (ends.high, ends.low)
            under, over = (in_words(where, population.open_ends) for where in places)
            failing.append((under, over, population.case.scale.amount(ends.least_bias)))
    return failing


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
    if not clauses:
        clauses = [
            f"{under} too low relative to {over}, so that one of them is off by at least {least}"
            for under, over, least in _failing_contrasts(bias, audited.tolerance)[:MOST_NAMED]
        ]
    return f"{sentence} It puts {'; and '.join(clauses)}." if clauses else sentence


def _bias_table(bias: Bias, extremes: list[Metric], tolerance: float) -> Table:
    scale = bias.population.case.scale
    written = Format(percent=scale.in_percent, signed=True)
    unit_sign = "" if scale.relative else "%"  # The column's title has the unit.
    rows = [
        [row.who, written(row).replace(unit_sign, ""), row.status or ABSENT] for row in extremes
    ]
    rows += [
        [f"{under}, against {over}", f"one of them is off by at least {least}", "fail"]
        for under, over, least in _failing_contrasts(bias, tolerance)
    ]
    return Table(
        ["Who", bias_label(scale, "The alternative's bias"), "Verdict"],
        rows,
        "The alternative, audited as today's score was: the lowest and the highest bias along each "
        "column, with bands that hold for all windows at once. They rest on every row, also those "
        "that chose the alternative, so confirm a pass on new people.",
        [index for index, row in enumerate(rows) if row[-1] == "fail"],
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
    thresholds, today_score = _thresholds(audited, alternative, scores), audited.case.score
    low = audited.case.scale.favourable == "low"
    if is_decision(today_score):  # What takes the place of a decision is a decision.
        decisions = np.where(scores >= thresholds[-1], today_score.max(), today_score.min())
        in_input_order[cohort.order] = decisions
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
    rule = [_rule(audited, scores, thresholds, low)] if thresholds else []
    table = [_bias_table(bias, extremes, tolerance)] if bias and extremes else []
    blocks = (*rule, *table, *section.blocks)
    analyses.sections[name] = section.model_copy(update={"blocks": blocks})
    return StoredAlternative(
        alternative=alternative,
        thresholds=thresholds,
        selects_low=low,
        verdict=verdict,
        signature=Signature.of(model, settings.seed),
    )
