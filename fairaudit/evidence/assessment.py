"""Gathers all the evidence on one case: its summary, and the arrays behind the figures."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import xarray as xr

from fairaudit.contract import Array, Categorical, Finding
from fairaudit.contract.census import SPACED
from fairaudit.contract.ordered import Ordered
from fairaudit.contract.pieces import RowFunction
from fairaudit.contract.privacy import FEWEST_PEOPLE
from fairaudit.contract.windows import LEVEL, Where
from fairaudit.correction.description import StoredScale
from fairaudit.evidence import advice, blindness, heldout, theorem
from fairaudit.evidence.affected import affected
from fairaudit.evidence.analyses import Analyses
from fairaudit.evidence.bias import Bias
from fairaudit.evidence.checks import evidence_findings
from fairaudit.evidence.cohort import Cohort, or_own
from fairaudit.evidence.coverage import independent_labels
from fairaudit.evidence.curves import bias_datasets
from fairaudit.evidence.distributions import histograms
from fairaudit.evidence.doubts import ROWS_SAMPLED
from fairaudit.evidence.from_labels import label_limits
from fairaudit.evidence.published import published_bias, published_record
from fairaudit.evidence.rounds import Aim, rates
from fairaudit.evidence.sample_size import Needed, labels_needed
from fairaudit.evidence.summary import (
    Along,
    ColumnVerdict,
    CorrectionSummary,
    Largest,
    MethodError,
    Rounds,
    RuledOut,
    Scope,
    Summary,
    Tolerance,
    counting,
    in_words,
    worst,
)
from fairaudit.fitting.calibration import FEWEST_TO_CALIBRATE
from fairaudit.fitting.result import CORRECTED, UNCORRECTED, FitResult, LossTerms, TrainingRun
from fairaudit.inputs.breakdown import is_distribution
from fairaudit.inputs.people import People
from fairaudit.inputs.settings import Settings
from fairaudit.stats import ALPHA
from fairaudit.version import FORMAT_VERSION, METHOD_VERSION


@dataclass(frozen=True)
class Evidence:
    """An audit's summary, and its datasets by their path in result.nc."""

    summary: Summary
    nodes: dict[str, xr.Dataset]


def _families(
    cohort: Cohort, before: Bias | None, after: Bias | None, tolerance: float
) -> dict[str, dict[str, Along]]:
    """Return the verdict along each column or pair, by the summary's key and then by title."""
    along: dict[str, dict[str, Along]] = {"attributes": {}, "pairs": {}, "groups": {}, "levels": {}}
    for title, columns in {f.title: f.columns for f in cohort.population.families}.items():
        uncorrected = before.judged(title, tolerance) if before else ColumnVerdict()
        corrected = after.judged(title, tolerance) if after else None
        if LEVEL in columns:
            key = "levels"
        elif len(columns) > 1:
            key = "pairs"
        else:
            key = "attributes" if title in cohort.case.attribute_names else "groups"
        fields = dict(uncorrected) | {"columns": columns, "after": corrected}
        along[key][title] = Along.model_validate(fields)
    return along


def _largest(bias: Bias) -> Largest:
    """Return the confidence limits of the largest bias, and where each of them is reached."""
    limits, population = bias.largest(), bias.population

    def words(where: Where) -> str:
        return in_words(where, population.open_ends)

    sources = {
        contrast.least_bias: f"{words(contrast.low)}, against {words(contrast.high)}"
        for contrast in bias.contrasts.values()
    }
    if bias.aimed:
        sources[bias.aimed.least_bias] = bias.aimed.words
    if (bias.least_size > 0).any():
        sources[np.nanmax(bias.least_size)] = words(
            population.where([int(np.nanargmax(bias.least_size))])
        )
    widest = words(population.where([bias.widest]))
    return Largest(
        **dict(limits),
        lower_at=sources.get(limits.lower or np.nan),
        upper_at=None if bias.barring("pass") else sources.get(limits.upper or np.nan, widest),
        upper_is_estimate=not bias.is_covered[bias.widest]
        and limits.upper == bias.upper_bounds.max(),
    )


def _scope(cohort: Cohort, bias: Bias, tolerance: float, settings: Settings) -> Scope:
    """Return what the verdict covers, and what it leaves out."""
    labelled, small = cohort.labelled, bias.examined & ~bias.is_covered
    within = np.maximum(-bias.lower, bias.upper)[:-1] <= tolerance
    shares = sorted({0.5, 0.25, 0.1, settings.smallest_share}, reverse=True)
    unseen, doubts = None, bias.judgement(tolerance).doubts
    if len(labelled) and not label_limits(labelled):
        # The share that a random draw of this many labels misses with the chance α.
        unlabelled = max(1 - len(labelled) / len(cohort.population), 0)
        unseen = unlabelled * (1 - ALPHA ** (1 / independent_labels(labelled)))
    return Scope(
        too_small=int(np.sum(small & ~within)),
        pooled=sum(
            int(np.sum((group.counts > 0) & (group.counts < FEWEST_PEOPLE)))
            for group in map(
                Categorical.with_unknown, cohort.population.case.census.groups.values()
            )
        ),
        unseen=unseen or None,
        covered=cohort.coverage.share,
        uncovered=cohort.coverage.uncovered,
        doubts=tuple(dict.fromkeys(doubt.code for doubt in doubts if "pass" in doubt.bars)),
        reasons=tuple(doubts),
        within=settings.strata,
        smallest_share=settings.smallest_share,
        any_bias=bool((bias.least_size > 0).any() or bias.contrasts or bias.aimed),
        ruled_out=()
        if bias.barring("pass")
        else tuple(RuledOut(share=share, most=bias.ruled_out(share)) for share in shares),
    )


def _points_per_unit(cohort: Cohort) -> float | None:
    """Return the raw score's points per unit of the labels, over the middle 80% of the rows."""
    if not cohort.direction:
        return None
    points, units = (
        np.ptp(case.census.scores.quantiles([0.1, 0.9])) for case in (cohort.raw, cohort.case)
    )
    return float(f"{points / units:.2g}") if units else None


def _spaced(cohort: Cohort, values: Array) -> tuple[Array, Array]:
    """Return a method's estimates for the sample, as `Census.spaced_scores` has the scores."""
    sample = cohort.sample
    tame = cohort.population.case.census.tame(sample)
    weight = sample.weight[tame] if sample.weighted else None
    return Ordered.of(cohort.sampled(values)[tame], weight=weight).spaced(SPACED)


def _methods(cohort: Cohort, outcome: FitResult | None) -> dict[str, MethodError]:
    """Return each method's held-out error, and its Wasserstein distance to the reference."""
    labelled, everyone = cohort.labelled, cohort.population.case
    predictions = {UNCORRECTED: labelled.score} if len(labelled) and not cohort.uncalibrated else {}
    predictions |= outcome.heldout if outcome else {}
    reference = everyone.reference if is_distribution(everyone) else None
    methods = {}
    estimates = outcome.estimates if outcome else {UNCORRECTED: cohort.case.score}
    for name, values in estimates.items():
        error = MethodError()
        if name in predictions:
            error = heldout.error_of(
                predictions[name], labelled.with_score(predictions[UNCORRECTED])
            )
        if reference:
            scores = everyone.census.spaced_scores(tame=True)
            if name != UNCORRECTED:
                scores = _spaced(cohort, values)
            weight = scores[1] if np.ptp(scores[1]) else None
            error = error.model_copy(update={"w1": reference.w1(scores[0], weight)})
        methods[name] = error
    return methods


def _training_nodes(run: TrainingRun) -> dict[str, xr.Dataset]:
    return {
        f"training/{name}": xr.Dataset(
            {
                term: ("step", [getattr(losses, term) for losses in curve.values()])
                for term in LossTerms._fields
            },
            coords={"step": list(curve)},
        )
        for name, curve in run.curves.items()
    }


def _nodes(
    cohort: Cohort,
    outcome: FitResult | None,
    before: Bias | None,
    after: Bias | None,
    tolerance: float,
) -> dict[str, xr.Dataset]:
    """Return the datasets behind the figures, by their path in result.nc."""
    population, everyone = cohort.population, cohort.population.case
    scores: dict[str, RowFunction] = {UNCORRECTED: lambda rows: rows.score}
    if outcome is not None:
        of_rest = cohort.corrected_rest(outcome.correction)
        scores[CORRECTED] = cohort.of_everyone(
            outcome.estimates[CORRECTED], lambda rows: or_own(of_rest(rows), rows)
        )
    reference = everyone.reference if is_distribution(everyone) else None
    return {
        **bias_datasets(population, before, after, scores.get(CORRECTED), tolerance),
        "distributions": histograms(population, scores, reference),
        **(_training_nodes(outcome.training) if outcome and outcome.training else {}),
    }


def _findings(cohort: Cohort, before: Bias | None, tolerance: Tolerance) -> Iterator[Finding]:
    labelled = cohort.labelled
    doubts = before.judgement(tolerance.value).doubts if before else cohort.doubts()
    yield from (doubt.finding for doubt in doubts)
    if cohort.uncalibrated and len(labelled):
        yield Finding(
            "labels-scale",
            f"The labels are too few to calibrate the score: that takes {FEWEST_TO_CALIBRATE} "
            "that are not all alike. So no gap was taken, and no correction fitted.",
        )
        return
    yield from evidence_findings(cohort, before)
    if cohort.direction and labelled.design.labelling.kind == "fair-score":
        yield Finding(
            "calibrated-fair-scores",
            "A calibrated score is judged among people with an equal score, as against outcomes. "
            "Noise alone can then count against a group whose fair scores differ. To compare at an "
            "equal fair score, put the score in the labels' unit, and leave out --calibrate.",
        )
    if before is not None and not tolerance.declared:
        rule = labelled.scale.default_rule.replace(
            "score's", "labels'" if cohort.direction else "score's"
        )
        yield Finding("tolerance-default", f"No tolerance was declared, so it is {rule}.", "note")


def _fitted_on_sample(cohort: Cohort, rows: int) -> Finding:
    """Return the note that a correction was fitted on the sample of a table with so many rows."""
    message = (
        f"The correction was fitted on the labels and a random sample of {len(cohort.sample):,} of "
        f"the {rows:,} rows."
    )
    if cohort.case.reference:
        message += " Each method's distance to the reference is that of the sample."
    return Finding(ROWS_SAMPLED, message, "note")


def assess(
    people: People,
    cohort: Cohort,
    before: Bias | None,
    outcome: FitResult | None,
    analyses: Analyses,
    settings: Settings,
    tolerance: Tolerance,
    awaiting: bool,
    recurring: bool,
) -> Evidence:
    """Gather the verdict, the advice on the correction and all findings into one summary.

    `before` is the unrounded bias of the uncorrected score. An audit is `recurring` if it is one
    period of a review, and `awaiting` if that period's labels have yet to come.
    """
    case, labelled, seed, limit = cohort.case, cohort.labelled, settings.seed, tolerance.value
    methods, after = _methods(cohort, outcome), None
    bounds = theorem.bounds(outcome.training if outcome else None)
    exact, before = before, before and published_bias(before, limit, recurring)
    findings = [*people.findings, *_findings(cohort, before, tolerance)]
    if people.totals and outcome is not None:
        findings.append(_fitted_on_sample(cohort, people.totals["read"]))
    correction = CorrectionSummary()
    if outcome is not None:
        of_rest = cohort.corrected_rest(outcome.correction)
        after = cohort.bias_left(outcome.unseen(case), seed, of_rest) if outcome.heldout else None
        if before and after:  # whose labels are as doubtful
            shared = [d for d in before.barring("recommendation") if d not in after.doubts]
            after = replace(after, doubts=(*after.doubts, *shared))
        after = after and published_bias(after, limit, recurring)
        correction = advice.correction_summary(
            outcome, labelled, before, after, methods[CORRECTED], limit, analyses.objections
        )
        findings += [*outcome.findings, *advice.correction_findings(correction, bounds, labelled)]
        if outcome.blind is not None:
            blind = blindness.blind_summary(cohort, outcome, outcome.blind)
            correction = correction.model_copy(update={"blind": blind})
            findings += blindness.proxy_findings(blind)
    rows = people.totals or {"read": len(people.case), "used": len(case)}
    verdict = before.verdict(limit) if before else "not-assessed"
    sample_size = (
        labels_needed(exact, limit, rows["used"], seed, rates(case).to_pass)
        if exact and verdict == "inconclusive"
        else Needed()
    )
    sampled = {"sampled": len(cohort.sample)} if people.totals else {}
    if case.design.labelling.sampled_from:
        sampled["had_label"] = round(case.census.total(lambda piece: piece.had_label))
    families, labelling = _families(cohort, before, after, limit), case.design.labelling
    aims = tuple(Aim.model_validate_json(text).words for text in labelling.aims)
    rounds = Rounds(done=len(aims), most=labelling.most_rounds, aims=aims)
    summary = Summary(
        format_version=FORMAT_VERSION,
        method_version=METHOD_VERSION,
        status=worst(counting(verdict, awaiting, analyses.summaries).values()),
        verdict=verdict,
        awaiting=awaiting,
        basis=before and before.basis,
        unassessed=cohort.unassessed,
        largest_bias=_largest(before) if before else Largest(),
        scope=before and _scope(cohort, before, limit, settings),
        rounds=rounds if rounds.done else None,
        aimed=before and before.aimed,
        looks=labelling.looks,
        open_ends=cohort.population.open_ends,
        points_per_unit=_points_per_unit(cohort),
        affected=tuple(affected(before, limit, cohort.harmful)) if before else (),
        score=settings.score,
        label=settings.fair if isinstance(settings.fair, str) else None,
        calibration={0: None, 1: "rising", -1: "falling"}[cohort.direction],
        scale=StoredScale.of(case.scale),
        tolerance=tolerance,
        confidence=1 - ALPHA,
        rows={**rows, "labelled": len(labelled), **sampled},
        reference=people.reference_description,
        attributes=families["attributes"],
        pairs=families["pairs"],
        groups=families["groups"],
        levels=families["levels"],
        offset=before and before.offset,
        labels_needed=sample_size.total,
        near_tolerance=sample_size.too_near,
        methods=methods,
        correction=correction,
        theorem=bounds,
        analyses=analyses.summaries,
        findings=tuple(
            sorted(
                dict.fromkeys(findings + analyses.findings), key=lambda f: f.severity != "warning"
            )
        ),
    )
    if not len(labelled) and summary.status == "not-assessed" and not awaiting:
        message = (
            "Without labels the bias cannot be assessed. `fairaudit plan` chooses whom to label."
        )
        summary = summary.model_copy(
            update={"findings": (Finding("no-labels", message), *summary.findings)}
        )
    summary = published_record(summary, limit, everything=recurring)
    return Evidence(summary, analyses.nodes | _nodes(cohort, outcome, before, after, limit))
