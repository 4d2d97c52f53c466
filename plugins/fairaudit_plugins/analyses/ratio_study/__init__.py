"""The `ratio-study` analysis."""
