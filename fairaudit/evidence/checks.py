"""Checks on the evidence itself. Each doubt becomes a coded finding."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np

from fairaudit.contract import Array, Case, Finding, WeightedSample
from fairaudit.errors import listed
from fairaudit.evidence.bands import FEWEST_LABELS
from fairaudit.evidence.bias import Bias
from fairaudit.evidence.distributions import difference
from fairaudit.evidence.population import Population

FALSE_ALARM = 0.01  # of each test below
FEW_LABELS = 10 * FEWEST_LABELS  # with fewer, a tenth of the rows cannot expect a band
SCALE_RATIO = 8
CORRELATED = 0.3
COMPARED_ROWS = 100_000


def _independent_labels(labelled: Case) -> float:
    mass = np.bincount(labelled.units, labelled.label_weight)
    return float(mass.sum() ** 2 / (mass**2).sum())


def _of_labelled(values: Array, labelled: Case) -> WeightedSample:
    sample = WeightedSample.of(values, labelled.label_weight)
    return replace(sample, size=_independent_labels(labelled))


def _thinned(ordered: Array) -> WeightedSample:
    return WeightedSample.of(ordered[:: max(len(ordered) // COMPARED_ROWS, 1)])


def _unlike_the_rest(population: Population, labelled: Case, score: str) -> Iterator[Finding]:
    columns = {score: (population.case.score, labelled.score)}
    for name, values in zip(labelled.attribute_names, labelled.attributes.T, strict=True):
        columns[name] = population.ordered[name], values
    for name, group in labelled.groups.items():
        columns[name] = population.case.groups[name].codes, group.codes
    unlike = [
        name
        for name, (everyone, ours) in columns.items()
        if difference(_thinned(everyone), _of_labelled(ours, labelled))["p_value"]
        < FALSE_ALARM / len(columns)
    ]
    if unlike:
        yield Finding(
            "labels-unrepresentative",
            f"The labelled rows differ from the rest in {listed(unlike)}. The offset, the bands "
            "and the intervals assume a random draw, so they may mislead. Draw the labels at "
            "random, or give each one's chance with --inclusion-probability.",
        )


def _other_scale(sample: WeightedSample, score: WeightedSample) -> str | None:
    """How the two ranges differ, if they are too unlike to be in one unit."""
    (low, high), (start, end) = sample.quantile([0.05, 0.95]), score.quantile([0.05, 0.95])
    narrow, wide = sorted([high - low, end - start])
    apart = max(low - end, start - high) > wide
    if apart or 0 < narrow * SCALE_RATIO < wide:
        return f"mostly run from {low:.4g} to {high:.4g}, the scores from {start:.4g} to {end:.4g}"
    return None


def _scales(population: Population, labelled: Case) -> Iterator[Finding]:
    score, reference = _thinned(population.case.score), population.case.reference
    if reference is not None and (ranges := _other_scale(reference, score)):
        message = f"The reference seems to be on another scale: its values {ranges}."
        yield Finding("reference-scale", f"{message} Check the units before using the correction.")
    if len(labelled) < FEWEST_LABELS:
        return
    labels = _of_labelled(labelled.fair, labelled)
    if ranges := _other_scale(labels, WeightedSample.of(labelled.score)):
        message = f"The labels seem to be on another scale: they {ranges}."
        yield Finding("labels-scale", f"{message} Check the units before trusting any verdict.")
    if reference is not None and difference(labels, reference)["p_value"] < FALSE_ALARM:
        yield Finding(
            "labels-disagree-with-reference",
            f"The labels (mean {labels.mean:.4g}, standard deviation {labels.std:.3g}) do not look "
            f"like a sample of the reference ({reference.mean:.4g}, {reference.std:.3g}). "
            "Verdicts rest on the labels alone; the correction uses both.",
        )


def _stretches(extents: Array) -> str:
    """Overlapping ranges merged, in words."""
    merged: list[list[float]] = []
    for low, high in sorted(extents.tolist()):
        if merged and low <= merged[-1][1]:
            merged[-1][1] = max(high, merged[-1][1])
        else:
            merged.append([low, high])
    return ", ".join(f"{low:.6g} to {high:.6g}" for low, high in merged)


def _thin_regions(bias: Bias) -> Iterator[Finding]:
    population = bias.population
    empty, thin = [], []
    for family, span in population.spans():
        peopled = population.rows[span] > 0
        bare = peopled & (bias.estimates.labels[span] == 0)
        if bare.any() and family.kind == "attribute":
            empty.append(f"{family.title} {_stretches(population.extents(family)[bare, 0])}")
        elif bare.any() and family.kind == "group":
            empty.append(f"{family.title} {listed(np.array(family.names)[bare])}")
        elif bare.any():
            empty.append(f"parts of {family.title}")
        if (peopled & np.isnan(bias.lower[span])).any():
            thin.append(family.title)
    if empty:
        message = f"No label falls in: {'; '.join(empty)}. The correction is a guess there."
        yield Finding("regions-without-labels", message)
    if thin:
        yield Finding(
            "windows-unjudged",
            f"Some windows of {listed(thin)} have fewer than {FEWEST_LABELS} independent labels "
            "inside or outside them. They get no band, and they block a pass.",
            "note",
        )


def _correlated(population: Population) -> Iterator[Finding]:
    case = population.case.take(slice(None, None, max(len(population.case) // COMPARED_ROWS, 1)))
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


def evidence_findings(
    population: Population, labelled: Case, bias: Bias | None, score: str
) -> Iterator[Finding]:
    yield from _scales(population, labelled)
    if bias is None:
        yield Finding(
            "no-labels",
            "Without labels the bias cannot be assessed. `fairaudit plan` chooses whom to label.",
        )
    else:
        if (independent := _independent_labels(labelled)) < FEW_LABELS - 1e-6:
            yield Finding(
                "too-few-labels",
                f"The labels count as {independent:.0f} independent ones. With fewer than "
                f"{FEW_LABELS}, only a gross bias can show, and no score can pass.",
            )
        yield from _unlike_the_rest(population, labelled, score)
        yield from _thin_regions(bias)
        if bias.excludes_zero[-1]:
            value, lower, upper = bias.value[-1], bias.lower[-1], bias.upper[-1]
            yield Finding(
                "offset",
                f"On average the score is {abs(value):.3g} {'above' if value > 0 else 'below'} "
                f"the fair score (band {lower:+.3g} to {upper:+.3g}). That holds for the whole "
                "population, so it is no part of the verdict.",
            )
    yield from _correlated(population)
