"""The `agreement` analysis."""
