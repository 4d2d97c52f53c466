"""Reduced-rank Gaussian-process regression, shared by the default estimator and refiner."""
