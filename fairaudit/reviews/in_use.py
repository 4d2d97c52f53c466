"""Whether an earlier period's correction still works, on labels that it has never seen."""

from __future__ import annotations

from typing import Literal

import numpy as np

from fairaudit.contract import Array
from fairaudit.evidence import heldout
from fairaudit.evidence.cohort import Cohort
from fairaudit.evidence.summary import Interval, Limits, Window
from fairaudit.frozen import FiniteOrNone, Frozen
from fairaudit.inputs.settings import Verdict


class InUse(Frozen):
    """How the correction of an earlier `period` does on a later period's labels.

    If it could not be checked, `cause` says why.
    """

    period: str
    record: str = ""
    was_recommended: bool
    refitted_from: bool = False
    status: Literal["works", "stale", "unclear", "not-assessed"] = "not-assessed"
    verdict: Verdict | None = None
    largest_bias: Limits = Limits()
    worst: Window | None = None
    offset: Interval | None = None
    heldout_rmse: FiniteOrNone = None
    rmse_change: Interval | None = None
    cause: str | None = None


def tried(in_use: InUse, now: Cohort, corrected: Array, tolerance: float, seed: int) -> InUse:
    """Return `in_use` with the result of checking the `corrected` scores against the labels.

    It `works` only if its bias and offset are shown to be tolerable, and its error lower.
    """
    residual = now.bias_left(corrected, seed)
    if residual is None:
        return in_use
    error = heldout.error_of(corrected[now.case.labelled], now.labelled)
    verdict, change = residual.verdict(tolerance), error.rmse_change
    lower, upper = residual.lower[-1], residual.upper[-1]
    assert change is not None
    status = "unclear"
    if verdict == "fail" or max(lower, -upper) > tolerance or (change.lower or 0) > 0:
        status = "stale"
    elif verdict == "pass" and max(-lower, upper) <= tolerance and (change.upper or 0) < 0:
        status = "works"
    worst = None
    if residual.fails(tolerance).any():
        worst = residual.window(int(np.nanargmax(residual.least_size)))
    return in_use.model_copy(
        update={
            "status": status,
            "verdict": verdict,
            "largest_bias": residual.largest(),
            "worst": worst,
            "offset": residual.offset,
            "heldout_rmse": error.heldout_rmse,
            "rmse_change": change,
        }
    )
