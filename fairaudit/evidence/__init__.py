"""Bias curves, verdicts, dependence, groups, intervals and the theorem's bounds."""
