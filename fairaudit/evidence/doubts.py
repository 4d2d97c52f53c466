"""The core's doubts about an audit's labels and its design, which reach every test."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from fairaudit.contract import Array, Case, Categorical, Doubt
from fairaudit.contract.doubt import Barred
from fairaudit.contract.families import Families
from fairaudit.contract.pieces import RowFunction
from fairaudit.contract.privacy import FEWEST_PEOPLE, blurred_quantile
from fairaudit.contract.roles import is_answer
from fairaudit.contract.wording import joined, number, percent, several
from fairaudit.evidence.coverage import LEAST_SHARE, Coverage
from fairaudit.stats.fixed_effects import linked
from fairaudit.stats.overlap import attenuation, cleanest_divide, compared_shares
from fairaudit.stats.totals import Totals

OF_LABELS: tuple[Barred, ...] = ("pass", "recommendation")
OF_STRATA = ("strata-do-not-overlap", "strata-overlap-partly")
ROWS_SAMPLED, LABELS_SAMPLED = OF_SAMPLES = "rows-sampled", "labels-sampled"
MOSTLY = 0.95  # of a category: if fewer have anybody to be compared with, the report says so
LEAST_COMPARED = 0.5  # and with fewer than these, a pass would not speak of the category
LEAST_MIXING = 0.5  # of the variance of being above a divide, that must lie within strata
DIVIDES = 400  # ranges of an attribute, between which a divide is looked for
LEAST_SHOWN = 0.9  # of a disparity, by the slope on a chance within strata
DECLARE = (
    "If some columns alone decided who got a label, name them with --chosen-by, or give each "
    "label's chance with --inclusion-probability. That does not mend outcomes that are missing "
    "because follow-up ended: see the recipe for censored outcomes."
)
POOLED = "To compare over everyone, leave out --strata."


def label_doubts(labelled: Case, coverage: Coverage, all_copied: bool) -> Iterator[Doubt]:
    """Yield the doubts about labels that are copied, incomplete in coverage, or selected.

    Weights repair a selection only if it depends on observed columns, which no data can show. So a
    selection that is detected, and that the user did not declare, bars a fail as well.
    """
    if all_copied:
        advice = "Get labels that are made without sight of the score."
        yield Doubt(
            "labels-copy-scores", "every label equals its row's score", advice, bars=OF_LABELS
        )
    labelling = labelled.design.labelling
    if labelling.sampled_from:
        used, given = len(labelled), labelling.sampled_from
        reason = f"a weighted random sample of {used:,} of the {given:,} labels was used"
        yield Doubt(LABELS_SAMPLED, reason, bars=())
    if coverage.on_sample:
        reason = "the labels were weighted to resemble a sample of the rows"
        yield Doubt(ROWS_SAMPLED, reason, bars=())
    has_chances = labelled.labels.inclusion_probability is not None and not labelling.was_even
    declared = labelling.chosen_by or has_chances
    if coverage.uncovered or labelling.unreached >= LEAST_SHARE:
        uncovered = (
            ", or with ".join(coverage.uncovered) or f"some values of {joined(labelling.chosen_by)}"
        )
        covered = percent(min(coverage.share, 1 - labelling.unreached))
        reason = f"the labels cover only {covered} of the people, and nobody with {uncovered}"
        advice = "Get labels for the people who have none."
        if declared:
            yield Doubt("labels-do-not-cover", reason, advice, bars=OF_LABELS)
        else:
            yield Doubt(
                "labels-do-not-cover", reason, f"{advice} {DECLARE}", bars=(*OF_LABELS, "fail")
            )
    if coverage.unlike:
        reason = f"the labelled people differ from the rest in {joined(coverage.unlike)}"
        reason += ", even with their weights" if declared else ""
        advice = f"Draw the labels at random. {DECLARE}"
        yield Doubt("labels-unrepresentative", reason, advice, bars=(*OF_LABELS, "fail"))


def _by_stratum(case: Case, cells: RowFunction, size: int, *values: RowFunction) -> Totals:
    """Return the people, their weight, and the weighted values, by stratum and by cell."""
    shape = case.census.strata, size

    def of_rows(rows: Case) -> Totals:
        assert rows.stratum is not None
        columns = [np.ones(len(rows)), rows.weight, *(rows.weight * of(rows) for of in values)]
        return Totals.of([rows.stratum, cells(rows)], shape, list(map(rows.counted, columns)))

    return case.census.summed(of_rows)


def _code_in(column: str, tally: Categorical, rows: Case) -> Array:
    return np.asarray(tally.codes[rows.category(column).codes + 1])


def _divide(case: Case, attribute: str) -> float | None:
    """Return the value of an attribute that the strata all but divide people at, if any."""
    axis = Families(case, labels=0).axis(attribute, DIVIDES)
    totals = _by_stratum(case, axis.cells, axis.size + 1)
    (stratum, cell), known = totals.codes, totals.codes[1] < axis.size
    first_above, mixing = cleanest_divide(cell[known], stratum[known], totals.sums[0, known])
    if mixing >= LEAST_MIXING:
        return None
    return blurred_quantile(case.census.attribute(attribute), axis.edges[int(first_above) - 1])


def _is_attenuated(case: Case, group: str, category: str) -> bool:
    """Return whether the slope on a chance within strata may miss much of a disparity."""

    def chance(rows: Case) -> Array:
        return np.nan_to_num(rows.chances[group][category])

    def is_unknown(rows: Case) -> Array:
        return np.isnan(rows.chances[group][category])

    totals = _by_stratum(case, is_unknown, 2, chance, lambda rows: chance(rows) ** 2)
    return attenuation(*totals.sums[:, totals.codes[1] == 0]) < LEAST_SHOWN


def _category_overlap(case: Case, strata: str) -> Iterator[Doubt]:
    """Yield a doubt for each group whose categories seldom or never share a stratum."""
    for column, tally in case.census.categories.items():
        group = tally.with_unknown()
        sizeable = [
            code
            for code, name in enumerate(group.names)
            if is_answer(name) and group.counts[code] >= FEWEST_PEOPLE
        ]
        if len(sizeable) < 2:
            continue
        totals = _by_stratum(case, partial(_code_in, column, group), len(group.names))
        (stratum, cell), (_, weight) = totals.codes, totals.sums
        component, shares = linked(cell, stratum), compared_shares(cell, weight, stratum)
        largest = max(sizeable, key=group.counts.__getitem__)
        if unlinked := [
            group.names[code] for code in sizeable if component[code] != component[largest]
        ]:
            reason = f"no {strata} links {column} {several(unlinked)} to {group.names[largest]}"
            yield Doubt("strata-do-not-overlap", reason, POOLED, along=column)
        elif few := [
            f"{percent(shares[code])} of {group.names[code]}"
            for code in sizeable
            if shares[code] < MOSTLY
        ]:
            reason = f"only {several(few)} share their {strata} with anybody of another {column}"
            mostly_compared = min(shares[sizeable]) >= LEAST_COMPARED
            yield Doubt(
                "strata-overlap-partly",
                reason,
                bars=() if mostly_compared else ("pass",),
                along=column,
            )


def labelled_overlap(labelled: Case) -> Iterator[Doubt]:
    """Yield the doubts where the strata do not overlap among the labelled people."""
    for doubt in _category_overlap(labelled, labelled.design.strata or "stratum"):
        if doubt.bars:
            yield replace(doubt, reason=f"among the labelled people, {doubt.reason}")


def design_doubts(case: Case) -> Iterator[Doubt]:
    """Yield the doubts where the columns or the strata leave nobody to compare."""
    for column, group in case.census.groups.items():
        if len(set(group.with_unknown().pools().values())) < 2:
            reason = f"{column} has no two categories of five people or more to compare"
            yield Doubt("one-category", reason, f"Leave {column} out of the groups.", along=column)
    for column in case.chances:
        reason = (
            f"the group {column} is known only as chances, so each interval spans one estimate "
            "that may overstate a disparity and one that understates it"
        )
        yield Doubt("known-as-chances", reason, bars=())
    if case.strata is None:
        return
    strata = case.design.strata or "stratum"
    yield from _category_overlap(case, strata)
    for column in (name for name in case.attribute_names if name not in case.cuts):
        if (divide := _divide(case, column)) is not None:
            reason = f"people below and above {column} {number(divide)} seldom share their {strata}"
            yield Doubt("strata-do-not-overlap", reason, POOLED, along=column)
    for column, chances in case.chances.items():
        if attenuated := [name for name in chances if _is_attenuated(case, column, name)]:
            reason = (
                f"{strata} itself tells who is {column} {several(attenuated)}, and the chances "
                "may be wrong within it"
            )
            yield Doubt("strata-do-not-overlap", reason, POOLED, along=column)


def sample_doubt(sample: Case, rows: int) -> Doubt:
    """Return the doubt that a sample has too few of a small category or stratum."""
    reason = f"these figures are of a random sample of {len(sample):,} of the {rows:,} rows"
    if not (sample.categories or sample.strata):
        return Doubt(ROWS_SAMPLED, reason, bars=())
    return Doubt(ROWS_SAMPLED, f"{reason}, which may miss a small category")
