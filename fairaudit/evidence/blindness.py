"""What a blind correction gives up, and whether its features give an attribute away."""

from collections.abc import Iterator

import numpy as np

from fairaudit.contract import Array, Case, Finding
from fairaudit.contract.wording import joined
from fairaudit.evidence.cohort import Cohort
from fairaudit.evidence.heldout import error_of
from fairaudit.evidence.summary import Blind, BlindPoint
from fairaudit.fitting.ramps import knots_of, ramps
from fairaudit.fitting.result import SIGHTED, BlindRun, FitResult, blind_name

REVEALING = 0.2  # of an attribute's variance: a correlation of about 0.45
ROWS = 10_000
LARGEST_CATEGORIES = 20
FEWEST_ROWS = 20


def _revealed(case: Case) -> dict[str, float]:
    """Return the adjusted R² on the features of each attribute's rank and group's best category."""
    from scipy.linalg import orth

    case = case.take(slice(None, None, len(case) // ROWS + 1))
    case = case.take(np.asarray(np.isfinite(case.attributes).all(axis=1)))
    design = np.column_stack(
        [np.ones(len(case)), *(ramps(column, knots_of(column)) for column in case.features.T)]
    )
    basis = orth(design, 1e-9)

    def explained(values: Array) -> float:
        residual_variance = np.sum((values - basis @ (basis.T @ values)) ** 2) / max(
            len(case) - basis.shape[1], 1
        )
        return max(1 - residual_variance / values.var(ddof=1), 0) if np.ptp(values) else 0

    r_squared = {
        name: explained(case.slices(name, 100).codes * 1.0) for name in case.attribute_names
    }
    for name, group in case.groups.items():
        counts = np.bincount(group.codes + 1)
        largest = [
            code - 1
            for code in np.argsort(-counts)[:LARGEST_CATEGORIES]
            if counts[code] >= FEWEST_ROWS
        ]
        r_squared[name] = max(
            (explained((group.codes == code) * 1.0) for code in largest), default=0
        )
    return r_squared


def blind_summary(cohort: Cohort, outcome: FitResult, run: BlindRun) -> Blind:
    """Summarise the trade-off between error and bias, and how much the features reveal."""

    def rmse(predictions: Array | None) -> float | None:
        return None if predictions is None else error_of(predictions, cohort.labelled).heldout_rmse

    points = [
        BlindPoint(
            bias_weight=weight,
            rmse=rmse(outcome.along_blind.get(blind_name(weight))),
            bias=bias,
            chosen=weight == run.chosen and outcome.candidate == "full",
        )
        for weight, bias in run.bias.items()
    ]
    return Blind(
        trade_off=(
            *points,
            BlindPoint(bias_weight=None, rmse=rmse(outcome.heldout.get(SIGHTED)), bias=0),
        ),
        uncorrected_bias=run.uncorrected_bias,
        revealed=_revealed(cohort.sample),
    )


def proxy_findings(blind: Blind) -> Iterator[Finding]:
    """Yield a finding if the features are a proxy for an attribute or a group."""
    if revealed := [
        f"{name!r} ({share:.0%})" for name, share in blind.revealed.items() if share >= REVEALING
    ]:
        yield Finding(
            "features-reveal-attribute",
            f"The features explain much of the variance of {joined(revealed)}. A correction that "
            "reads a proxy may be as restricted as one that reads the attribute itself.",
        )
