"""Training of the default refiner.

f is linear in its weights, so the labels-only solution is closed-form. The trainable `step`
moves away from it along posterior-whitened directions, where the loss is nearly round.
"""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np
import torch
from scipy import sparse

from fairaudit.contract import Array, Batch, Layout, Rows
from fairaudit_plugins.refiners.gp import crossed
from fairaudit_plugins.refiners.gp.function import Outskirts, curve_inputs, plain_blocks
from fairaudit_plugins.spectral import posterior
from fairaudit_plugins.spectral.basis import Basis, pair_size
from fairaudit_plugins.spectral.posterior import Guess, LinearSystem, Term

CHUNK = 5_000  # rows of the design that are held at once
CURVE_COLUMNS = 192  # for the attributes' curves together, and SURFACE_COLUMNS for all surfaces:
SURFACE_COLUMNS = 360  # enough for the paper's finest waves, and still quick to factor
SIDE_CURVE_SIZE = 12  # sines for the score, and for each of a few features
FEATURE_COLUMNS = 100  # for the curves of many features together
RANDOM_STARTS = 4
LONG_TAIL = 2.5  # standard deviations. In a product, one noisy label beyond it would rule the fit
# The amplitude expected of the constant and of each block, in standard deviations of the score.
TYPICAL = {"constant": 0.3, "estimate": 0.3, "squares": 0.05, "slopes": 0.05}
USUAL = 0.1
# A start from the score holds people's own merit, which noisy labels can hardly improve on. So
# anything but a plain trend is expected to be smaller, and a few labels cannot unlearn that.
FROM_SCORE = {"trend": 0.1, "start": 0.1, "features": 0.1, "group": 0.1}
MODEST = 0.04
USUAL_GAP = 0.45  # a score that is closer to its labels than this has that much less to correct
SURE, UNSURE = 0.3, 1.5  # the spread of an amplitude's prior, in its logarithm
HALFWAY_LABELS = 150  # that take it halfway from the one to the other
TIED = 0.01  # without labels, how far f may move a start that the reference has already placed
NOISY = 0.05  # labels that miss by this much, and number MANY_LABELS, need no search as exact ones
MANY_LABELS = 200

# Noisy labels with a gentle bias, and exact labels of an intricate fair score.
GUESSES = (
    Guess(noise=0.5, amplitude=0.1, length=0.5),
    Guess(noise=0.02, amplitude=0.2, length=0.2, smoothness=8.0),
    Guess(noise=0.002, amplitude=0.2, length=0.12, smoothness=30.0),
)


@dataclass(frozen=True)
class BatchArrays:
    """A batch as numpy."""

    rows: Rows
    estimate: Array
    start: Array

    @classmethod
    def of(cls, batch: Batch) -> BatchArrays:
        attributes, features, score, estimate, start = (
            tensor.detach().cpu().numpy()
            for tensor in (
                batch.attributes,
                batch.features,
                batch.score,
                batch.estimate,
                batch.start,
            )
        )
        return cls(Rows(score, tuple(attributes.T), tuple(features.T)), estimate, start)

    @property
    def is_smoothed(self) -> bool:
        """Whether the start is a local estimate, and not the score or a map of it."""
        return np.array_equal(self.start, self.estimate) and not self.is_raw

    @property
    def is_raw(self) -> bool:
        return np.array_equal(self.start, self.rows.score)

    def blocks(self, basis: Basis) -> dict[str, list[Array]]:
        return {
            "constant": [np.ones(len(self.start))],
            **plain_blocks(self.rows, self.estimate, self.start, basis),
            "crossed": crossed.columns(basis.crossed, self.inputs()),
        }

    def inputs(self) -> list[Array]:
        return curve_inputs(self.rows, self.start)

    def designs(self, basis: Basis) -> Iterator[tuple[slice, Array]]:
        """f's columns, a chunk of rows at a time."""
        for first in range(0, len(self.start), CHUNK):
            chunk = slice(first, first + CHUNK)
            part = BatchArrays(self.rows.at(chunk), self.estimate[chunk], self.start[chunk])
            plain = [column for block in part.blocks(basis).values() for column in block]
            yield chunk, basis.design(plain, part.inputs())


@dataclass
class Subspace:
    """The directions that f may take: its weights are `loadings` @ standard normal coefficients.

    The networks of one fit share it, with its design on the batch that they train on.
    """

    basis: Basis
    loadings: sparse.csc_array
    outskirts: Outskirts | None = None
    _last: tuple[Batch, torch.Tensor, torch.Tensor] | None = field(default=None, repr=False)

    def __deepcopy__(self, memo: object) -> Subspace:
        return self

    def linear(self, batch: Batch) -> tuple[torch.Tensor, torch.Tensor]:
        """Return (offset, design), where the output is offset + design @ coefficients."""
        if self._last is None or self._last[0] is not batch:
            columns = BatchArrays.of(batch)
            design = np.vstack([part @ self.loadings for _, part in columns.designs(self.basis)])
            offset = columns.start
            if self.outskirts:
                offset = self.outskirts(columns.rows, offset, offset)
                design *= 1 - self.outskirts.share(columns.rows)[:, None]
            tensors = [torch.from_numpy(array).to(batch.start) for array in (offset, design)]
            self._last = batch, tensors[0], tensors[1]
        return self._last[1:]


class GpNetwork(torch.nn.Module):
    """f as a torch module, whose coefficients are origin + whitening @ step."""

    origin: torch.Tensor
    whitening: torch.Tensor

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self.layout = layout
        self.span: Subspace | None = None
        self.noise = 1.0
        self.trend_removed: Array | None = None  # an origin, for fits without labels

    def _place(self, origin: Array, whitening: Array) -> None:
        self.register_buffer("origin", torch.tensor(origin))
        self.register_buffer("whitening", torch.tensor(whitening))
        self.step = torch.nn.Parameter(torch.zeros(whitening.shape[1], dtype=torch.float64))

    def _coefficients(self) -> torch.Tensor:
        return self.origin + self.whitening @ self.step

    def forward(self, batch: Batch) -> torch.Tensor:
        if self.span is None:
            return batch.start
        offset, design = self.span.linear(batch)
        return offset + design @ self._coefficients()

    def penalty(self) -> torch.Tensor:
        return self.noise * self._coefficients().square().sum()

    def initialise(self, population: Batch, labelled: Batch, fair: torch.Tensor) -> None:
        if len(fair):
            weight = torch.ones_like(fair) if labelled.weight is None else labelled.weight
            self._fit_labels(
                BatchArrays.of(population),
                BatchArrays.of(labelled),
                *(t.cpu().numpy() for t in (fair, weight)),
            )
        else:
            self._keep_low_order(BatchArrays.of(population))

    def _terms(self, labelled: BatchArrays, basis: Basis, gaps: Array) -> list[Term]:
        """The prior on f. Each group's columns share one amplitude."""
        widths = [(name, len(block)) for name, block in labelled.blocks(basis).items()]
        widths[-2:] = [("features", widths[-2][1] - sum(self.layout.groups))]
        widths += [("group", width) for width in self.layout.groups]
        widths += [("crossed", width) for width in crossed.widths(self.layout, basis.crossed)]
        typical, usual, spread = TYPICAL, USUAL, UNSURE
        if not labelled.is_smoothed:
            labels = len(labelled.start)
            size = float(np.clip(gaps.std() / USUAL_GAP, 1e-3, 1))
            typical = {name: size * amplitude for name, amplitude in FROM_SCORE.items()}
            typical, usual = typical | {"constant": TYPICAL["constant"]}, size * MODEST
            spread = SURE + (UNSURE - SURE) * labels / (labels + HALFWAY_LABELS)
        terms = [
            Term(width, None, typical.get(name, usual), UNSURE if name == "constant" else spread)
            for name, width in widths
        ]
        return terms + [Term(len(f), f, usual, spread) for f in basis.frequencies()]

    def _fit_labels(
        self, population: BatchArrays, labelled: BatchArrays, fair: Array, weight: Array
    ) -> None:
        """Tune the prior by marginal likelihood, and start at the labels' posterior mean."""
        count, earlier = self.layout.attributes, None
        if self.span is not None and self.span.basis.curves():
            # The earlier correction becomes one more column: the labels say how much still holds.
            basis, earlier = self.span.basis, self._weights(self.span)
        else:
            sizes = [CURVE_COLUMNS // max(count, 2)] * count
            numeric = sum(len(np.unique(column[:1000])) > 2 for column in population.rows.features)
            per_feature = int(np.clip(FEATURE_COLUMNS // max(numeric, 1), 3, SIDE_CURVE_SIZE))
            dummies = sum(self.layout.groups)
            sizes += [
                *[per_feature] * (self.layout.features - dummies),
                *[0] * dummies,
                SIDE_CURVE_SIZE,
            ]
            basis = Basis.over(population.inputs(), sizes, count, pair_size(count, SURFACE_COLUMNS))
            basis = replace(basis, crossed=crossed.table_for(self.layout, labelled.inputs()))
            basis = basis if labelled.is_smoothed else replace(basis, far=LONG_TAIL)
        terms = self._terms(labelled, basis, fair - labelled.start)
        columns = sparse.eye_array(sum(term.columns for term in terms), format="csc")
        if earlier is not None:
            terms.append(Term(1, typical=0.5))
            columns = sparse.hstack([columns, sparse.csc_array(earlier[:, None])], format="csc")

        def chunks() -> Iterator[LinearSystem]:
            for chunk, design in labelled.designs(basis):
                if earlier is not None:
                    design = np.column_stack([design, design @ earlier])
                root = np.sqrt(weight[chunk])
                design *= root[:, None]
                yield LinearSystem.of(design, root * (fair[chunk] - labelled.start[chunk]))

        regression = reduce(add, chunks())
        best = posterior.fit(regression, terms, GUESSES[:1])
        if labelled.is_smoothed or (len(fair) < MANY_LABELS and best.noise < NOISY**2):
            others = posterior.fit(regression, terms, GUESSES[1:])
            best = min(best, others, key=lambda fit: fit.cost)
        outskirts = None
        # Where features or a person's own score count, a plain trend would lose them.
        if labelled.is_smoothed and best.noise < NOISY**2 and not self.layout.features:
            attributes = list(map(np.append, population.rows.attributes, labelled.rows.attributes))
            outskirts = Outskirts.of(attributes, labelled.rows, fair - labelled.start, weight)
        loadings = columns[:, best.active]
        loadings.data *= np.repeat(best.scales, np.diff(loadings.indptr))
        self.span = Subspace(basis, loadings, outskirts)
        self.noise = best.noise
        self._place(best.mean, best.whitening())

    def _keep_low_order(self, population: BatchArrays) -> None:
        """Without labels: a constant, linear and product terms, and a rescaling of a raw score.

        A raw score holds individual merit, so it is changed as little as the reference allows.
        """
        inputs = population.inputs()
        basis = Basis.over(inputs, [0] * len(inputs), paired=0, pair_size=1)
        blocks = list(population.blocks(basis).values())
        spreads = [10.0, 0.1, 0.1, 1.0] if population.is_raw else [10.0, 10.0, 10.0]
        placed = not (population.is_raw or population.is_smoothed)
        spreads = [TIED] * len(spreads) if placed else spreads
        scales = np.repeat(spreads, [len(block) for block in blocks[: len(spreads)]])
        loadings = np.eye(sum(map(len, blocks)), len(scales)) * scales
        self.span = Subspace(basis, sparse.csc_array(loadings))
        self._place(0 * scales, np.diag(1 / scales))
        if placed:
            return
        low_order = np.column_stack([column for block in blocks[:3] for column in block])
        trend = np.linalg.lstsq(low_order, population.start, rcond=None)[0]
        self.trend_removed = -np.pad(trend, (0, len(scales) - len(trend))) / scales

    def unsupervised_starts(self, rng: np.random.Generator) -> Iterator[torch.nn.Module]:
        """No correction; without labels also the trend removed, whole and in random parts."""
        origins, whitening = [np.zeros(len(self.origin))], np.eye(len(self.origin))
        if (trend := self.trend_removed) is not None:
            parts = [trend * rng.uniform(0, 1.5, len(trend)) for _ in range(RANDOM_STARTS)]
            origins, whitening = [*origins, trend, *parts], self.whitening.cpu().numpy()
        for origin in origins:
            start = copy.deepcopy(self)
            start._place(origin, whitening)
            yield start

    def _weights(self, span: Subspace) -> Array:
        return np.asarray(span.loadings @ self._coefficients().detach().cpu().numpy())

    def state_dict(self, *args: Any, **kwargs: Any) -> Any:
        """Only the basis and the final weights: the whitening matters during training alone."""
        if self.span is None:
            return {}
        state = self.span.basis.state() | {"weights": self._weights(self.span)}
        state |= vars(self.span.outskirts) if self.span.outskirts else {}
        return {name: torch.tensor(value) for name, value in state.items()}

    def load_state_dict(self, state_dict: Mapping[str, Any], *args: Any, **kwargs: Any) -> None:
        state = {name: value.cpu().numpy() for name, value in state_dict.items()}
        self.span = Subspace(
            Basis.restored(state),
            sparse.csc_array(state["weights"][:, None]),
            Outskirts.restored(state),
        )
        self._place(np.ones(1), np.zeros((1, 1)))
