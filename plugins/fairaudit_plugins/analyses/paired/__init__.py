"""The `paired` analysis."""
