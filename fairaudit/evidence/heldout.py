"""What held-out labels say about a method's error."""

import numpy as np

from fairaudit.contract import Array, Case
from fairaudit.contract.scale import FEWEST_EVENTS
from fairaudit.evidence.summary import Interval, MethodError
from fairaudit.stats.estimate import rmse_change


def error_of(estimate: Array, labelled: Case) -> MethodError:
    """Return the RMSE, and its change from the uncorrected score's with a 95% interval.

    There is no interval if hardly any outcome is an event: the errors then look far too sure.
    """
    weight, scale = labelled.label_weight, labelled.scale
    errors, uncorrected_errors = (
        scale.gap(score, labelled.fair) for score in (estimate, labelled.score)
    )
    change = rmse_change(uncorrected_errors, errors, weight, labelled.units)
    lower, upper = (
        change.interval() if scale.events(labelled.fair) >= FEWEST_EVENTS else (None, None)
    )
    return MethodError(
        heldout_rmse=np.sqrt(np.average(errors**2, weights=weight)),
        rmse_change=Interval(value=change.value, lower=lower, upper=upper),
    )
