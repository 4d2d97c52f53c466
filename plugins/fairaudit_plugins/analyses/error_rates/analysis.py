"""False positive and false negative rates in every window, against other people's.

Equal rates of both kinds are the equalised odds of Hardt, Price and Srebro (2016). A calibrated
score lacks them where base rates differ, so they are a test only if the user names the analysis.
Precision is never tested, since it then cannot be equal as well (Chouldechova, 2017).
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import comb
from typing import Any

import numpy as np

from fairaudit.contract import Analysed, Array, Audited, Clause, InputError, Metric
from fairaudit.contract.privacy import FEWEST_PEOPLE
from fairaudit.contract.splits import Split
from fairaudit.stats.basics import Status
from fairaudit_plugins.analyses import ErrorRatesOptions
from fairaudit_plugins.analyses.common.decision_rule import DecisionRule
from fairaudit_plugins.analyses.common.steps import at_step
from fairaudit_plugins.analyses.error_rates import report
from fairaudit_plugins.analyses.error_rates.predictions import (
    Prediction,
    low_is_positive,
    predictions,
)
from fairaudit_plugins.analyses.error_rates.proportions import Proportions

TITLE = "Error rates"
CLAUSES = [Clause("Error rates by group", "EU AI Act, Annex IV 3, Art. 15")]
FEWEST_FOR_PERCENT = 200  # people in a window, for one percent to stand for two of them


def _splits(audited: Audited) -> list[Split]:
    """Return the windows. Those that are only searched for a fail are needed only by a test."""
    splits = audited.windows(observations=int(audited.case.labelled.sum()))
    if audited.named:
        return splits
    return [split.only(np.flatnonzero(split.listed)) for split in splits if split.listed.any()]


def _is_few(people: Array) -> Array:
    return np.asarray((people > 0) & (people < FEWEST_PEOPLE))


def _decimals(split: Split, conditions: list[Array]) -> int | None:
    """Return coarse decimal places if the other windows' figures could be solved for a hidden one.

    That is so if one to four people in a window, or in none, meet one of the `conditions`.
    """
    people = np.array([split.sums(condition)[split.listed].round() for condition in conditions])
    outside = np.sum(conditions, axis=1) - people.sum(axis=1)
    if not (_is_few(people).any() or _is_few(outside).any()):
        return None
    return 2 if people.max(axis=1, initial=0).min() >= FEWEST_FOR_PERCENT else 1


def _comparisons(
    name: str, proportions: Proportions, limits: dict[str, float], support: Array, **fields: Any
) -> Iterator[Metric]:
    """Yield each window's proportion, the one that it is set against, and their difference."""
    split, comparator = proportions.split, proportions.split.named_comparator
    bands, other_bands = proportions.bands(), proportions.other_bands()
    against = "" if comparator is None else split.names[comparator]
    for index, difference in enumerate(proportions.differences()):
        yield split.metric(index, name, bands[:, index], support=support[index], **fields)
        if index == comparator:
            continue
        other_support = proportions.other_people if comparator is None else support[comparator]
        pair = fields | {"against": against, "support": np.minimum(support, other_support)[index]}
        yield split.metric(index, f"other_{name}", other_bands[:, index], **pair)
        yield split.metric(index, f"{name}_difference", difference, **limits, **pair)


def _widest(name: str, proportions: Proportions, **fields: Any) -> Iterator[Metric]:
    """Yield the difference between the two categories that are most surely apart.

    Among three or more, each may be near the others' average and yet far from one of them.
    """
    split = proportions.split
    if not split.kind.categorical or len(split) < 3:
        return
    _, lower, upper = np.where(proportions.people >= FEWEST_PEOPLE, proportions.bands(), np.nan)
    highest = int(np.nan_to_num(lower, nan=-1).argmax())
    lowest = int(np.nan_to_num(upper, nan=2).argmin())
    if lower[highest] > upper[lowest] and split.named_comparator is None:
        difference = proportions.against(lowest).differences()[highest]
        yield split.metric(
            highest,
            f"{name}_widest_difference",
            replace(difference, searched=comb(len(split), 2)),
            against=split.names[lowest],
            support=proportions.people[[highest, lowest]].min(),
            required=False,
            **fields,
        )


def _metrics(
    split: Split, predicted: list[Prediction], limits: dict[str, float]
) -> Iterator[Metric]:
    """Yield the base rates, and the error rates and precision of each prediction."""
    case = split.case
    negative, positive = case.fair == 0, case.fair == 1
    flagged = [prediction.positive & case.labelled for prediction in predicted]
    shared: dict[str, Any] = {"counted": True}
    shared["decimals"] = _decimals(split, [negative, positive, *flagged])
    # A figure that mixes the two classes would give away the errors of a tiny class.
    smaller_class = np.minimum(split.sums(negative), split.sums(positive)).round()
    may_mix = ~_is_few(smaller_class)

    base = Proportions.of(split, positive, case.labelled)
    for index, band in enumerate(base.bands().T):
        support = np.where(may_mix, base.people, 0)[index]
        yield split.metric(index, "base_rate", band, support=support, **shared)
    for stage, step, predicted_positive in predicted:
        rows, fields = list[Metric](), shared | {"stage": stage}
        for name, errors in (
            ("false_positive_rate", Proportions.of(split, predicted_positive, negative)),
            ("false_negative_rate", Proportions.of(split, ~predicted_positive, positive)),
        ):
            rows += _comparisons(name, errors, limits, errors.people, **fields)
            if limits:
                rows += _widest(name, errors, **limits, **fields)
        precision = Proportions.of(split, positive, predicted_positive)
        support = np.where(may_mix, precision.people, 0)
        rows += _comparisons("precision", precision, {}, support, **fields)
        yield from (at_step(row, step) for row in rows)


@dataclass
class ErrorRates:
    options: ErrorRatesOptions

    def analyse(self, audited: Audited, rng: np.random.Generator) -> Analysed:
        case, most = audited.case, self.options.most_difference
        unjudged: Status | None = "inconclusive" if audited.named else None
        if not (case.groups or case.attribute_names or case.chances):
            raise InputError("it needs a group or an attribute to compare by.")
        if not audited.covered:  # the people who would show one kind of error may have no labels
            return Analysed(title=TITLE, headline=report.NOT_COVERED, status=unjudged)

        rule, splits = DecisionRule.of(audited), _splits(audited)
        low_positive = low_is_positive(audited)
        predicted = list(predictions(audited, rule, low_positive))
        limits = {"least": -most, "most": most} if audited.named else {}
        metrics = [row for split in splits for row in _metrics(split, predicted, limits)]
        doubts = report.objections(audited.judge(metrics), rule)
        page = report.ErrorReport(audited.judge(metrics, doubts), rule, case, low_positive, most)
        return Analysed(
            title=TITLE,
            headline=page.headline(),
            status=None if page.judged.status else unjudged,
            metrics=metrics,
            doubts=doubts,
            blocks=list(page.blocks()),
            details={"positive": "low" if low_positive else "high"},
            clauses=CLAUSES,
            limitations=[report.LIMITATION],
            limits=[("Largest acceptable difference in an error rate", report.points(most))],
        )
