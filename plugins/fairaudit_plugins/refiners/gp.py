"""The default refiner: G = start + f, with a Gaussian-process prior on f as the penalty.

f is linear in its weights, so the labels-only solution is closed-form. The trainable `step`
moves away from it along posterior-whitened directions, where the loss is nearly round.
"""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from scipy import linalg

from fairaudit.contract import Array, Batch, Layout, Options, Training
from fairaudit_plugins.spectral import posterior
from fairaudit_plugins.spectral.basis import Basis, low_order, pair_size
from fairaudit_plugins.spectral.posterior import Guess, Regression, Term

CHUNK = 5_000
SIDE_CURVE_SIZE = 12  # sines for the score and for each feature
RANDOM_STARTS = 4
TYPICAL = (0.3, 0.1, 0.1, 0.1, 0.3, 0.1, 0.05, 0.05, 0.1)  # amplitude of each block of `_plain`

# Noisy labels with a gentle bias, and exact labels of an intricate fair score.
GUESSES = (
    Guess(noise=0.5, amplitude=0.1, length=0.5),
    Guess(noise=0.02, amplitude=0.2, length=0.2, smoothness=8.0),
    Guess(noise=0.002, amplitude=0.2, length=0.12, smoothness=30.0),
)


class GpRefiner:
    training = Training(optimizer="lbfgs", epochs=40)

    def __init__(self, options: Options) -> None:
        """There are no options: the labels set the prior."""

    def build(self, layout: Layout, rng: np.random.Generator) -> torch.nn.Module:
        return GpNetwork()


def _plain(batch: Batch) -> list[torch.Tensor]:
    """Blocks of columns, each of which shares one prior amplitude."""
    attributes, start = batch.attributes.clamp(-10, 10), batch.start[:, None]
    return [
        torch.ones_like(start),
        *low_order(attributes),
        start,
        batch.estimate[:, None],
        (batch.score - batch.estimate)[:, None],
        attributes**2,
        attributes * start.clamp(-10, 10),
        batch.features.clamp(-10, 10),
    ]


def _inputs(batch: Batch) -> torch.Tensor:
    return torch.hstack([batch.attributes, batch.features, batch.start[:, None]])


class GpNetwork(torch.nn.Module):
    """weights = loadings @ (origin + whitening @ step); the bracket is a priori standard normal."""

    loadings: torch.Tensor
    origin: torch.Tensor
    whitening: torch.Tensor

    def __init__(self) -> None:
        super().__init__()
        self.basis: Basis | None = None
        self.noise = 1.0
        self.other_origins: list[Array] = []

    def _place(self, loadings: Array, origin: Array, whitening: Array) -> None:
        for name, value in {"loadings": loadings, "origin": origin, "whitening": whitening}.items():
            self.register_buffer(name, torch.tensor(value))
        self.step = torch.nn.Parameter(torch.zeros(whitening.shape[1], dtype=torch.float64))

    def _coefficients(self) -> torch.Tensor:
        return self.origin + self.whitening @ self.step

    def _weights(self) -> torch.Tensor:
        return self.loadings @ self._coefficients()

    def forward(self, batch: Batch) -> torch.Tensor:
        if self.basis is None:
            return batch.start
        weights, plain = self._weights(), torch.hstack(_plain(batch))
        smooth = self.basis.evaluate(_inputs(batch), weights[plain.shape[1] :])
        return batch.start + (plain * weights[: plain.shape[1]]).sum(dim=1) + smooth

    def penalty(self) -> torch.Tensor:
        return self.noise * self._coefficients().square().sum()

    def initialise(self, population: Batch, labelled: Batch, fair: torch.Tensor) -> None:
        if len(fair):
            self._fit_labels(population, labelled, fair)
        else:
            self._keep_low_order(population)

    def _fit_labels(self, population: Batch, labelled: Batch, fair: torch.Tensor) -> None:
        count, earlier = labelled.attributes.shape[1], None
        if self.basis is not None and self.basis.paired:
            # The earlier correction becomes one more column: the labels say how much still holds.
            basis, earlier = self.basis, self._weights().detach().cpu().numpy()
        else:
            inputs = _inputs(population).cpu().numpy()
            sizes = [192 // max(count, 2)] * count + [SIDE_CURVE_SIZE] * (inputs.shape[1] - count)
            basis = Basis.over(inputs, sizes, count, pair_size(count, 360))
        blocks = _plain(labelled)
        terms = [Term(b.shape[1], typical=t) for b, t in zip(blocks, TYPICAL, strict=True)]
        terms += [Term.smooth(frequencies) for frequencies in basis.frequencies()]
        columns = np.eye(sum(term.columns for term in terms))
        if earlier is not None:
            terms.append(Term(1, typical=0.5))
            columns = np.column_stack([columns, earlier])

        def chunks() -> Iterator[tuple[Array, Array]]:
            parts = torch.hstack(blocks), _inputs(labelled), fair - labelled.start
            for plain, inputs, target in zip(*(p.cpu().split(CHUNK) for p in parts), strict=True):
                design = np.hstack([plain.numpy(), basis.design(inputs)])
                if earlier is not None:
                    design = np.column_stack([design, design @ earlier])
                yield design, target.numpy()

        found = posterior.fit(Regression(chunks()), terms, GUESSES)
        whitening = linalg.solve_triangular(found.lower, np.eye(len(found.mean)), lower=True).T
        self.basis, self.noise = basis, found.noise
        self._place(columns[:, found.active] * found.scales, found.mean, whitening)

    def _keep_low_order(self, population: Batch) -> None:
        """Without labels: a constant, linear and product terms, and a rescaling of a raw score.

        A raw score holds individual merit, so it is changed as little as the reference allows.
        """
        inputs, blocks = _inputs(population).cpu().numpy(), _plain(population)
        self.basis = Basis.over(inputs, [0] * inputs.shape[1], paired=0, pair_size=1)
        is_raw = torch.equal(population.start, population.score)
        spreads = [10.0, 0.1, 0.1, 1.0] if is_raw else [10.0, 10.0, 10.0]
        scales = np.repeat(spreads, [block.shape[1] for block in blocks[: len(spreads)]])
        plain = torch.hstack(blocks).cpu().numpy()
        self._place(np.eye(plain.shape[1], len(scales)) * scales, 0 * scales, np.diag(1 / scales))
        terms = sum(block.shape[1] for block in blocks[:3])
        trend = np.linalg.lstsq(plain[:, :terms], population.start.cpu().numpy(), rcond=None)[0]
        self.other_origins = [-np.pad(trend, (0, len(scales) - terms)) / scales]

    def unsupervised_starts(self, rng: np.random.Generator) -> Iterator[torch.nn.Module]:
        """No correction; without labels also the trend removed, whole and in random parts."""
        origins = [np.zeros(len(self.origin)), *self.other_origins]
        for trend in self.other_origins:
            origins += [trend * rng.uniform(0, 1.5, len(trend)) for _ in range(RANDOM_STARTS)]
        whitening = self.whitening if self.other_origins else torch.eye(len(self.origin)).double()
        for origin in origins:
            start = copy.deepcopy(self)
            start._place(self.loadings.cpu().numpy(), origin, whitening.cpu().numpy())
            yield start

    def state_dict(self, *args: Any, **kwargs: Any) -> Any:
        """Only the basis and the final weights: the whitening matters during training alone."""
        if self.basis is None:
            return {}
        state = {name: torch.tensor(value) for name, value in self.basis.state().items()}
        return state | {"weights": self._weights().detach()}

    def load_state_dict(self, state_dict: Mapping[str, Any], *args: Any, **kwargs: Any) -> None:
        state = {name: value.cpu().numpy() for name, value in state_dict.items()}
        self.basis = Basis.restored(state)
        self._place(state["weights"][:, None], np.ones(1), np.zeros((1, 1)))
