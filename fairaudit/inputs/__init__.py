"""Files and frames, turned into a validated case."""
