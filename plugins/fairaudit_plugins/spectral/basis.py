"""A fixed sine basis for curves and pairwise surfaces, evaluated through lookup tables.

On a bounded interval, a stationary Gaussian process is a sine series whose coefficients are
independent, with the kernel's spectrum as their variances (Solin and Särkkä, "Hilbert space
methods for reduced-rank Gaussian process regression"). The basis never changes while the prior
is tuned, and a fitted series collapses into tables, so a prediction costs a few lookups.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import combinations

import numpy as np

from fairaudit.contract import Array, State, lookup

DOMAIN = 1.6  # the sines vanish here; the training rows span [-1, 1]
REACH = 1.3  # beyond this, curves and surfaces stay level
CURVE_POINTS = 2049  # with these many points, a table misses its finest sine by under 1%
SURFACE_POINTS = 129
FAR = 10  # standard deviations, beyond which an input moves nothing further

Columns = Sequence[Array]


def _frequencies(count: int) -> Array:
    return np.arange(1, count + 1) * np.pi / (2 * DOMAIN)


@cache
def _sines(points: int, count: int) -> Array:
    return np.sin(np.outer(np.linspace(-REACH, REACH, points) + DOMAIN, _frequencies(count)))


@cache
def _pair_modes(count: int) -> tuple[Array, Array]:
    """Index pairs inside a quarter disc of frequencies."""
    first, second = np.indices((count, count)).reshape(2, -1)
    inside = np.hypot(first + 1, second + 1) <= count + 0.5
    return first[inside], second[inside]


def _steps(table: Array) -> Array:
    """Return the difference from each point to the next, and zero for the last."""
    steps = np.zeros_like(table)
    np.subtract(table[..., 1:], table[..., :-1], out=steps[..., :-1])
    return steps


def _between(position: Array, points: int) -> tuple[Array, Array]:
    """The table's point below each position in [0, 1], and the way from it to the next."""
    index = position * (points - 1)
    below = np.floor(index)
    return below.astype(np.int64), index - below


@cache
def _sine_tables(points: int, count: int) -> tuple[Array, Array]:
    """Return the sines and their steps, each with shape (sine, point)."""
    table = np.ascontiguousarray(_sines(points, count).T)
    return table, _steps(table)


def _sines_at(position: Array, points: int, out: Array) -> Array:
    """Write the interpolated sines into `out`, of shape (sine, position), and return it."""
    (below, share), (table, steps) = _between(position, points), _sine_tables(points, len(out))
    steps.take(below, axis=1, out=out, mode="clip")  # in which mode numpy writes without a buffer
    out *= share
    out += table.take(below, axis=1, mode="clip")
    return out


def clamped(values: Array, far: float = FAR) -> Array:
    inside: Array = np.clip(values, -far, far)
    return inside


def _arcsinh(values: Array) -> Array:
    """Return arcsinh by its logarithm, which is several times faster. Far out, it stays level."""
    inside = clamped(values, 10 * FAR)  # well beyond REACH, for any warp
    warped: Array = np.log(inside + np.sqrt(inside * inside + 1))
    return warped


def products(columns: Columns) -> list[Array]:
    return [first * second for first, second in combinations(columns, 2)]


@dataclass(frozen=True)
class Basis:
    """A curve for each input, and a surface for each pair of the first `paired` inputs.

    `warp` holds each input's centre, width, and the middle and half-range after asinh, which
    draws in long tails while leaving an evenly spread input almost linear. Beyond `far`, an input
    adds nothing more to the products and squares that go with the series. `crossed` lists the
    products of inputs that the refiner adds to those.
    """

    warp: Array
    curve_sizes: Array
    paired: int
    pair_size: int
    far: float = FAR
    crossed: Array = field(default_factory=lambda: np.zeros((0, 4)))

    @classmethod
    def over(
        cls, inputs: Columns, curve_sizes: Sequence[int], paired: int, pair_size: int
    ) -> Basis:
        """Return a basis that spans these inputs. An input with two values gets no curve."""
        warp, sizes = np.empty((4, len(inputs))), np.zeros(len(inputs), dtype=int)
        for axis, values in enumerate(inputs):
            ordered = np.sort(values)
            low, centre, high = np.quantile(ordered, [0.05, 0.5, 0.95])
            width = 1.2 * (high - low if high > low else max(np.ptp(ordered), 1e-12))
            first, last = np.arcsinh(clamped((ordered[[0, -1]] - centre) / width))
            warp[:, axis] = centre, width, (first + last) / 2, max((last - first) / 2, 1e-6)
            distinct = 1 + np.count_nonzero(np.diff(ordered))
            sizes[axis] = min(curve_sizes[axis], 3 * distinct) if distinct > 2 else 0
        return cls(warp, sizes, paired, pair_size)

    @classmethod
    def restored(cls, state: State) -> Basis:
        paired, pair_size = map(int, state["pairs"])
        basis = cls(state["warp"], state["curve_sizes"], paired, pair_size, float(state["far"]))
        return replace(basis, crossed=state.get("crossed", basis.crossed))

    def state(self) -> State:
        pairs, far = np.array([self.paired, self.pair_size]), np.array(self.far, dtype=float)
        state = {"warp": self.warp, "curve_sizes": self.curve_sizes, "pairs": pairs, "far": far}
        return state | ({"crossed": self.crossed} if len(self.crossed) else {})

    def curves(self) -> list[tuple[int, int]]:
        """(input, number of sines) for each curve."""
        return [(axis, int(size)) for axis, size in enumerate(self.curve_sizes) if size]

    def pairs(self) -> list[tuple[int, int]]:
        return list(combinations(range(self.paired), 2))

    def frequencies(self) -> list[Array]:
        """For each curve and then each surface, its columns' frequencies: shape (column, axis)."""
        single = _frequencies(self.pair_size)
        surface = np.column_stack([single[modes] for modes in _pair_modes(self.pair_size)])
        curves = [_frequencies(size)[:, None] for _, size in self.curves()]
        return curves + [surface] * len(self.pairs())

    def _position(self, inputs: Columns, axis: int) -> Array:
        """Return an input, warped onto [0, 1]: 0 at −REACH, and 1 at REACH."""
        centre, width, middle, half = self.warp[:, axis].tolist()
        warped = (_arcsinh((inputs[axis] - centre) / width) - middle) / (2 * half * REACH)
        position: Array = np.clip(warped + 0.5, 0, 1)
        return position

    def design(self, plain: Columns, inputs: Columns) -> Array:
        """The `plain` columns, then those whose product with the weights is the series."""
        widths, rows = np.bincount(_pair_modes(self.pair_size)[0]).tolist(), len(plain[0])
        sizes = [len(plain), *(size for _, size in self.curves()), *widths * len(self.pairs())]
        design = np.empty((sum(sizes), rows))  # built by columns, which is several times faster
        blocks = iter(np.split(design, np.cumsum(sizes[:-1], dtype=int)))
        np.stack(plain, out=next(blocks))
        position = cache(partial(self._position, inputs))
        for axis, _ in self.curves():
            _sines_at(position(axis), CURVE_POINTS, next(blocks))
        sines = [
            _sines_at(position(axis), SURFACE_POINTS, np.empty((self.pair_size, rows)))
            for axis in range(self.paired)
        ]
        for i, j in self.pairs():
            for sine, width in zip(sines[i], widths, strict=True):
                np.multiply(sine, sines[j][:width], out=next(blocks))
        return design.T

    def series(self, weights: Array) -> Callable[[Columns, Array], Array]:
        """A formula that adds the series with these weights, at the inputs, to a running total."""
        blocks = iter(np.split(weights, np.cumsum([len(f) for f in self.frequencies()])))
        curves, surfaces = {}, {}
        for axis, size in self.curves():
            if (block := next(blocks)).any():
                table = _sines(CURVE_POINTS, size) @ block
                curves[axis] = table, _steps(table)
        sines = _sines(SURFACE_POINTS, self.pair_size)
        for pair in self.pairs():
            modes = np.zeros((self.pair_size, self.pair_size))
            modes[_pair_modes(self.pair_size)] = next(blocks)
            if modes.any():
                # With one more row, since a position on the last one looks up the next too.
                table = np.vstack([sines, sines[-1]]) @ modes @ sines.T
                surfaces[pair] = table.ravel(), _steps(table).ravel()
        paired = sorted({axis for pair in surfaces for axis in pair})

        def along(tables: tuple[Array, Array], below: Array, share: Array) -> Array:
            value: Array = lookup(tables[0], below) + lookup(tables[1], below) * share
            return value

        def added(inputs: Columns, total: Array) -> Array:
            position = {axis: self._position(inputs, axis) for axis in {*curves, *paired}}
            for axis, tables in curves.items():
                total = total + along(tables, *_between(position[axis], CURVE_POINTS))
            cell = {axis: _between(position[axis], SURFACE_POINTS) for axis in paired}
            for (i, j), tables in surfaces.items():
                corner = cell[i][0] * SURFACE_POINTS + cell[j][0]
                near = along(tables, corner, cell[j][1])
                far = along(tables, corner + SURFACE_POINTS, cell[j][1])
                total = total + near + (far - near) * cell[i][1]
            return total

        return added


def pair_size(attributes: int, columns: float) -> int:
    """The sines per axis that give all surfaces together about this many columns."""
    pairs = max(attributes * (attributes - 1) // 2, 1)
    return max(int(np.sqrt(4 / np.pi * columns / pairs)), 5)


def combined(columns: Columns, weights: Array, total: Array) -> Array:
    """The total plus each column times its weight."""
    for column, weight in zip(columns, weights.tolist(), strict=True):
        if weight:
            total = total + column * weight
    return total
