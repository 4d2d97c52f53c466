"""Measurements too slow or too machine-bound for tests. docs/benchmarks.md has their results."""
