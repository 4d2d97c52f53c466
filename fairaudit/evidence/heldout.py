"""What held-out labels say: each method's error, and an interval for every corrected score."""

from typing import Any

import numpy as np
from scipy.special import stdtrit

from fairaudit.contract import Array, Case
from fairaudit.evidence.bands import ALPHA
from fairaudit.inputs.labels import label_units, label_weights


def error_of(estimate: Array, labelled: Case) -> dict[str, Any]:
    """The RMSE, and its change from the uncorrected score's with a 95% interval.

    The interval is Student's on the paired squared errors, divided by the sum of the two RMSEs.
    """
    weight, unit = label_weights(labelled), label_units(labelled)
    weight = weight / weight.sum()
    ours, raw = (estimate - labelled.fair) ** 2, (labelled.score - labelled.fair) ** 2
    rmse, change = np.sqrt(weight @ ours), weight @ (ours - raw)
    units = 1 / np.sum(np.bincount(unit, weight) ** 2)
    width = np.nan
    if units >= 2:
        spread = (
            np.sum(np.bincount(unit, weight * (ours - raw - change)) ** 2) * units / (units - 1)
        )
        width = stdtrit(units - 1, 1 - ALPHA / 2) * np.sqrt(spread)
    limits = np.array([change, change - width, change + width]) / (
        rmse + np.sqrt(weight @ raw) or 1
    )
    return {
        "heldout_rmse": rmse,
        "rmse_change": dict(zip(("value", "lower", "upper"), limits, strict=True)),
    }


def half_width(estimate: Array, labelled: Case, coverage: float) -> float:
    """The conformal quantile of the absolute residuals, or NaN if the labels are too few."""
    residuals, weight = np.abs(estimate - labelled.fair), label_weights(labelled)
    order = np.argsort(residuals)
    # The person to be covered counts as one more residual, of average weight and infinite size.
    needed = coverage * (weight.sum() + weight.mean())
    at = np.searchsorted(np.cumsum(weight[order]), needed - 1e-9)
    return float(residuals[order[at]]) if at < len(order) else np.nan
