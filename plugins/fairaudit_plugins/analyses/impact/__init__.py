"""The `impact` analysis."""
