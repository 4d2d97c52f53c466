"""The `adjusted-gap` analysis."""
