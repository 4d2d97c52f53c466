"""False positive and false negative rates in every window, against other people's.

Equal rates of both kinds are the equalised odds of Hardt, Price and Srebro (2016). A calibrated
score lacks them where base rates differ, so they are a test only if the user names the analysis.
Precision is never tested, since it then cannot be equal as well (Chouldechova, 2017).
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fairaudit.contract import Analysed, Array, Audited, Case, Clause, InputError, Metric
from fairaudit.contract.privacy import FEWEST_PEOPLE
from fairaudit.contract.splits import Split
from fairaudit.stats.basics import ALPHA, Status
from fairaudit_plugins.analyses import ErrorRatesOptions
from fairaudit_plugins.analyses.common.steps import at_step
from fairaudit_plugins.analyses.error_rates import report
from fairaudit_plugins.analyses.error_rates.curves import curve_splits
from fairaudit_plugins.analyses.error_rates.pairs import deciding_pair
from fairaudit_plugins.analyses.error_rates.predictions import Flagging, Prediction, predictions
from fairaudit_plugins.analyses.error_rates.proportions import Proportions

TITLE = "Error rates"
CLAUSES = [Clause("Error rates by group", "EU AI Act, Annex IV 3, Art. 15")]
FEWEST_FOR_PERCENT = 200  # people in a window, for one percent to stand for two of them
NEGLIGIBLE = 0.01  # a difference in base rates that is too small to explain anything


def _labelled(case: Case) -> Case:
    """Return the labelled rows, weighted to stand for everyone."""
    rows = case.take(case.labelled)
    return rows.with_weight(rows.label_weight).with_inclusion_probability(np.ones(len(rows)))


def _splits(audited: Audited, labelled: Case) -> list[Split]:
    """Return the windows. Those that are only searched for a fail are needed only by a test."""
    splits = [split.on(labelled) for split in audited.windows(observations=len(labelled))]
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


def _bands(proportions: Proportions, search_alpha: float) -> Array:
    """Return each window's proportion and limits. Those of a searched one allow for the search."""
    return np.where(proportions.split.listed, proportions.bands(), proportions.bands(search_alpha))


def _comparisons(
    name: str,
    proportions: Proportions,
    limits: dict[str, float],
    support: Array,
    search_alpha: float,
    **fields: Any,
) -> Iterator[Metric]:
    """Yield each window's proportion, the one that it is set against, and their difference."""
    split, comparator = proportions.split, proportions.split.named_comparator
    bands, other_bands = _bands(proportions, search_alpha), proportions.other_bands()
    against = "" if comparator is None else split.names[comparator]
    for index, difference in enumerate(proportions.differences()):
        yield split.metric(index, name, bands[:, index], support=support[index], **fields)
        if index == comparator:
            continue
        other_support = proportions.other_people if comparator is None else support[comparator]
        pair = fields | {"against": against, "support": np.minimum(support, other_support)[index]}
        yield split.metric(index, f"other_{name}", other_bands[:, index], **pair)
        row = split.metric(index, f"{name}_difference", difference, **limits, **pair)
        # A search never picks a test that passes, and a wider interval would cost it the pass.
        if not row.listed and difference.reach > limits.get("most", 0):
            lower, upper = difference.guarded(unseen=True).interval(search_alpha)
            row = replace(row, lower=lower, upper=upper)
        yield row


def _widest(
    name: str, proportions: Proportions, limits: dict[str, float], **fields: Any
) -> Iterator[Metric]:
    """Yield the test of every two categories, and the lower rate of the pair that decides."""
    split = proportions.split
    if pair := deciding_pair(proportions, limits["most"]):
        fields |= {
            "against": split.names[pair.lower],
            "support": proportions.people[[pair.higher, pair.lower]].min(),
            "required": pair.required,
        }
        other_band = proportions.bands(ALPHA / len(split))[:, pair.lower]
        yield split.metric(pair.higher, f"other_{name}_widest", other_band, **fields)
        yield split.metric(
            pair.higher, f"{name}_widest_difference", pair.difference, **limits, **fields
        )


def _errors(split: Split, predicted_positive: Array) -> dict[str, Proportions]:
    fair = split.case.fair
    return {
        "false_positive_rate": Proportions.of(split, predicted_positive, fair == 0),
        "false_negative_rate": Proportions.of(split, ~predicted_positive, fair == 1),
    }


def _shared_fields(split: Split, predicted: list[Prediction]) -> dict[str, Any]:
    """Return the attributes that all of a split's rows have, by which they are rounded."""
    case, flagged = split.case, [prediction.positive for prediction in predicted]
    return {
        "counted": True,
        "decimals": _decimals(split, [case.fair == 0, case.fair == 1, *flagged]),
    }


def _metrics(
    split: Split, predicted: list[Prediction], limits: dict[str, float], people: int
) -> Iterator[Metric]:
    """Yield the base rates, and the error rates and precision of each prediction.

    `people` is how many the whole table has.
    """
    case, shared = split.case, _shared_fields(split, predicted)
    negative, positive = case.fair == 0, case.fair == 1
    # A figure that mixes the two classes would give away the errors of a tiny class.
    smaller_class = np.minimum(split.sums(negative), split.sums(positive)).round()
    may_mix = ~_is_few(smaller_class)
    cut_offs = len({prediction.step for prediction in predicted})
    search_alpha = ALPHA / max(cut_offs * np.sum(~split.listed), 1)

    # Two categories that hold everyone are set against each other already.
    has_pairs = split.kind.categorical and (len(split) > 2 or split.rows.sum() < people - 1)

    base = Proportions.of(split, positive, case.labelled)
    for index, band in enumerate(_bands(base, search_alpha).T):
        support = np.where(may_mix, base.people, 0)[index]
        yield split.metric(index, "base_rate", band, support=support, **shared)
    for stage, step, predicted_positive in predicted:
        rows, fields = list[Metric](), shared | {"stage": stage}
        for name, errors in _errors(split, predicted_positive).items():
            rows += _comparisons(name, errors, limits, errors.people, search_alpha, **fields)
            if limits and has_pairs:
                rows += _widest(name, errors, limits, **fields)
        precision = Proportions.of(split, positive, predicted_positive)
        support = np.where(may_mix, precision.people, 0)
        rows += _comparisons("precision", precision, {}, support, search_alpha, **fields)
        yield from (at_step(row, step) for row in rows)


def _curve_metrics(split: Split, predicted: list[Prediction]) -> Iterator[Metric]:
    """Yield the error rates of the uncorrected score in each range of a curve."""
    fields = _shared_fields(split, predicted) | {"overlapping": True}
    for _, step, predicted_positive in (each for each in predicted if each.stage == "before"):
        for name, errors in _errors(split, predicted_positive).items():
            for index, band in enumerate(errors.bands().T):
                people = errors.people[index]
                row = split.metric(index, f"{name}_curve", band, support=people, **fields)
                yield at_step(row, step)


def _base_rates_differ(split: Split) -> bool:
    """Return whether a listed window's base rate surely differs from other people's."""
    case, listed = split.case, np.flatnonzero(split.listed)
    differences = Proportions.of(split, case.fair == 1, case.labelled).differences()
    intervals = (differences[window].interval(ALPHA / len(listed)) for window in listed)
    return any(lower > NEGLIGIBLE or upper < -NEGLIGIBLE for lower, upper in intervals)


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

        labelled, people = _labelled(case), len(case.census)
        flagging, splits = Flagging.of(audited), _splits(audited, labelled)
        predicted = list(predictions(audited, flagging))
        limits = {"least": -most, "most": most} if audited.named else {}
        curves = list(curve_splits(case)) if audited.named else []
        metrics = [row for split in splits for row in _metrics(split, predicted, limits, people)]
        metrics += [
            row for split in curves for row in _curve_metrics(split.on(labelled), predicted)
        ]
        doubts = report.objections(audited.judge(metrics), flagging)
        page = report.ErrorReport(
            audited.judge(metrics, doubts),
            flagging,
            case,
            most,
            curves,
            {split.along for split in splits if split.listed.any() and _base_rates_differ(split)},
        )
        return Analysed(
            title=TITLE,
            headline=page.headline(),
            status=None if page.judged.status else unjudged,
            metrics=metrics,
            doubts=doubts,
            blocks=list(page.blocks()),
            details={
                "positive": "low" if flagging.low else "high",
                "in_percent": sorted({row.metric for row in metrics}),
            },
            clauses=CLAUSES,
            limitations=[report.LIMITATION],
            limits=[("Largest acceptable difference in an error rate", report.points(most))],
        )
