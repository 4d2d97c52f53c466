"""The `accuracy` analysis."""
