"""Cross-validation: its folds, the reference as each may see it, and the interval it gives."""

import numpy as np

from fairaudit.contract import Array, Case, WeightedSample

FOLDS = 5


def folds_of(labelled: Case, seed: int) -> list[Array]:
    """A mask over the labels per fold, or none if they are too few. Clusters stay whole."""
    unit = labelled.units
    count = len(np.unique(unit))
    if count < FOLDS:
        return []
    fold = (np.random.default_rng(seed).permutation(count) % FOLDS)[unit]
    return [fold == number for number in range(FOLDS)]


def reference_without(
    reference: WeightedSample | None, labels: Array, held: Array
) -> WeightedSample | None:
    """A reference that contains the labels must not show a fold its own answers."""
    if reference is None or np.isinf(reference.size):
        return reference
    # Matched loosely, since one of the two may have been rounded on its way through a file.
    at = np.searchsorted((reference.values[1:] + reference.values[:-1]) / 2, labels)
    if np.abs(reference.values[at] - labels).max() > 1e-4 * reference.std:
        return reference
    every, gone = (np.bincount(rows, minlength=len(reference.values)) for rows in (at, at[held]))
    counts = np.round(reference.weights * reference.size)
    if not np.allclose(counts, reference.weights * reference.size):  # weighted: remove by share
        left = reference.weights * (1 - gone / np.maximum(every, 1))
        return WeightedSample.of(reference.values, left) if every.all() else reference
    if (counts < every).any():
        return reference
    return WeightedSample.of(np.repeat(reference.values, (counts - gone).astype(int)))


def half_width(estimate: Array, labelled: Case, coverage: float) -> float:
    """The conformal quantile of the held-out misses, or NaN if the labels are too few."""
    misses, weight = labelled.scale.miss(estimate, labelled.fair), labelled.label_weight
    order = np.argsort(misses)
    # The person to be covered counts as one more miss, of average weight and infinite size.
    needed = coverage * (len(weight) + 1)
    at = np.searchsorted(np.cumsum(weight[order] / weight.mean()), needed - 1e-9)
    return float(misses[order[at]]) if at < len(order) else np.nan


def spread_rows(case: Case, usable: Array, most: int) -> Array:
    """Rows that stand for the population, evenly spread through its order and drawn by weight."""
    rows = np.flatnonzero(usable & case.representative)
    if len(rows) <= most and not case.weighted:
        return rows
    ends = np.cumsum(case.weight[rows])
    return np.asarray(
        rows[np.searchsorted(ends, (np.arange(most) + 0.5) * ends[-1] / most, "right")]
    )
