"""The `pay-gap` analysis."""
