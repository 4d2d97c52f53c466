"""The `error-rates` analysis."""
