"""Bayesian linear regression whose prior variances maximise the marginal likelihood."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg, optimize

from fairaudit.contract import Array

# A column's prior signal is its variance times its sum of squares, over the noise's variance. This
# much is taken off each, which leaves out most high frequencies and keeps the search continuous.
NEGLIGIBLE = 1e-3

# Each hyperparameter is a logarithm with a weak Student prior: (centre, scale, lowest, highest).
AMPLITUDE = (np.log(0.1), 1.5, np.log(1e-6), np.log(1e3))
LENGTH = (np.log(0.4), 1.0, np.log(0.01), np.log(4.0))
SMOOTHNESS = (np.log(2.5), 1.5, np.log(0.5), np.log(200.0))
NOISE = (np.log(0.3), 2.0, np.log(1e-4), np.log(1e3))


@dataclass(frozen=True)
class Term:
    """Columns that share one amplitude. With `frequencies`, they follow a Matérn spectrum."""

    columns: int
    frequencies: Array | None = None
    typical: float = 0.1
    spread: float = AMPLITUDE[1]  # of the amplitude's prior, in its logarithm

    @classmethod
    def smooth(cls, frequencies: Array, typical: float = 0.1) -> Term:
        return cls(len(frequencies), frequencies, typical)


@dataclass(frozen=True)
class Guess:
    """Where a search begins: the noise, the smooth terms' amplitude, and their length."""

    noise: float
    amplitude: float
    length: float
    smoothness: float = 2.5


def _inverse(lower: Array) -> Array:
    """Return the inverse of a lower triangular matrix, which it may overwrite."""
    return np.asarray(linalg.lapack.dtrtri(lower, lower=True, overwrite_c=True)[0])


@dataclass(frozen=True)
class LinearSystem:
    """The normal equations of a design matrix and its targets, which add up over chunks of rows.

    A single chunk with few rows keeps its `rows` too, which are then quicker to work with.
    """

    count: int
    energy: float
    gram: Array
    moment: Array
    rows: tuple[Array, Array] | None = None

    @classmethod
    def of(cls, design: Array, target: Array) -> LinearSystem:
        rows = (design, target) if len(target) < design.shape[1] else None
        return cls(len(target), float(target @ target), design.T @ design, design.T @ target, rows)

    def __add__(self, other: LinearSystem) -> LinearSystem:
        count, energy = self.count + other.count, self.energy + other.energy
        return LinearSystem(count, energy, self.gram + other.gram, self.moment + other.moment)

    def thresholded(self, variances: Array, noise: float) -> Array:
        """Return the variances less a negligible signal, and zero where nothing is left."""
        squares = np.diag(self.gram)
        signal = np.maximum(variances * squares - NEGLIGIBLE * noise, 0)
        return np.asarray(signal / np.where(squares > 0, squares, 1))

    def factor(self, active: Array, scales: Array, noise: float) -> tuple[Array, Array]:
        """Cholesky factor of the posterior precision, and the posterior mean, in prior units."""
        precision = self.gram.take(active, axis=0).take(active, axis=1)
        precision *= scales / noise
        precision *= scales[:, None]
        precision.flat[:: len(active) + 1] += 1
        # Transposed, it is the same matrix in the order that LAPACK can work on in place.
        lower = linalg.cholesky(precision.T, lower=True, overwrite_a=True, check_finite=False)
        moment = scales * self.moment[active] / noise
        return lower, linalg.cho_solve((lower, True), moment, check_finite=False)

    def neg_log_evidence(self, variances: Array, noise: float) -> tuple[float, Array, float]:
        """−log marginal likelihood, and its slopes in each log variance and in the log noise."""
        active = np.flatnonzero(variances)
        scales = np.sqrt(variances[active])
        if not len(active):
            fit, volume, mean, learnt = self.energy / noise, 0.0, scales, scales
        elif self.rows is not None and 1.5 * self.count < len(active):
            design, target = self.rows[0][:, active] * (scales / np.sqrt(noise)), self.rows[1]
            covariance = design @ design.T + np.eye(self.count)
            lower = linalg.cholesky(covariance, lower=True, check_finite=False)
            volume, inverse = np.log(np.diag(lower)).sum(), _inverse(lower)
            whitened, residual = inverse @ design, inverse @ target / np.sqrt(noise)
            fit = residual @ residual
            mean, learnt = residual @ whitened, np.einsum("ij,ij->j", whitened, whitened)
        else:
            lower, mean = self.factor(active, scales, noise)
            fit = (self.energy - (scales * self.moment[active]) @ mean) / noise
            volume = np.log(np.diag(lower)).sum()
            inverse = _inverse(lower)
            learnt = 1 - np.einsum("ij,ij->j", inverse, inverse)
        slopes = np.zeros(len(variances))
        slopes[active] = (learnt - mean**2) / 2
        value = (fit + self.count * np.log(noise)) / 2 + volume
        return float(value), slopes, float((self.count - fit) / 2 - slopes.sum())


class Prior:
    """Maps hyperparameters to one variance per column.

    The vector holds the log noise, each term's log amplitude, then each smooth term's log
    length and log smoothness.
    """

    def __init__(self, terms: Sequence[Term]) -> None:
        terms = [term for term in terms if term.columns]
        self.term_of = np.repeat(np.arange(len(terms)), [term.columns for term in terms])
        self.is_smooth = np.array([term.frequencies is not None for term in terms])
        spectra = [
            np.zeros((t.columns, 1)) if t.frequencies is None else t.frequencies for t in terms
        ]
        self.squared = np.concatenate([(spectrum**2).sum(axis=1) for spectrum in spectra])
        self.axes = np.array([spectrum.shape[1] for spectrum in spectra])[self.term_of]
        amplitudes = [(np.log(term.typical), term.spread, *AMPLITUDE[2:]) for term in terms]
        smooth = int(self.is_smooth.sum())
        self.hyper = np.array([NOISE, *amplitudes, *[LENGTH] * smooth, *[SMOOTHNESS] * smooth])

    def vector(self, guess: Guess) -> Array:
        amplitudes = np.where(self.is_smooth, guess.amplitude, 0.3)
        shapes = np.repeat([guess.length, guess.smoothness], self.is_smooth.sum())
        return np.asarray(np.log([guess.noise, *amplitudes, *shapes]))

    def _per_term(self, values: Array) -> Array:
        return np.bincount(self.term_of, values)

    def variances(self, vector: Array) -> tuple[Array, list[Array]]:
        """Each column's variance, and its log's slopes in log length and log smoothness."""
        terms = len(self.is_smooth)
        shapes = np.ones((2, terms))
        shapes[:, self.is_smooth] = np.exp(vector[1 + terms :]).reshape(2, -1)
        length, smoothness = shapes[:, self.term_of]
        scaled = length**2 * self.squared / (2 * smoothness)
        power = smoothness + self.axes / 2
        spectrum = np.exp(-power * np.log1p(scaled))
        share = spectrum / self._per_term(spectrum)[self.term_of]
        pull = power * scaled / (1 + scaled)
        slopes = [-2 * pull, pull - smoothness * np.log1p(scaled)]
        slopes = [slope - self._per_term(share * slope)[self.term_of] for slope in slopes]
        # A sine's mean square is a half on each axis.
        gain = np.where(self.is_smooth[self.term_of], share * 2.0**self.axes, 1.0)
        return np.exp(2 * vector[1 : 1 + terms])[self.term_of] * gain, slopes

    def cost(self, vector: Array, regression: LinearSystem) -> tuple[float, Array]:
        """Return the negative log posterior of the hyperparameters, and its gradient."""
        variances, shape_slopes = self.variances(vector)
        noise = np.exp(2 * vector[0])
        used = regression.thresholded(variances, noise)
        try:
            value, slopes, noise_slope = regression.neg_log_evidence(used, noise)
        except linalg.LinAlgError:  # a trial step too extreme to factor: the search steps back
            return 1e12, np.zeros_like(vector)
        # The chain rule through the threshold, which rises with the noise.
        threshold_slopes = slopes * (variances - used) / np.where(used > 0, used, 1)
        slopes, noise_slope = slopes + threshold_slopes, noise_slope - threshold_slopes.sum()
        shapes = [self._per_term(slopes * slope)[self.is_smooth] for slope in shape_slopes]
        gradient = np.concatenate([[2 * noise_slope], 2 * self._per_term(slopes), *shapes])
        centre, scale = self.hyper[:, :2].T
        deviation = (vector - centre) / scale
        value += 2.5 * np.log1p(deviation**2 / 4).sum()
        return value, gradient + 5 * deviation / (4 + deviation**2) / scale


@dataclass(frozen=True)
class Posterior:
    """The posterior of the weights.

    weights[active] = scales · u, where u has this `mean` and the precision `lower @ lower.T`.
    """

    columns: int
    active: Array
    scales: Array
    noise: float
    mean: Array
    lower: Array
    cost: float  # −log of the marginal likelihood times the hyperparameters' prior

    def weights(self) -> Array:
        weights = np.zeros(self.columns)
        weights[self.active] = self.scales * self.mean
        return weights

    def whitening(self) -> Array:
        """Return the map from standard normal steps to the deviations of u from its mean."""
        return _inverse(self.lower.copy("F")).T if len(self.lower) else self.lower


def fit(regression: LinearSystem, terms: Sequence[Term], guesses: Sequence[Guess]) -> Posterior:
    """Search the prior from each guess, and return the posterior under the best one."""
    prior = Prior(terms)
    # The noise is pinned down far more sharply than the rest; even out the curvature.
    stretch = np.ones(len(prior.hyper))
    stretch[0] = max(np.sqrt(regression.count / 10), 1)

    def cost(stretched: Array) -> tuple[float, Array]:
        value, gradient = prior.cost(stretched / stretch, regression)
        return value, gradient / stretch

    def search(guess: Guess) -> optimize.OptimizeResult:
        bounds = prior.hyper[:, 2:] * stretch[:, None]
        start = np.clip(prior.vector(guess) * stretch, *bounds.T)
        # Scaled so that the first step, which is the raw gradient, has length one.
        first = cost(start)
        size = max(float(np.linalg.norm(first[1])), 1)
        solution = optimize.minimize(
            lambda point: tuple(
                part / size for part in (first if (point == start).all() else cost(point))
            ),
            start,
            jac=True,
            method="L-BFGS-B",
            bounds=bounds,
            options={"maxfun": 80, "gtol": 0.1 / size, "ftol": 0, "maxcor": 20},
        )
        solution.fun *= size
        return solution

    searched = min(map(search, guesses), key=lambda solution: solution.fun)
    best = searched.x / stretch
    noise = float(np.exp(2 * best[0]))
    variances = regression.thresholded(prior.variances(best)[0], noise)
    active = np.flatnonzero(variances)
    scales = np.sqrt(variances[active])
    lower, mean = regression.factor(active, scales, noise)
    return Posterior(len(variances), active, scales, noise, mean, lower, searched.fun)
