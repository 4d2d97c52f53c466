"""The paper's image filters. Rows off the grid get the filtered image, interpolated."""

from abc import ABC, abstractmethod

import numpy as np
from scipy import ndimage

from fairaudit.contract import Array, Case, InputError
from fairaudit_plugins.estimators import GaussianOptions, MovingAverageOptions
from fairaudit_plugins.stateful import OptionsType, Stateful


class GridFilter(Stateful[OptionsType], ABC):
    """An estimator that filters the scores as an image over the grid of attributes."""

    @abstractmethod
    def filtered(self, image: Array) -> Array: ...

    def fit(self, case: Case, rng: np.random.Generator) -> None:
        grid = case.grid()
        if grid is None:
            raise InputError("these rows do not fill a grid.")
        axes, order = grid
        image = case.score[order].reshape([len(axis) for axis in axes])
        self.learnt = {f"axis{i}": axis for i, axis in enumerate(axes)}
        self.learnt["image"] = self.filtered(image)

    def estimate(self, case: Case) -> Array:
        image = self.learnt["image"]
        cells = [
            np.interp(values, self.learnt[f"axis{i}"], np.arange(image.shape[i]))
            for i, values in enumerate(case.attributes.T)
        ]
        return np.asarray(ndimage.map_coordinates(image, cells, order=1, mode="nearest"))


class MovingAverage(GridFilter[MovingAverageOptions]):
    def filtered(self, image: Array) -> Array:
        return np.asarray(ndimage.uniform_filter(image, self.options.taps, mode="reflect"))


class Gaussian(GridFilter[GaussianOptions]):
    def filtered(self, image: Array) -> Array:
        return np.asarray(ndimage.gaussian_filter(image, self.options.sigma, mode="reflect"))
