"""The default local estimator: linear and product terms, a curve per attribute, pair surfaces."""

from functools import reduce
from operator import add

import numpy as np

from fairaudit.contract import Array, Case, Options, Rows
from fairaudit.contract.formula import Formula
from fairaudit.cores import side_by_side
from fairaudit_plugins.spectral import posterior
from fairaudit_plugins.spectral.basis import Basis, Columns, clamped, combined, pair_size, products
from fairaudit_plugins.spectral.posterior import Guess, LinearSystem, Term
from fairaudit_plugins.stateful import ByFormula

MAX_ROWS = 10_000  # a sample this large pins the surfaces well below the score's own noise
CHUNK = 2_500  # rows of the design that one core works on at a time
CURVE_COLUMNS = 256  # for all curves together, and SURFACE_COLUMNS for all surfaces: each step
SURFACE_COLUMNS = 620  # of the prior's search factors a matrix of that size


def _plain(inputs: Columns) -> list[list[Array]]:
    """Return the blocks of linear, product and squared columns."""
    return [list(inputs), products(inputs), [column * column for column in inputs]]


class Smoother(ByFormula[Options]):
    """An additive Gaussian-process regression of the score on the attributes and their pairs."""

    def fit(self, case: Case, rng: np.random.Generator) -> None:
        if len(case) > MAX_ROWS:
            case = case.take(np.sort(rng.choice(len(case), MAX_ROWS, replace=False)))
        rows, count = case.attributes.shape
        spread = case.attributes.std(axis=0)
        self.learnt = {
            "attribute_scale": np.stack(
                [case.attributes.mean(axis=0), np.where(spread, spread, 1)]
            ),
            "score_scale": np.array([case.score.mean(), case.score.std() or 1.0]),
        }
        inputs = self._standardised(list(case.attributes.T))
        centre, scale = self.learnt["score_scale"]
        # Rounded, so that the score's unit cannot steer the search through rounding error.
        target = np.round((case.score - centre) / scale * 2**24) / 2**24
        curve_size = int(np.clip(1.3 * np.sqrt(rows), 16, CURVE_COLUMNS / max(count, 2)))
        surface_size = pair_size(count, np.clip(rows / 16, 60, SURFACE_COLUMNS))
        basis = Basis.over(inputs, [curve_size] * count, count, surface_size)

        def chunk_from(first: int) -> LinearSystem:
            values, *part = (column[first : first + CHUNK] for column in (target, *inputs))
            plain = [column for block in _plain(part) for column in block]
            return LinearSystem.of(basis.design([np.ones(len(values)), *plain], part), values)

        terms = [Term(size, typical=0.3) for size in (1, *map(len, _plain(inputs)))]
        terms += [Term.smooth(frequencies) for frequencies in basis.frequencies()]
        guess = Guess(noise=0.6, amplitude=0.2, length=0.15)
        regression = reduce(add, side_by_side(chunk_from, range(0, rows, CHUNK)))
        weights = posterior.fit(regression, terms, [guess]).weights()
        self.learnt |= {"weights": weights, **basis.state()}

    def _standardised(self, attributes: Columns) -> list[Array]:
        scales = zip(attributes, *self.learnt["attribute_scale"], strict=True)
        return [clamped((values - centre) / scale) for values, centre, scale in scales]

    def formula(self) -> Formula:
        centre, scale = self.learnt["score_scale"]
        weights, count = scale * self.learnt["weights"], self.learnt["attribute_scale"].shape[1]
        level, slopes, smooth = np.split(weights, [1, 1 + count * (count + 3) // 2])
        series, constant = Basis.restored(self.learnt).series(smooth), float(centre + level[0])

        def estimate(rows: Rows) -> Array:
            inputs = self._standardised(rows.attributes)
            plain = [column for block in _plain(inputs) for column in block]
            return series(inputs, combined(plain, slopes, rows.score * 0 + constant))

        return estimate
