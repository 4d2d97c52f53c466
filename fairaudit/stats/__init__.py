"""The statistics kernel: arrays in, arrays out, on numpy and scipy alone.

means          influence values of means in overlapping windows
fixed_effects  the same within strata
overlap        how much the strata leave to compare
bands          simultaneous bands and one-sided limits for those means
estimate       one number with its standard error and its confidence interval
counts         exact methods for rates and their ratios
least_squares  robust regression with fixed effects, and Gelbach's decomposition
               (its rows are in design_matrix, and its solver is normal_equations)
glm            the penalised generalised linear model
shrinkage      the precision-weighted mean of two estimates
sequential     error rates over several interim analyses
"""

from fairaudit.stats.basics import ALPHA, FEWEST_UNITS, status_within, weighted_median

__all__ = ["ALPHA", "FEWEST_UNITS", "status_within", "weighted_median"]
