"""What the labels say of each window, by prediction-powered inference.

The method is that of Angelopoulos and others (2023), with cross-fitting and power tuning. A small
ridge regression predicts every row's gap. A window's mean gap is then the prediction's mean over
all its rows, plus the mean of its labels' left-out residuals. That stays valid when the prediction
is useless, and is the plain mean when every row is labelled.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from fairaudit.contract import Array, Case, Categorical
from fairaudit.contract.comparison import family_excesses, label_gaps, on_scale
from fairaudit.contract.kinds.group import GROUP
from fairaudit.contract.pieces import RowFunction
from fairaudit.contract.population import Population
from fairaudit.contract.sample import cell_of, quantile_edges
from fairaudit.contract.windows import Family
from fairaudit.cores import over_rows
from fairaudit.stats import FEWEST_UNITS
from fairaudit.stats.glm import left_out_ridge, ridge
from fairaudit.stats.means import MOST_UNITS, Estimates, Sample, excesses, overall

FOLDS = 20  # near enough to leaving one out
RIDGE = 5  # labels' weight, on standardised columns
LABELS_PER_COLUMN = 8  # further columns add more noise than they remove
MOST_COLUMNS = 60  # which bounds the time for many features
MOST_LABELLED = 0.9  # of the rows, beyond which the others have nothing to add
FAR = 4  # standard deviations, beyond which a column predicts nothing further
LEAST_FARTHEST = 1 / 3  # of the score's spread: no gap that small is implausible
LEAST_SECOND = 0.75  # of the farthest gap. With no such floor, rare far gaps falsely pass in 6%
LABELS_PER_STEP, MOST_STEPS = 10, 50  # of the step function that takes out a trend


def _predictors(labelled: Case, units: int) -> list[RowFunction]:
    """Return the standardised columns that gaps are predicted from, as functions of any rows."""
    columns: list[RowFunction] = [lambda rows: rows.score]
    columns += [partial(Case.attribute, name=name) for name in labelled.attribute_names]
    for name, group in labelled.groups.items():
        counts = np.bincount(group.codes + 1)
        common = np.flatnonzero(counts >= FEWEST_UNITS)[:MOST_COLUMNS]
        columns += [partial(_is_in, name, code - 1) for code in common[common != counts.argmax()]]
    columns += [partial(_feature, index) for index in range(labelled.features.shape[1])]
    most = np.clip(units // LABELS_PER_COLUMN, 1 + labelled.attributes.shape[1], MOST_COLUMNS)
    return [
        partial(_standard, column, float(np.nanmean(values)), float(np.nanstd(values)))
        for column in columns[:most]
        if len(np.unique((values := column(labelled))[np.isfinite(values)])) > 1
    ]


def _is_in(group: str, code: int, rows: Case) -> Array:
    return np.asarray(rows.groups[group].codes == code)


def _feature(index: int, rows: Case) -> Array:
    return rows.features[:, index]


def _standard(column: RowFunction, mean: float, deviation: float, rows: Case) -> Array:
    values: Array = column(rows) - mean
    values /= deviation
    values[np.isnan(values)] = 0
    return values.clip(-FAR, FAR, out=values)


def predicted_gaps(case: Case, gaps: Sample) -> tuple[Array, RowFunction]:
    """Predict each row's gap less the mean gap, by cross-fitted ridge regression.

    A labelled row's prediction comes from a fit without its fold. The function predicts other rows.
    """
    labelled = case.take(case.labelled)
    columns = _predictors(labelled, min(labelled.units.max() + 1, MOST_UNITS))
    design = np.column_stack([np.ones(len(labelled)), *(column(labelled) for column in columns)])
    mass, total, fold = gaps.powers["m"], gaps.powers["t"], gaps.unit % FOLDS
    row_gaps = total / np.where(mass, mass, np.inf)
    folds = left_out_ridge(design, row_gaps, mass, RIDGE, fold)
    left_out = np.einsum("ij,ij->i", design[:, 1:], folds[fold, 1:])
    # The prediction is trusted only as far as it foretold the left-out labels.
    centred = left_out - np.average(left_out, weights=mass)
    trust = np.clip(total @ centred / (mass @ centred**2 or 1), 0, 1)
    slopes = trust * ridge(design, row_gaps, mass, RIDGE)[1:]

    def of_rows(rows: Case) -> Array:
        predicted = np.zeros(len(rows))
        for slope, column in zip(slopes, columns, strict=True):
            predicted += slope * column(rows)
        return predicted

    predicted = of_rows(case)
    predicted[case.labelled] = trust * left_out
    return predicted, of_rows


def label_limits(labelled: Case) -> tuple[float, float] | None:
    """Return the lowest and highest possible label, if the scale or the bounds give both."""
    scale, labels = labelled.scale, labelled.fair
    if np.isin(labels, (0, 1)).all() and 0 <= labelled.score.min() <= labelled.score.max() <= 1:
        return 0, 1
    low, high = scale.bounded(np.array([-np.inf, np.inf]))
    inside = low <= labels.min() and labels.max() <= high
    return (low, high) if inside and np.isfinite([low, high]).all() else None


@dataclass(frozen=True)
class LabelEstimator:
    """The estimator of every window from the labels.

    `case` has the population's rows, and any labelled ones beyond them.

    `outcomes` says that the labels scatter around what the score should be, and `selective` that
    they were not drawn at random or with known chances.
    """

    population: Population
    case: Case
    rng: np.random.Generator
    outcomes: bool = False
    selective: bool = False
    rough: bool = False  # whether the errors may come from fewer bundles of the labels

    @cached_property
    def rows(self) -> Case:
        """The labelled rows."""
        return self.case.take(self.case.labelled)

    @cached_property
    def _share(self) -> float:
        return min(len(self.rows) / len(self.population), 1)

    @cached_property
    def _gaps(self) -> Sample:
        gaps = label_gaps(self.rows, self.rng, self.rough)
        return self._with_unseen(gaps, gaps)

    def _with_unseen(self, gaps: Sample, raw: Sample) -> Sample:
        """Add how far below and above the mean an unseen label's gap may lie.

        Where the labels have limits, it is as far as those allow. Elsewhere it is the largest seen,
        and at least one step of the labels. If almost none differed, it is the whole range. The
        window that holds the largest has already paid for it, and is given the second largest.
        """
        scale, labels, unlabelled = self.case.scale, self.rows.fair, 1 - self._share
        census = self.population.case.census
        scores = census.spaced_scores()[0]
        unit, two_largest = float(np.mean(scale.mass(scores))), np.sort(np.abs(gaps.apart))[-2:]
        if limits := label_limits(self.rows):
            below = (limits[1] - float(census.scores[0])) / unit + raw.mean
            above = (float(census.scores[-1]) - limits[0]) / unit - raw.mean
            part = 1 if np.isin(labels, limits).all() else unlabelled  # an outcome could be either
            return replace(
                gaps,
                farthest=(max(part * below, two_largest[-1]), max(part * above, two_largest[-1])),
            )
        low, high = np.quantile(np.append(scores, labels), [0.001, 0.999])
        step = np.diff(np.unique(labels)).min(initial=np.inf)
        deviation = np.subtract(*np.quantile(scores, [0.84, 0.16])) / 2
        least = max(step if step < np.inf else 0, unlabelled * LEAST_FARTHEST * deviation) / unit
        row_gaps = raw.total / np.where(raw.mass, raw.mass, np.inf)
        differing = ~np.isclose(row_gaps, np.median(row_gaps), atol=1e-9 * (high - low) / unit)
        if differing.sum() < FEWEST_UNITS:
            least = max(least, unlabelled * (high - low) / unit)
        at_lowest = scale.gap(scores, scale.label_range[0])
        top = np.max(at_lowest / np.maximum(scale.mass(scores), 1e-9 * unit)) - raw.mean
        farthest, second = (
            (distance, min(distance, max(top, gaps.apart.max())))
            for distance in (
                max(least, two_largest[-1]),
                max(least, two_largest[0], LEAST_SECOND * two_largest[-1]),
            )
        )
        return replace(gaps, farthest=farthest, second=second)

    def _by_level(self, gaps: Sample, family: Family, level: Array) -> Estimates:
        """Estimate each window against everyone at the same `level`."""
        listing = Family.listing(GROUP, family.axes[0])
        cells, levels, parts = family.axes[0].cells(self.rows), family.axes[1].size, []
        for index in range(levels):
            rows = np.flatnonzero(level == index)
            if len(rows) < 2 * FEWEST_UNITS or not (part := gaps[rows]).mass.any():
                parts.append(Estimates.absent(len(listing), gaps.units))
                continue
            estimates = excesses(part, cells[rows], listing.membership)
            if not self.case.scale.linear:
                estimates = on_scale(estimates, overall(part), self.case.scale)
            parts.append(estimates)
        return Estimates.joined(parts)[np.arange(len(family)).reshape(levels, -1).T.ravel()]

    def _prediction_powered(self) -> tuple[Sample, Array]:
        """Return the gaps less their prediction, and what the prediction adds to each window."""
        raw, population, everyone = self._gaps, self.population, self.population.case
        few = raw.units < FOLDS or self._share > MOST_LABELLED
        if few or self.selective or self.case.strata is not None:
            return raw, np.zeros(len(population.rows) + 1)
        (predicted, of_rest), retained = predicted_gaps(self.case, raw), self._share**0.5
        predicted_total = raw.mass * predicted[self.case.labelled]
        held = predicted if len(everyone) == len(self.case) else predicted[self.case.representative]

        def of_everyone(rows: Case) -> Array:
            return of_rest(rows) if rows.piece else held

        def mass(rows: Case) -> Array:
            return np.asarray(population.tame_weight(rows) * rows.scale.mass(rows.score))

        added = population.excesses(of_everyone, mass if everyone.scale.relative else None)
        labelled = Population(self.rows, population.families)
        added -= retained * labelled.excesses(predicted[self.case.labelled], raw.mass)
        # The variance is the residuals' over the labels, plus the prediction's over all rows.
        # Leaving √share of the prediction in the gaps gives them exactly that variance.
        residuals = replace(raw, total=raw.total - (1 - retained) * predicted_total)
        return self._with_unseen(residuals, raw), added

    def estimates(self) -> Estimates:
        """Estimate the excess of every window, and then the offset."""
        (gaps, added), rows, raw = self._prediction_powered(), self.rows, self._gaps
        offset = overall(gaps)
        offset = replace(offset, value=offset.value + added[-1])

        def of_family(place: tuple[Family, slice]) -> Estimates:
            family, span = place
            if family.kind.by_level:
                return self._by_level(raw, family, family.axes[1].cells(rows))
            if family.kind.estimated:
                return on_scale(family_excesses(raw, rows, family), offset, rows.scale)
            estimates = family_excesses(gaps, rows, family)
            estimates = replace(estimates, value=estimates.value + added[span])
            return on_scale(estimates, offset, rows.scale)

        return Estimates.joined([*over_rows(len(rows), of_family, self.population.spans()), offset])

    def second_view(self, first: Estimates) -> Estimates | None:
        """Estimate the windows again, in a view in which noise errs the other way.

        A noisy score looks biased at its own levels wherever merit differs, and so it does when the
        labels were chosen by it. Given the label it does not, and noisy labels do the reverse.
        See docs/method.md.
        """
        if self.outcomes and not self.selective:
            return None
        rows, gaps, parts = self.rows, self._gaps, []
        conditioning = rows.score if self.outcomes else rows.fair
        if self.selective:
            steps = int(np.clip(len(rows) // LABELS_PER_STEP, 2, MOST_STEPS))
            gaps = gaps.within(Categorical.ranges(conditioning, steps).codes)
        order = np.argsort(conditioning)
        thirds = cell_of(
            conditioning, quantile_edges(conditioning[order], 3, rows.label_weight[order])
        )
        for family, span in self.population.spans():
            if family.kind.by_level:
                parts.append(self._by_level(gaps, family, thirds))
            elif self.selective:
                parts.append(on_scale(family_excesses(gaps, rows, family), first[[-1]], rows.scale))
            else:
                parts.append(first[span])
        return Estimates.joined([*parts, first[[-1]]])
