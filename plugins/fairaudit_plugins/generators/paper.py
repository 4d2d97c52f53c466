"""The five scenarios of arXiv:2402.15477, section 4. The paper's σ is a variance."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fairaudit.contract import Array, Case, InputError, Period, WeightedSample
from fairaudit_plugins import generators as options

Shape = Callable[[Array, Array], Array]


def period_of(train: tuple[Case, Array], test: tuple[Case, Array]) -> Period:
    """A period whose reference is the distribution of its training truth."""
    case = replace(train[0], reference=WeightedSample.of(train[1]))
    return Period(case=case, truth=train[1], test_case=test[0], test_truth=test[1])


def line(
    settings: options.LineOptions, shift: float, rng: np.random.Generator
) -> tuple[Case, Array]:
    """Draw the one-attribute scenario. Return the case and its fair scores."""
    x = np.linspace(-settings.extent, settings.extent, settings.points) + shift
    bias = rng.normal(settings.slope * x, np.sqrt(settings.variance))
    return Case.of({"x": x}, x**2 + bias), x**2


def image_period(settings: options.ImageOptions, fair: Shape, rng: np.random.Generator) -> Period:
    """Draw a period on a two-attribute grid, whose fair score has this shape."""
    if min(settings.variance) < 0:
        raise InputError("the variance's factors cannot be negative.")

    def draw(shift: float) -> tuple[Case, Array]:
        axis = np.linspace(-settings.extent, settings.extent, settings.points) + shift
        x1, x2 = (part.ravel() for part in np.meshgrid(axis, axis, indexing="ij"))
        terms, truth = np.column_stack([x1, x2, x1 * x2]), fair(x1, x2)
        bias = rng.normal(terms @ settings.mean, np.sqrt(np.abs(terms) @ settings.variance))
        return Case.of({"x1": x1, "x2": x2}, truth + bias), truth

    return period_of(draw(0), draw(rng.uniform(-settings.shift, settings.shift)))


def _waves(x1: Array, x2: Array, a: float = 1, b: float = 1, k: float = 1) -> Array:
    return np.asarray(a * np.sin(k * x1**2) + b * np.cos(k * x2**2))


@dataclass
class Line:
    settings: options.LineOptions

    def generate(self, rng: np.random.Generator) -> list[Period]:
        shift = rng.uniform(-self.settings.shift, self.settings.shift)
        return [period_of(line(self.settings, 0, rng), line(self.settings, shift, rng))]


@dataclass
class Norm:
    settings: options.NormOptions

    def generate(self, rng: np.random.Generator) -> list[Period]:
        def norm(x1: Array, x2: Array) -> Array:
            return np.asarray(np.linalg.norm([x1, x2], self.settings.power, axis=0))

        return [image_period(self.settings, norm, rng)]


@dataclass
class Oscillating:
    settings: options.ImageOptions

    def generate(self, rng: np.random.Generator) -> list[Period]:
        return [image_period(self.settings, _waves, rng)]


@dataclass
class DriftWeights:
    settings: options.DriftWeightsOptions

    def generate(self, rng: np.random.Generator) -> list[Period]:
        shapes = [partial(_waves, a=a, b=b) for a, b in self.settings.weights]
        return [image_period(self.settings, shape, rng) for shape in shapes]


@dataclass
class DriftFrequency:
    settings: options.DriftFrequencyOptions

    def generate(self, rng: np.random.Generator) -> list[Period]:
        shapes = [partial(_waves, k=k) for k in self.settings.frequencies]
        return [image_period(self.settings, shape, rng) for shape in shapes]
