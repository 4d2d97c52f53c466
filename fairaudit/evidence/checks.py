"""Checks on the evidence itself. Each doubt becomes a coded finding."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from fairaudit.contract import Case, Finding
from fairaudit.contract.wording import number
from fairaudit.errors import listed
from fairaudit.evidence.bias import Bias
from fairaudit.evidence.cohort import Cohort
from fairaudit.evidence.coverage import independent_labels, labelled_sample
from fairaudit.evidence.distributions import COMPARED_ROWS, difference
from fairaudit.evidence.label_source import label_source
from fairaudit.evidence.summary import in_words
from fairaudit.inputs.breakdown import is_distribution
from fairaudit.stats import FEWEST_UNITS

FALSE_ALARM = 0.01  # of the test that the labels are a sample of the reference
FEW_LABELS = 10 * FEWEST_UNITS  # with fewer, a tenth of the rows cannot expect a band
CORRELATED = 0.3  # at which a bias along one attribute shows a third as large along the other


def _against_reference(everyone: Case, labelled: Case) -> Iterator[Finding]:
    """Yield a finding if only the means of the reference count, or the labels are unlike it."""
    reference, comparable = everyone.reference, is_distribution(everyone)
    if reference and not comparable:
        message = (
            "The reference holds outcomes or bare means, not the spread of fair scores, so "
            "only its means were used."
        )
        yield Finding("reference-mean-only", message, "note")
    if len(labelled) < FEWEST_UNITS or everyone.scale.is_outcome(labelled.fair).any():
        return
    labels = labelled_sample(labelled.fair, labelled)
    shape_known = comparable and not (everyone.breakdown and everyone.breakdown.people is None)
    if reference and shape_known and difference(labels, reference).p_value < FALSE_ALARM:
        yield Finding(
            "labels-disagree-with-reference",
            f"The labels (mean {number(labels.mean, 3)}, standard deviation "
            f"{number(labels.std, 2)}) do not look like a sample of the reference "
            f"({number(reference.mean, 3)}, {number(reference.std, 2)}). Check that both describe "
            "these people.",
        )


def _windows_without_labels(bias: Bias) -> Iterator[Finding]:
    population = bias.population
    empty = bias.is_covered & (bias.labels[:-1] == 0) & (bias.basis == "labels")
    if titles := [family.title for family, span in population.spans() if empty[span].any()]:
        message = f"Some windows of {listed(dict.fromkeys(titles))} hold no label."
        yield Finding("regions-without-labels", message)


def _reference_disagreement(bias: Bias) -> Iterator[Finding]:
    population, scale = bias.population, bias.population.case.scale
    if (window := bias.disagreement) is not None:
        yield Finding(
            "labels-disagree-with-reference",
            "The labels and the reference disagree on the bias, most clearly at "
            f"{in_words(window.where, population.open_ends)}, by "
            f"{scale.amount(abs(window.bias or 0))}. The reference may describe other people, so "
            "the verdict rests on the labels alone.",
        )


def _correlated_attributes(everyone: Case) -> Iterator[Finding]:
    case = everyone.take(slice(None, None, max(len(everyone) // COMPARED_ROWS, 1)))
    tenths = {name: case.slices(name, 10).codes for name in case.attribute_names}
    for (first, a), (second, b) in combinations(tenths.items(), 2):
        known = (a >= 0) & (b >= 0)
        a, b = a[known], b[known]
        correlation = np.corrcoef(a, b)[0, 1] if len(a) and np.ptp(a) and np.ptp(b) else 0
        if abs(correlation) > CORRELATED:
            yield Finding(
                "attributes-correlated",
                f"{first!r} and {second!r} are correlated ({correlation:+.2f} between their "
                "tenths), so a bias along one also shows along the other.",
                "note",
            )


def _label_findings(cohort: Cohort) -> Iterator[Finding]:
    labelled = cohort.labelled
    if (independent := independent_labels(labelled)) < FEW_LABELS - 1e-6:
        yield Finding(
            "too-few-labels",
            f"The labels count as {independent:.0f} independent ones. With fewer than "
            f"{FEW_LABELS}, they can show only a gross bias, and can seldom rule one out.",
        )
    if source := label_source(labelled):
        yield Finding(
            "label-from-input",
            f"The label only rises or falls with {source!r}. A bias along that column may be no "
            "more than the score's noise.",
        )


def evidence_findings(cohort: Cohort, bias: Bias | None) -> Iterator[Finding]:
    """Yield the findings on the labels, the reference, the offset and correlated attributes."""
    population, labelled = cohort.population, cohort.labelled
    yield from _against_reference(population.case, labelled)
    if len(labelled):
        yield from _label_findings(cohort)
    if bias is not None:
        yield from _windows_without_labels(bias)
        yield from _reference_disagreement(bias)
        if bias.excludes_zero[-1]:
            scale = labelled.scale
            value, lower, upper = bias.value[-1], bias.lower[-1], bias.upper[-1]
            yield Finding(
                "offset",
                f"On average the score is {scale.amount(abs(value))} "
                f"{'above' if value > 0 else 'below'} the fair score (band "
                f"{scale.figure(lower, True)} to {scale.figure(upper, True)}). That is a mean over "
                "everyone, and no part of the verdict.",
            )
    yield from _correlated_attributes(cohort.sample)
