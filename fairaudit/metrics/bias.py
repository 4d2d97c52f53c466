"""The bias of predictions by window: a window's mean of y_pred − y_true, less everyone's."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtri

from fairaudit.contract import Array, Case
from fairaudit.contract.comparison import plain_estimates
from fairaudit.contract.families import Families
from fairaudit.contract.kinds import TIER_SHARES
from fairaudit.contract.kinds.attribute import curve
from fairaudit.contract.kinds.group import GROUP
from fairaudit.contract.kinds.unknown import UNKNOWN
from fairaudit.contract.population import WIDE_SHARE, Population
from fairaudit.contract.windows import Family
from fairaudit.errors import InputError, listed
from fairaudit.metrics.arrays import case_of
from fairaudit.stats import ALPHA, FEWEST_UNITS
from fairaudit.stats.bands import Band, critical_values
from fairaudit.stats.means import Estimates

SEED = 0
KNEE_ALPHA = 0.01  # the chance that errors as spread as the labels pass some small window's knee


def _labelled_case(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    features: Any,
    sample_weight: ArrayLike | None,
    pos_label: Any,
) -> Case:
    if y_true is None:
        raise InputError("y_true is None, but a bias is measured against labels.")
    case = case_of(y_true, y_pred, features, sample_weight, pos_label)
    if (labels := int(case.labelled.sum())) < 2 * FEWEST_UNITS:
        raise InputError(
            f"A comparison needs {FEWEST_UNITS} labelled rows on each side, but there are "
            f"{labels} in all."
        )
    return case


def _estimates(population: Population) -> Estimates:
    """Estimate every window's bias from the labelled rows."""
    case = population.case
    rng = np.random.default_rng(SEED)
    return plain_estimates(case.take(case.labelled), population.families, rng)[:-1]


def _quarters(curve: Family) -> Family:
    return Family(curve.kind, curve.axes, curve.boxes[curve.nominal >= WIDE_SHARE])


def _window_names(population: Population) -> Array:
    """Shape (window, 2): each window's column or pair, and its category or range."""
    families = population.families
    return np.array([(f.title, name) for f in families for name in population.names(f)])


def _damped(sizes: Array, population: Population, measured: Array) -> Array:
    """Damp the part of a small window's |bias| that is below its knee, which noise could explain.

    Neither the damping nor the knee depends on the predictions. The result is therefore convex in
    them, and noise that is added to them cannot lower its expectation.
    """
    case, shares = population.case, population.shares[measured]
    weight = np.where(case.labelled, case.weight, 0)
    centred = np.nan_to_num(case.fair - np.nansum(weight * case.fair) / weight.sum())
    mass, squared_mass, total, squares = (
        population.sums(values)[measured]
        for values in (weight, weight**2, weight * centred, weight * centred**2)
    )
    # A window's own variance keeps one far label from passing the knee alone.
    variance = np.maximum(
        squares / mass - (total / mass) ** 2, np.average(centred**2, weights=weight)
    )
    small_windows = max(int(np.sum(shares < WIDE_SHARE)), 1)
    knee = -ndtri(KNEE_ALPHA / (2 * small_windows)) * np.sqrt(variance * squared_mass) / mass
    damping = np.sqrt(np.minimum(shares / WIDE_SHARE, 1))
    return np.asarray(sizes - (1 - damping) * np.minimum(sizes, knee))


def largest_bias(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sensitive_features: Any,
    sample_weight: ArrayLike | None = None,
    pos_label: Any = None,
) -> float:
    """Return the largest estimated bias over the wide windows, in the unit of `y_pred`.

    A window's bias is its mean of `y_pred − y_true`, less everyone's. The windows are each
    category, each range of a continuous feature that holds a quarter of the people, and the rows
    that lack a feature. A bias in a narrower range, or only in a crossing of two features, is
    averaged over the windows that hold it. `bias_by` shows those too. Neither sees unequal error
    rates (equalized odds), which the audit's analysis `error-rates` tests.

    A category with under a fifth of the people has a noisier estimate, so its bias is damped: the
    part within about three standard errors of its labels' mean is scaled by √(5 × its share), and
    the rest counts in full. So it reads low, but the damping does not depend on the predictions,
    and on average noise does not lower it. It is never quite zero either. With n labels, an
    unbiased model gets about 1 / √n standard deviations of its errors for two categories, 3 / √n
    for a continuous feature, and 5 / √n for fifty categories, or more if the errors are skewed.

    Args:
        y_true: Fair scores, outcomes, or two classes of any kind. NaN marks a row with no label.
        y_pred: Scores or probabilities, or the two columns of `predict_proba`. A classifier's
            predicted classes are refused.
        sensitive_features: One column or several: a list, array, Series, frame or dict of columns.
            Rows are matched by position. Text, booleans and pandas categoricals are categories.
            So are numbers with at most 20 recurring values, and whole numbers along which the
            errors surely jump about, as they do along codes. Other numbers are continuous.
        sample_weight: Each row's exposure or survey weight.
        pos_label: The class whose probability `y_pred` is. By default it is the last in sorted
            order, as in scikit-learn.

    Returns:
        The size of the bias, which is never negative. Lower is better.

    Raises:
        InputError: If the input is malformed, or no window has five labels inside and outside.

    Warns:
        UserWarning: Naming any window that has too few labels to be measured.

    Examples:
        >>> from fairaudit.metrics import largest_bias
        >>> sex = ["F", "M"] * 50
        >>> fair = np.linspace(40, 60, 100)
        >>> score = fair + np.where(np.array(sex) == "F", -2, 2)
        >>> round(largest_bias(fair, score, sensitive_features=sex), 2)
        2.0
    """
    case = _labelled_case(y_true, y_pred, sensitive_features, sample_weight, pos_label)
    maker = Families(case, labels=0)
    quarters = [_quarters(curve(maker, name)) for name in case.attribute_names]
    population = Population(case, [*quarters, *GROUP.families(maker), *UNKNOWN.families(maker)])
    estimates = _estimates(population)
    measured = estimates.solid & np.isfinite(estimates.value)
    if not measured.any():
        raise InputError(
            "There is nobody to compare: no category or range has "
            f"{FEWEST_UNITS} labelled rows both inside and outside it."
        )
    if (unmeasured := ~measured & (population.rows > 0)).any():
        names = dict.fromkeys(map(" ".join, _window_names(population)[unmeasured]))
        message = f"largest_bias leaves out {listed(names)}: too few labels inside or outside."
        warnings.warn(message, stacklevel=2)

    return float(_damped(np.abs(estimates.value[measured]), population, measured).max())


def _range_limits(population: Population, family: Family) -> Array:
    """Shape (window, 2): the ends of each window along its first continuous column, or NaN."""
    extents = population.extents(family)
    return next(iter(extents.values()), np.full((len(family), 2), np.nan))


def bias_by(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sensitive_features: Any,
    sample_weight: ArrayLike | None = None,
    pos_label: Any = None,
) -> pd.DataFrame:
    """Return the bias in each window, with bands that all hold together with 95% confidence.

    The windows are the audit's: categories, ranges of each continuous feature, and crossings of
    two features. Categories of under five people are pooled with the next smallest. The numbers
    are not rounded to hide individuals, as an audit's are, so do not publish them.

    Args:
        y_true: Fair scores, outcomes, or two classes of any kind. NaN marks a row with no label.
        y_pred: Scores or probabilities, or the two columns of `predict_proba`. A classifier's
            predicted classes are refused.
        sensitive_features: One column or several, read as by `largest_bias`.
        sample_weight: Each row's exposure or survey weight.
        pos_label: The class whose probability `y_pred` is. By default it is the last in sorted
            order, as in scikit-learn.

    Returns:
        A row per window. `along` and `where` name it. A sliding range has a `width`, and its ends
            are `x_from` and `x_to`. `rows` and `labels` count its people. `bias` is its mean of
            `y_pred − y_true` less everyone's, and `lower` and `upper` are the band. Those three
            are NaN with under five labels.

    Raises:
        InputError: If the input is malformed, or has under ten labels.

    Examples:
        >>> from fairaudit.metrics import bias_by
        >>> people = pd.DataFrame({"sex": ["F", "M"] * 50, "fair": np.linspace(40, 60, 100)})
        >>> score = people["fair"] + people["sex"].map({"F": -2, "M": 2})
        >>> table = bias_by(people["fair"], score, sensitive_features=people["sex"])
        >>> table[["along", "where", "rows", "bias"]]
          along where  rows  bias
        0   sex     F    50  -2.0
        1   sex     M    50   2.0
    """
    case = _labelled_case(y_true, y_pred, sensitive_features, sample_weight, pos_label)
    population = Population(case, labels=case.labelled.sum())
    families = [family for family in population.families if not family.kind.by_level]
    population = population.only(families)
    estimates = _estimates(population)
    rng = np.random.default_rng(SEED)
    band = Band.of(estimates, critical_values(estimates, population.tiers, TIER_SHARES, rng, ALPHA))
    along, where = _window_names(population).T
    x_from, x_to = np.vstack([_range_limits(population, family) for family in families]).T
    bias, lower, upper = np.where(estimates.solid, [band.value, band.lower, band.upper], np.nan)
    table = pd.DataFrame(
        {
            "along": along,
            "where": where,
            "width": [width for f in families for width in f.widths or [""] * len(f)],
            "x_from": x_from,
            "x_to": x_to,
            "rows": population.rows.astype(int),
            "labels": estimates.count.astype(int),
            "bias": bias,
            "lower": lower,
            "upper": upper,
        }
    )
    table = table[table["rows"] > 0].drop_duplicates(["along", "where", "width"])
    return table.reset_index(drop=True)
