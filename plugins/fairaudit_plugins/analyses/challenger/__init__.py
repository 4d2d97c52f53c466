"""The `challenger` analysis."""
