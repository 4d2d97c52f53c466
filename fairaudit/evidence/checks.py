"""Checks on the evidence itself. Each doubt becomes a coded finding."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import gammaln

from fairaudit.contract import Array, Case, Finding, WeightedSample
from fairaudit.contract.wording import number
from fairaudit.errors import listed
from fairaudit.evidence.bias import Bias
from fairaudit.evidence.distributions import COMPARED_ROWS, difference, thinned
from fairaudit.evidence.estimates import FEWEST_LABELS
from fairaudit.evidence.population import Population
from fairaudit.evidence.summary import in_words
from fairaudit.inputs.breakdown import is_distribution
from fairaudit.inputs.scales import unlike_ranges

FALSE_ALARM = 0.01  # of each test below
FEW_LABELS = 10 * FEWEST_LABELS  # with fewer, a tenth of the rows cannot expect a band
CORRELATED = 0.3
IN_STEP = 0.9995  # a rank correlation that only a formula reaches, rounding apart
BY_CHANCE = 1e-6  # that labels fall in a column's order
SINGLE = 1e-7  # the relative precision of a copy that was saved as float32
OFTEN_COPIED = 0.25  # of the labels
STANDS_OUT = 20  # times the labels with the next most common gap, which rounding never gives
COPIED_DIGITS = range(7)  # a copy may have been rounded to any of these


def _independent_labels(labelled: Case) -> float:
    mass = np.bincount(labelled.units, labelled.label_weight)
    return float(mass.sum() ** 2 / (mass**2).sum())


def _of_labelled(values: Array, labelled: Case) -> WeightedSample:
    sample = WeightedSample.of(values, labelled.label_weight)
    return replace(sample, size=_independent_labels(labelled))


def copies_scores(labelled: Case) -> bool:
    """Whether every label is its row's score. Rounded copies count if they are many values."""
    digits = COPIED_DIGITS if len(np.unique(labelled.fair)) > 2 * FEWEST_LABELS else ()
    copies = (labelled.score, *(labelled.score.round(digit) for digit in digits))
    return len(labelled) > 0 and any(np.allclose(copy, labelled.fair, SINGLE, 0) for copy in copies)


def _partly_copied(labelled: Case) -> int:
    """How many labels are their row's score, if that is far more than share any other gap."""
    same = np.isclose(labelled.score, labelled.fair, SINGLE, 0)
    if same.mean() < OFTEN_COPIED or len(np.unique(labelled.fair[same])) < FEW_LABELS:
        return 0
    gaps = np.round((labelled.score - labelled.fair)[~same] / np.ptp(labelled.fair), 6)
    return (
        int(same.sum())
        if same.sum() > STANDS_OUT * np.unique_counts(gaps).counts.max(initial=0)
        else 0
    )


def label_source(labelled: Case) -> str | None:
    """An attribute or feature of which the label is a monotone function, if there is one."""
    if len(labelled) < 2 * FEWEST_LABELS or not np.ptp(labelled.fair):
        return None
    labelled = labelled.take(slice(None, None, len(labelled) // 20_000 + 1))
    label, counts = pd.Series(labelled.fair), np.unique(labelled.fair, return_counts=True)[1]
    improbable = gammaln(counts + 1).sum() - gammaln(len(label) + 1) < np.log(BY_CHANCE)
    names = [*labelled.attribute_names, *labelled.feature_names]
    for name, column in zip(names, [*labelled.attributes.T, *labelled.features.T], strict=True):
        order = np.argsort(column)
        steps, tied = np.diff(labelled.fair[order]), np.diff(column[order]) == 0
        monotone = not steps[tied].any() and ((steps >= 0).all() or (steps <= 0).all())
        in_step = np.ptp(column) and abs(label.rank().corr(pd.Series(column).rank())) > IN_STEP
        if improbable and (monotone or in_step):
            return name
    return None


def _unlike_the_rest(everyone: Case, labelled: Case, score: str) -> Iterator[Finding]:
    def columns(case: Case) -> list[Array]:
        return [case.score, *case.attributes.T, *(group.codes for group in case.groups.values())]

    if len(labelled) == len(everyone) and everyone.labelled.all():
        return
    names = [score, *labelled.attribute_names, *labelled.groups]
    unlike = [
        name
        for name, theirs, ours in zip(names, columns(everyone), columns(labelled), strict=True)
        if difference(thinned(theirs, everyone.weight), _of_labelled(ours, labelled)).p_value
        < FALSE_ALARM / len(names)
    ]
    if unlike:
        yield Finding(
            "labels-unrepresentative",
            f"The labelled rows differ from the rest in {listed(unlike)}. The offset, the bands "
            "and the intervals assume a random draw, so they may mislead. Draw the labels at "
            "random, or give each one's chance with --inclusion-probability.",
        )


def _scales(everyone: Case, labelled: Case) -> Iterator[Finding]:
    reference, comparable = everyone.reference, is_distribution(everyone)
    if reference and comparable and (ranges := unlike_ranges(reference, thinned(everyone.score))):
        message = f"The reference seems to be on another scale: its values {ranges}."
        yield Finding("reference-scale", f"{message} Check the units before using the correction.")
    if reference and not comparable:
        message = (
            "The reference holds outcomes or bare means, not the spread of fair scores, so "
            "only its means were used."
        )
        yield Finding("reference-mean-only", message, "note")
    if len(labelled) < FEWEST_LABELS or everyone.scale.is_outcome(labelled.fair).any():
        return
    labels = _of_labelled(labelled.fair, labelled)
    if labelled.fair.min() != 0 and (
        ranges := unlike_ranges(labels, WeightedSample.of(labelled.score))
    ):
        message = f"The labels may be on another scale: they {ranges}."
        yield Finding("labels-scale", f"{message} If so, audit again with --calibrate.")
    shaped = comparable and not (everyone.breakdown and everyone.breakdown.people is None)
    if reference and shaped and difference(labels, reference).p_value < FALSE_ALARM:
        yield Finding(
            "labels-disagree-with-reference",
            f"The labels (mean {number(labels.mean, 4)}, standard deviation {number(labels.std)}) "
            f"do not look like a sample of the reference ({number(reference.mean, 4)}, "
            f"{number(reference.std)}). Check that both describe these people. The correction uses "
            "both.",
        )


def _thin_regions(bias: Bias) -> Iterator[Finding]:
    population = bias.population
    empty, thin = [], []
    for family, span in population.spans():
        examined = bias.examined[span]
        if bias.basis == "labels" and (examined & (bias.labels[span] == 0)).any():
            empty.append(family.title)
        if (examined & np.isnan(bias.lower[span])).any():
            thin.append(family.title)
    if empty:
        message = (
            f"Some windows of {listed(dict.fromkeys(empty))} hold no label. A correction "
            "is a guess there."
        )
        yield Finding("regions-without-labels", message)
    if thin:
        yield Finding(
            "windows-unjudged",
            f"Some windows of {listed(dict.fromkeys(thin))} have too little evidence inside or "
            "outside them. They get no band, and they block a pass.",
            "note",
        )


def _of_reference(bias: Bias) -> Iterator[Finding]:
    population, scale = bias.population, bias.population.case.scale
    if (window := bias.disagreement) is not None:
        yield Finding(
            "labels-disagree-with-reference",
            "The labels and the reference disagree on the bias, most clearly at "
            f"{in_words(window.where)}, by {scale.amount(abs(window.bias or 0))}. The reference "
            "may describe other people, so the verdict rests on the labels alone.",
        )
    breakdown = population.case.breakdown
    strata = [one for part in breakdown.partitions for one in part] if breakdown else []
    assumed = None
    if any(one.size is None for one in strata):
        assumed = "no n, so its means were taken as exact"
    elif any(one.std is None for one in strata) and not scale.known_variance:
        assumed = "no sd, so the fair scores were taken to spread as the scores do"
    if assumed and bias.basis != "labels":
        message = f"The reference has {assumed}. If that is not so, the bands may be too narrow."
        yield Finding("reference-error-assumed", message)
    uncovered = [t for t, at in population.titled().items() if not bias.examined[at].any()]
    if bias.basis == "reference" and uncovered:
        message = (
            f"The reference is not broken down by {listed(uncovered)}, so that was not examined."
        )
        yield Finding(
            "reference-partial",
            message + " That blocks a pass." * bias.doubt,
            "warning" if bias.doubt else "note",
        )


def _correlated(everyone: Case) -> Iterator[Finding]:
    case = everyone.take(slice(None, None, max(len(everyone) // COMPARED_ROWS, 1)))
    tenths = {name: case.slices(name, 10).codes for name in case.attribute_names}
    for (first, a), (second, b) in combinations(tenths.items(), 2):
        correlation = np.corrcoef(a, b)[0, 1] if a.any() and b.any() else 0
        if abs(correlation) > CORRELATED:
            yield Finding(
                "attributes-correlated",
                f"{first!r} and {second!r} are correlated ({correlation:+.2f} between their "
                "tenths), so a bias along one also shows along the other.",
                "note",
            )


def _of_labels(population: Population, labelled: Case, score: str) -> Iterator[Finding]:
    if (independent := _independent_labels(labelled)) < FEW_LABELS - 1e-6:
        yield Finding(
            "too-few-labels",
            f"The labels count as {independent:.0f} independent ones. With fewer than "
            f"{FEW_LABELS}, they can show only a gross bias, and can seldom rule one out.",
        )
    if copies_scores(labelled):
        yield Finding(
            "labels-copy-scores",
            "Every label equals its row's score. Labels that were copied from the score prove "
            "nothing, so there is no pass. Have them made without sight of the score.",
        )
    elif copied := _partly_copied(labelled):
        yield Finding(
            "labels-partly-copied",
            f"{copied:,} of the {len(labelled):,} labels equal their row's score exactly. If the "
            "score was filled in where there was no label, the bias looks smaller than it is.",
        )
    if source := label_source(labelled):
        yield Finding(
            "label-from-input",
            f"The label only rises or falls with {source!r}. A correction that reads that column "
            "learns the label itself, and a bias along it may be no more than the score's noise.",
        )
    yield from _unlike_the_rest(population.case, labelled, score)


def evidence_findings(
    population: Population, labelled: Case, bias: Bias | None, score: str
) -> Iterator[Finding]:
    yield from _scales(population.case, labelled)
    if len(labelled):
        yield from _of_labels(population, labelled, score)
    elif bias is None:
        message = (
            "Without labels the bias cannot be assessed. The command fairaudit plan chooses "
            "whom to label."
        )
        yield Finding("no-labels", message)
    if bias is not None:
        yield from _thin_regions(bias)
        yield from _of_reference(bias)
        if bias.excludes_zero[-1]:
            scale, (value, lower, upper) = (
                labelled.scale,
                (bias.value[-1], bias.lower[-1], bias.upper[-1]),
            )
            yield Finding(
                "offset",
                f"On average the score is {scale.amount(abs(value))} "
                f"{'above' if value > 0 else 'below'} the fair score (band "
                f"{scale.figure(lower, True)} to {scale.figure(upper, True)}). That is a mean over "
                "everyone, and no part of the verdict.",
            )
    yield from _correlated(population.case)
