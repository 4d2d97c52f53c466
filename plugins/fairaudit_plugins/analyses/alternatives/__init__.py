"""The `alternatives` analysis."""
