"""What the labels say of each window, by prediction-powered inference.

The method is that of Angelopoulos and others (2023), with cross-fitting and power tuning. A small
ridge regression predicts every row's gap. A window's mean gap is then the prediction's mean over
all its rows, plus the mean of its labels' left-out residuals. That stays valid when the prediction
is useless, and is the plain mean when every row is labelled.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fairaudit.contract import Array, Case, Categorical
from fairaudit.contract.comparison import family_excesses, gaps_of, on_scale
from fairaudit.contract.kinds import GROUP
from fairaudit.contract.population import Population
from fairaudit.contract.sample import cell_of, quantile_edges
from fairaudit.contract.windows import Family
from fairaudit.stats import FEWEST_UNITS
from fairaudit.stats.glm import left_out_ridge, ridge
from fairaudit.stats.means import Estimates, Sample, excesses, overall

FOLDS = 20  # near enough to leaving one out
RIDGE = 5  # labels' weight, on standardised columns
LABELS_PER_COLUMN = 8  # further columns add more noise than they remove
MOST_COLUMNS = 60  # which bounds the time for many features
MOST_LABELLED = 0.9  # of the rows, beyond which the others have nothing to add
FAR = 4  # standard deviations, beyond which a column predicts nothing further
LEAST_FARTHEST = 1 / 3  # of the score's spread: no gap that small is implausible
LEAST_SECOND = 0.75  # of the farthest gap. With no such floor, rare far gaps falsely pass in 6%
LABELS_PER_STEP, MOST_STEPS = 10, 50  # of the step function that takes out a trend


def predicted_gaps(case: Case, gaps: Sample) -> Array:
    """Each row's gap less the mean gap. A labelled row's comes from a fit without its fold."""
    labelled, columns = np.flatnonzero(case.labelled), [case.score, *case.attributes.T]
    for group in case.groups.values():
        counts = np.bincount(group.codes[labelled] + 1)
        common = np.flatnonzero(counts >= FEWEST_UNITS)[:MOST_COLUMNS]
        columns += [group.codes == code - 1 for code in common[common != counts.argmax()]]
    most = np.clip(gaps.units // LABELS_PER_COLUMN, 1 + case.attributes.shape[1], MOST_COLUMNS)
    columns = [*columns, *case.features.T][:most]
    columns = [c for c in columns if len(np.unique(c[labelled][np.isfinite(c[labelled])])) > 1]
    scales = [(np.nanmean(c[labelled]), np.nanstd(c[labelled])) for c in columns]

    def standard(at: int, rows: Array | slice) -> Array:
        values = np.clip((columns[at][rows] - scales[at][0]) / scales[at][1], -FAR, FAR)
        return np.where(np.isnan(values), 0, values)

    design = np.column_stack(
        [np.ones(len(labelled)), *(standard(at, labelled) for at in range(len(columns)))]
    )
    mass, total, fold = gaps.powers["m"], gaps.powers["t"], gaps.unit % FOLDS
    each = total / np.where(mass, mass, np.inf)
    folds = left_out_ridge(design, each, mass, RIDGE, fold)
    left_out = np.einsum("ij,ij->i", design[:, 1:], folds[fold, 1:])
    predicted = np.zeros(len(case))
    for at, slope in enumerate(ridge(design, each, mass, RIDGE)[1:]):
        predicted += slope * standard(at, slice(None))
    predicted[labelled] = left_out
    # The prediction is trusted only as far as it foretold the left-out labels.
    centred = left_out - np.average(left_out, weights=mass)
    return np.asarray(predicted * np.clip(total @ centred / (mass @ centred**2 or 1), 0, 1))


def label_limits(labelled: Case) -> tuple[float, float] | None:
    """The lowest and the highest possible label, if the scale or the bounds give both."""
    scale, labels = labelled.scale, labelled.fair
    if np.isin(labels, (0, 1)).all() and 0 <= labelled.score.min() <= labelled.score.max() <= 1:
        return 0, 1
    low, high = scale.bounded(np.array([-np.inf, np.inf]))
    inside = low <= labels.min() and labels.max() <= high
    return (low, high) if inside and np.isfinite([low, high]).all() else None


@dataclass(frozen=True)
class Labelled:
    """`case` has the population's rows, and any labelled ones beyond them.

    `outcomes` says that the labels scatter around what the score should be, and `selective` that
    they were not drawn at random or with known chances.
    """

    population: Population
    case: Case
    rng: np.random.Generator
    outcomes: bool = False
    selective: bool = False

    @cached_property
    def rows(self) -> Case:
        return self.case.take(self.case.labelled)

    @cached_property
    def _share(self) -> float:
        return min(len(self.rows) / len(self.population.case), 1)

    @cached_property
    def _gaps(self) -> Sample:
        gaps = gaps_of(self.rows, self.rng)
        return self._with_unseen(gaps, gaps)

    def _with_unseen(self, gaps: Sample, raw: Sample) -> Sample:
        """With how far below and above the mean an unseen label's gap may lie.

        Where the labels have limits, it is as far as those allow. Elsewhere it is the largest seen,
        and at least one step of the labels. If almost none differed, it is the whole range. The
        window that holds the largest has already paid for it, and is given the second largest.
        """
        scale, labels, unlabelled = self.case.scale, self.rows.fair, 1 - self._share
        scores = self.case.score[:: max(len(self.case) // 100_000, 1)]
        unit, seen = float(np.mean(scale.mass(scores))), np.sort(np.abs(gaps.apart))[-2:]
        if limits := label_limits(self.rows):
            below = (limits[1] - self.case.score.min()) / unit + raw.mean
            above = (self.case.score.max() - limits[0]) / unit - raw.mean
            part = 1 if np.isin(labels, limits).all() else unlabelled  # an outcome could be either
            return replace(
                gaps, farthest=(max(part * below, seen[-1]), max(part * above, seen[-1]))
            )
        low, high = np.quantile(np.append(scores, labels), [0.001, 0.999])
        step = np.diff(np.unique(labels)).min(initial=np.inf)
        deviation = np.subtract(*np.quantile(scores, [0.84, 0.16])) / 2
        least = max(step if step < np.inf else 0, unlabelled * LEAST_FARTHEST * deviation) / unit
        each = raw.total / np.where(raw.mass, raw.mass, np.inf)
        if (
            np.sum(~np.isclose(each, np.median(each), atol=1e-9 * (high - low) / unit))
            < FEWEST_UNITS
        ):
            least = max(least, unlabelled * (high - low) / unit)
        at_lowest = scale.gap(scores, scale.label_range[0])
        top = np.max(at_lowest / np.maximum(scale.mass(scores), 1e-9 * unit)) - raw.mean
        farthest, second = (
            (distance, min(distance, max(top, gaps.apart.max())))
            for distance in (max(least, seen[-1]), max(least, seen[0], LEAST_SECOND * seen[-1]))
        )
        return replace(gaps, farthest=farthest, second=second)

    def _by_level(self, gaps: Sample, family: Family, level: Array) -> Estimates:
        """Each window against everyone at its own level."""
        own = Family.listing(GROUP, family.axes[0])
        cells, levels, parts = family.axes[0].cells(self.rows), family.axes[1].size, []
        for at in range(levels):
            rows = np.flatnonzero(level == at)
            if len(rows) < 2 * FEWEST_UNITS or not (part := gaps[rows]).mass.any():
                parts.append(Estimates.absent(len(own), gaps.units))
                continue
            found = excesses(part, cells[rows], own.membership)
            parts.append(
                found if self.case.scale.linear else on_scale(found, overall(part), self.case.scale)
            )
        return Estimates.joined(parts)[np.arange(len(family)).reshape(levels, -1).T.ravel()]

    def _powered(self) -> tuple[Sample, Array]:
        """The gaps less their prediction, and what the prediction adds to each window."""
        raw, population, everyone = self._gaps, self.population, self.population.case
        few = raw.units < FOLDS or self._share > MOST_LABELLED
        if few or self.selective or self.case.strata is not None:
            return raw, np.zeros(len(population.rows) + 1)
        predicted, kept = predicted_gaps(self.case, raw), self._share**0.5
        own = raw.mass * predicted[self.case.labelled]
        mass = everyone.weight * self.case.scale.mass(everyone.score)
        mass = mass if isinstance(population.tame, slice) else mass * population.tame

        def excess(rows: Population, total: Array, mass: Array) -> Array:
            mean = total.sum() / mass.sum()
            sizes = rows.rows if mass.min() == mass.max() == 1 else rows.sums(mass)
            with np.errstate(invalid="ignore", divide="ignore"):
                return np.append(rows.sums(total) / sizes - mean, mean)

        added = excess(population, mass * predicted[self.case.representative], mass)
        added -= kept * excess(Population(self.rows, population.families), own, raw.mass)
        # The variance is the residuals' over the labels, plus the prediction's over all rows.
        # Leaving √share of the prediction in the gaps gives them exactly that variance.
        return self._with_unseen(replace(raw, total=raw.total - (1 - kept) * own), raw), added

    def estimates(self) -> Estimates:
        """Every window, and then the offset."""
        (gaps, added), rows, parts = self._powered(), self.rows, []
        offset = overall(gaps)
        offset = replace(offset, value=offset.value + added[-1])
        for family, own in self.population.spans():
            if family.kind.by_level:
                parts.append(self._by_level(self._gaps, family, family.axes[1].cells(rows)))
                continue
            if family.kind.estimated:
                found = family_excesses(self._gaps, rows, family)
            else:
                found = family_excesses(gaps, rows, family)
                found = replace(found, value=found.value + added[own])
            parts.append(on_scale(found, offset, rows.scale))
        return Estimates.joined([*parts, offset])

    def second_view(self, first: Estimates) -> Estimates | None:
        """The same windows, in a view in which noise errs the other way. See docs/method.md.

        A noisy score looks biased at its own levels wherever merit differs, and so it does when
        the labels were chosen by it. Given the label it does not, and noisy labels do the reverse.
        """
        if self.outcomes and not self.selective:
            return None
        rows, gaps, parts = self.rows, self._gaps, []
        given = rows.score if self.outcomes else rows.fair
        if self.selective:
            steps = int(np.clip(len(rows) // LABELS_PER_STEP, 2, MOST_STEPS))
            gaps = gaps.within(Categorical.ranges(given, steps).codes)
        order = np.argsort(given)
        thirds = cell_of(given, quantile_edges(given[order], 3, rows.label_weight[order]))
        for family, own in self.population.spans():
            if family.kind.by_level:
                parts.append(self._by_level(gaps, family, thirds))
            elif self.selective:
                parts.append(on_scale(family_excesses(gaps, rows, family), first[[-1]], rows.scale))
            else:
                parts.append(first[own])
        return Estimates.joined([*parts, first[[-1]]])
