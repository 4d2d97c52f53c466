"""What held-out labels say about a method's error."""

import numpy as np
from scipy.special import stdtrit

from fairaudit.contract import Array, Case
from fairaudit.contract.scale import FEWEST_EVENTS
from fairaudit.evidence.bands import ALPHA
from fairaudit.evidence.summary import Interval, MethodError


def error_of(estimate: Array, labelled: Case) -> MethodError:
    """The RMSE, and its change from the uncorrected score's with a 95% interval.

    The interval is Student's on the paired squared errors, divided by the sum of the two RMSEs.
    There is none if hardly any outcome is an event: the errors then look far surer than they are.
    """
    weight, unit = labelled.label_weight / labelled.label_weight.sum(), labelled.units
    ours, raw = (labelled.scale.gap(s, labelled.fair) ** 2 for s in (estimate, labelled.score))
    rmse, change = np.sqrt(weight @ ours), weight @ (ours - raw)
    units = 1 / np.sum(np.bincount(unit, weight) ** 2)
    width = np.nan
    if units >= 2 and labelled.scale.events(labelled.fair) >= FEWEST_EVENTS:
        spread = np.sum(np.bincount(unit, weight * (ours - raw - change)) ** 2)
        width = stdtrit(units - 1, 1 - ALPHA / 2) * np.sqrt(spread * units / (units - 1))
    both = rmse + np.sqrt(weight @ raw) or 1
    value, lower, upper = np.array([change, change - width, change + width]) / both
    return MethodError(
        heldout_rmse=rmse, rmse_change=Interval(value=value, lower=lower, upper=upper)
    )
