"""Shrinkage: the posterior mean under a normal prior."""

import numpy as np


def shrunk(estimate: float, variance: float, prior: float, prior_variance: float) -> float:
    """Return the mean of an estimate and a prior guess, each weighted by its precision."""
    if np.isinf(variance) or variance + prior_variance == 0:
        return prior
    return prior + (estimate - prior) * prior_variance / (prior_variance + variance)
