"""Fairness metrics with scikit-learn's signatures, on the audit's windows and statistics.

They need neither torch nor scikit-learn. A metric compares models; only `fairaudit.audit` checks
the labels and gives a pass.
"""

from fairaudit.metrics.bias import bias_by, largest_bias
from fairaudit.metrics.impact import impact_ratio

__all__ = ["bias_by", "impact_ratio", "largest_bias"]
