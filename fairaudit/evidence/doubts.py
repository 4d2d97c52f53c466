"""The core's doubts about an audit's labels and its design, which reach every test."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fairaudit.contract import Case, Doubt
from fairaudit.contract.doubt import Barred
from fairaudit.contract.privacy import FEWEST_PEOPLE, blurred_quantile
from fairaudit.contract.roles import is_answer
from fairaudit.contract.wording import joined, number, percent, several
from fairaudit.evidence.coverage import LEAST_SHARE, Coverage
from fairaudit.stats.fixed_effects import linked
from fairaudit.stats.overlap import attenuation, cleanest_divide, compared_shares

OF_LABELS: tuple[Barred, ...] = ("pass", "recommendation")
MOSTLY = 0.95  # of a category: if fewer have anybody to be compared with, the report says so
LEAST_COMPARED = 0.5  # and with fewer than these, a pass would not speak of the category
LEAST_MIXING = 0.5  # of the variance of being above a divide, that must lie within strata
LEAST_SHOWN = 0.9  # of a disparity, by the slope on a chance within strata
DECLARE = (
    "If some columns alone decided who got a label, name them with --chosen-by, or give each "
    "label's chance with --inclusion-probability. That does not mend outcomes that are missing "
    "because follow-up ended: see the recipe for censored outcomes."
)
POOLED = "To compare over everyone, leave out --strata."


def label_doubts(labelled: Case, coverage: Coverage, all_copied: bool) -> Iterator[Doubt]:
    """Weights repair a selection only if it depends on columns that we see, which no data can show.

    So a selection that is found, and that the user did not declare, bars a fail as well.
    """
    if all_copied:
        advice = "Get labels that are made without sight of the score."
        yield Doubt(
            "labels-copy-scores", "every label equals its row's score", advice, bars=OF_LABELS
        )
    labelling = labelled.design.labelling
    declared = labelling.chosen_by or labelled.labels.inclusion_probability is not None
    if coverage.uncovered or labelling.unreached >= LEAST_SHARE:
        nobody = (
            ", or with ".join(coverage.uncovered) or f"some values of {joined(labelling.chosen_by)}"
        )
        covered = percent(min(coverage.share, 1 - labelling.unreached))
        reason = f"the labels cover only {covered} of the people, and nobody with {nobody}"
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


def _category_overlap(case: Case, strata: str) -> Iterator[Doubt]:
    assert case.strata is not None
    for column, group in case.categories.items():
        group = group.with_unknown()
        sizeable = [
            at
            for at, n in enumerate(group.names)
            if is_answer(n) and group.counts[at] >= FEWEST_PEOPLE
        ]
        if len(sizeable) < 2:
            continue
        chain = linked(group.codes, case.strata.codes)
        shares = compared_shares(group.codes, case.weight, case.strata.codes)
        largest = max(sizeable, key=group.counts.__getitem__)
        if apart := [group.names[at] for at in sizeable if chain[at] != chain[largest]]:
            reason = f"no {strata} links {column} {several(apart)} to {group.names[largest]}"
            yield Doubt("strata-do-not-overlap", reason, POOLED, along=column)
        elif few := [
            f"{percent(shares[at])} of {group.names[at]}" for at in sizeable if shares[at] < MOSTLY
        ]:
            reason = f"only {several(few)} share their {strata} with anybody of another {column}"
            most = min(shares[sizeable]) >= LEAST_COMPARED
            yield Doubt(
                "strata-overlap-partly", reason, bars=() if most else ("pass",), along=column
            )


def labelled_overlap(labelled: Case) -> Iterator[Doubt]:
    """Where the strata overlap among everyone, but not among those who have labels."""
    for doubt in _category_overlap(labelled, labelled.design.strata or "stratum"):
        if doubt.bars:
            yield replace(doubt, reason=f"among the labelled people, {doubt.reason}")


def design_doubts(case: Case) -> Iterator[Doubt]:
    """Where the columns or the strata leave nobody to compare."""
    for column, group in case.groups.items():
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
    strata, stratum = case.design.strata or "stratum", case.strata.codes
    yield from _category_overlap(case, strata)
    for column in (name for name in case.attribute_names if name not in case.cuts):
        values = case.attribute(column)
        divide, mixing = cleanest_divide(values[known := np.isfinite(values)], stratum[known])
        if mixing < LEAST_MIXING:
            divide = blurred_quantile(np.sort(values[known]), divide)
            reason = f"people below and above {column} {number(divide)} seldom share their {strata}"
            yield Doubt("strata-do-not-overlap", reason, POOLED, along=column)
    for column, chances in case.chances.items():
        known = np.isfinite(next(iter(chances.values())))
        if told := [
            name
            for name, chance in chances.items()
            if np.ptp(chance[known])
            and attenuation(chance[known], case.weight[known], stratum[known]) < LEAST_SHOWN
        ]:
            reason = (
                f"{strata} itself tells who is {column} {several(told)}, and the chances may be "
                "wrong within it"
            )
            yield Doubt("strata-do-not-overlap", reason, POOLED, along=column)
