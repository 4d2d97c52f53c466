"""The default refiner: G = start + f, with a Gaussian-process prior on f as the penalty.

`function` says what f is, and needs no torch. `network` trains it.
"""
