"""Studies: scenarios with a known truth, swept over methods, label shares and seeds."""
