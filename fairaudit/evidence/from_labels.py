"""What the labels say of each window, with the help of the rows that have none.

A small ridge regression predicts every row's gap. A window's mean gap is then the prediction's
mean over all its rows, plus the mean of its labels' left-out residuals. That stays valid when the
prediction is useless, and is the plain mean when every row is labelled.
"""

from dataclasses import replace

import numpy as np

from fairaudit.contract import Array, Case
from fairaudit.evidence.estimates import FEWEST_LABELS, Estimates, Gaps, window_estimates
from fairaudit.evidence.population import Population

FOLDS = 20  # near enough to leaving one out
RIDGE = 5  # labels' weight, on standardised columns
FEWEST_TO_PREDICT = 20  # independent labels
LABELS_PER_COLUMN = 8  # further columns add more noise than they remove
MOST_COLUMNS = 60
MOST_LABELLED = 0.9  # of the rows, beyond which the others have nothing to add
FAR = 4  # standard deviations, beyond which a column predicts nothing further
LEAST_FARTHEST = 1 / 3  # of the score's spread: no gap that small is implausible
LEAST_SECOND = 0.75  # of the farthest gap. With no such floor, rare far gaps falsely pass in 6%


def _columns(case: Case, labelled: Array, most: int) -> list[Array]:
    columns = [case.score, *case.attributes.T]
    for group in case.groups.values():
        counts = np.bincount(group.codes[labelled] + 1)
        common = np.flatnonzero(counts >= FEWEST_LABELS)
        columns += [group.codes == code - 1 for code in common[common != counts.argmax()]]
    return [*columns, *case.features.T][:most]


def predicted_gaps(case: Case, gaps: Gaps) -> Array:
    """Each row's gap per unit of mass. A labelled row's comes from a fit without its fold."""
    labelled, unit = np.flatnonzero(case.labelled), gaps.case.units
    most = min(
        max((unit.max() + 1) // LABELS_PER_COLUMN, 1 + case.attributes.shape[1]), MOST_COLUMNS
    )
    columns = [c for c in _columns(case, labelled, most) if c[labelled].min() < c[labelled].max()]
    scales = [(np.mean(c[labelled]), np.std(c[labelled])) for c in columns]

    def standard(at: int, rows: Array | slice) -> Array:
        return np.asarray(np.clip((columns[at][rows] - scales[at][0]) / scales[at][1], -FAR, FAR))

    design = np.column_stack(
        [np.ones(len(labelled)), *(standard(at, labelled) for at in range(len(columns)))]
    )
    mass = gaps.mass / gaps.mass.mean()
    total = gaps.total / gaps.mass.mean() - gaps.mean * mass
    gram, moment = (design.T * mass) @ design + RIDGE * np.eye(design.shape[1]), design.T @ total
    left_out = np.empty(len(labelled))
    for fold in range(FOLDS):
        own = unit % FOLDS == fold
        part = design[own]
        slopes = np.linalg.solve(gram - (part.T * mass[own]) @ part, moment - part.T @ total[own])
        left_out[own] = part[:, 1:] @ slopes[1:]
    slopes, predicted = np.linalg.solve(gram, moment), np.zeros(len(case))
    for at in range(len(columns)):
        predicted += slopes[at + 1] * standard(at, slice(None))
    predicted[labelled] = left_out
    # Trusted only as far as it foretold the left-out labels.
    centred = left_out - np.average(left_out, weights=mass)
    return np.asarray(predicted * np.clip(total @ centred / (mass @ centred**2 or 1), 0, 1))


def _with_unseen(gaps: Gaps, raw: Gaps, case: Case, unlabelled: float) -> Gaps:
    """With how far below and above the mean an unseen label's gap may plausibly lie.

    That is the largest seen in either direction, and at least one step of the labels. If almost
    none differed, it is the whole range. It never exceeds what the scale makes possible. The
    window that holds the largest has already paid for it, and is given the second largest.
    """
    scale, labels = case.scale, gaps.case.fair
    scores = case.score[:: max(len(case) // 100_000, 1)]
    unit = float(np.mean(scale.mass(scores)))
    low, high = np.quantile(np.append(scores, labels), [0.001, 0.999])
    if np.isin(labels, (0, 1)).all() and low >= 0 and high <= 1:  # either outcome could be next
        ends = (1 - case.score.min()) / unit + raw.mean, case.score.max() / unit - raw.mean
        return replace(gaps, farthest=ends)
    distinct = np.unique(labels)
    step = np.diff(distinct).min() if len(distinct) > 1 else 0
    quartiles = np.subtract(*np.quantile(scores, [0.84, 0.16])) / 2
    least = max(step, unlabelled * LEAST_FARTHEST * quartiles) / unit
    each = raw.total / np.where(raw.mass, raw.mass, np.inf)
    if np.sum(~np.isclose(each, np.median(each), atol=1e-9 * (high - low) / unit)) < FEWEST_LABELS:
        least = max(least, unlabelled * (high - low) / unit)
    lowest_label = scale.gap(scores, scale.label_range[0])
    top = np.max(lowest_label / np.maximum(scale.mass(scores), 1e-9 * unit)) - raw.mean
    seen = np.sort(np.abs(gaps.apart))[-2:]
    farthest, second = (
        (reach, min(reach, max(top, gaps.apart.max())))
        for reach in (max(least, seen[-1]), max(least, seen[0], LEAST_SECOND * seen[-1]))
    )
    return replace(gaps, farthest=farthest, second=second)


def label_estimates(population: Population, case: Case, rng: np.random.Generator) -> Estimates:
    """`case` has the population's rows, and any labelled ones beyond them."""
    raw, everyone = Gaps.of(case.take(case.labelled)), population.case
    share = min(len(raw.case) / len(everyone), 1)
    if share > MOST_LABELLED or raw.case.units.max() + 1 < FEWEST_TO_PREDICT:
        gaps = _with_unseen(raw, raw, case, 1 - share)
        return window_estimates(gaps, population.families, rng).on_scale(case.scale)
    predicted = predicted_gaps(case, raw)
    own = predicted[case.labelled]
    # The variance is the residuals' over the labels plus the prediction's over all the rows. Gaps
    # that keep √share of the prediction have just that.
    gaps = replace(raw, total=raw.total - (1 - share**0.5) * raw.mass * own)
    gaps = _with_unseen(gaps, raw, case, 1 - share)
    found = window_estimates(gaps, population.families, rng)
    mass = everyone.weight * case.scale.mass(everyone.score)
    if not isinstance(population.tame, slice):
        mass = mass * population.tame
    total = mass * (predicted if len(case) == len(everyone) else predicted[case.representative])
    labelled = Population(raw.case, population.families)

    def excess(rows: Population, total: Array, mass: Array) -> Array:
        mean = total.sum() / mass.sum()
        with np.errstate(invalid="ignore", divide="ignore"):
            return np.append(rows.sums(total) / rows.sums(mass) - mean, mean)

    change = excess(population, total, mass) - share**0.5 * excess(
        labelled, raw.mass * own, raw.mass
    )
    return replace(found, excess=found.excess + change).on_scale(case.scale)
