"""Cross-validation: the folds, the reference that each may see, and the conformal interval."""

import numpy as np

from fairaudit.contract import Array, Case, WeightedSample

FOLDS = 5


def folds_of(labelled: Case, seed: int) -> list[Array]:
    """Return a mask over the labels per fold, or none if too few. Clusters stay whole."""
    unit = labelled.units
    count = len(np.unique(unit))
    if count < FOLDS:
        return []
    fold = (np.random.default_rng(seed).permutation(count) % FOLDS)[unit]
    return [fold == number for number in range(FOLDS)]


def reference_without(
    reference: WeightedSample | None, labels: Array, held: Array
) -> WeightedSample | None:
    """Return the reference without the `held` labels, if it contains the labels.

    A reference that contains the labels must not show a fold its own answers.
    """
    if reference is None or np.isinf(reference.size):
        return reference
    # Matched loosely, since one of the two may have been rounded on its way through a file.
    nearest = np.searchsorted((reference.values[1:] + reference.values[:-1]) / 2, labels)
    if np.abs(reference.values[nearest] - labels).max() > 1e-4 * reference.std:
        return reference
    label_counts, held_counts = (
        np.bincount(rows, minlength=len(reference.values)) for rows in (nearest, nearest[held])
    )
    counts = np.round(reference.weights * reference.size)
    if not np.allclose(counts, reference.weights * reference.size):  # weighted: remove by share
        remaining = reference.weights * (1 - held_counts / np.maximum(label_counts, 1))
        return WeightedSample.of(reference.values, remaining) if label_counts.all() else reference
    if (counts < label_counts).any():
        return reference
    return WeightedSample.of(np.repeat(reference.values, (counts - held_counts).astype(int)))


def half_width(estimate: Array, labelled: Case, coverage: float) -> float:
    """Return the conformal quantile of the held-out errors, or NaN with too few labels."""
    misses, weight = labelled.scale.miss(estimate, labelled.fair), labelled.label_weight
    order = np.argsort(misses)
    # The person to be covered counts as one more miss, of average weight and infinite size.
    needed = coverage * (len(weight) + 1)
    rank = np.searchsorted(np.cumsum(weight[order] / weight.mean()), needed - 1e-9)
    return float(misses[order[rank]]) if rank < len(order) else np.nan


def spread_rows(case: Case, usable: Array, most: int) -> Array:
    """Return a systematic sample of up to `most` usable rows, drawn by weight.

    The rows are evenly spread through the case's order, and stand for the population.
    """
    rows = np.flatnonzero(usable & case.representative)
    middles = np.arange(most) + 0.5
    if not case.weighted:
        return rows if len(rows) <= most else rows[(middles * len(rows) / most).astype(int)]
    ends = np.cumsum(case.weight[rows])
    return np.asarray(rows[np.searchsorted(ends, middles * ends[-1] / most, "right")])
