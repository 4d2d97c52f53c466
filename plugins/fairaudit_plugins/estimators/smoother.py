"""The default local estimator: linear and product terms, a curve per attribute, pair surfaces."""

import numpy as np
import torch

from fairaudit.contract import Array, Case, Options
from fairaudit_plugins.spectral import posterior
from fairaudit_plugins.spectral.basis import Basis, low_order, pair_size
from fairaudit_plugins.spectral.posterior import Guess, Regression, Term
from fairaudit_plugins.stateful import Stateful

MAX_ROWS = 50_000
CHUNK = 5_000


class Smoother(Stateful[Options]):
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
        inputs = self._standardised(case)
        centre, scale = self.learnt["score_scale"]
        # Rounded, so that the score's unit cannot steer the search through rounding error.
        target = np.round((case.score - centre) / scale * 2**24) / 2**24
        curve_size = int(np.clip(1.3 * np.sqrt(rows), 16, 256 / max(count, 2)))
        surface_size = pair_size(count, np.clip(rows / 16, 60, 620))
        basis = Basis.over(inputs.numpy(), [curve_size] * count, count, surface_size)
        regression = Regression(
            (np.hstack([torch.hstack(_plain(part)).numpy(), basis.design(part)]), values.numpy())
            for part, values in zip(
                inputs.split(CHUNK), torch.from_numpy(target).split(CHUNK), strict=True
            )
        )
        terms = [Term(block.shape[1], typical=0.3) for block in _plain(inputs[:1])]
        terms += [Term.smooth(frequencies) for frequencies in basis.frequencies()]
        guess = Guess(noise=0.6, amplitude=0.2, length=0.15)
        weights = posterior.fit(regression, terms, [guess]).weights()
        self.learnt |= {"weights": weights, **basis.state()}

    def _standardised(self, case: Case) -> torch.Tensor:
        centre, scale = self.learnt["attribute_scale"]
        return torch.from_numpy(np.clip((case.attributes - centre) / scale, -10, 10))

    def estimate(self, case: Case) -> Array:
        inputs, weights = self._standardised(case), torch.tensor(self.learnt["weights"])
        plain = torch.hstack(_plain(inputs))
        fitted = (plain * weights[: plain.shape[1]]).sum(dim=1)
        fitted += Basis.restored(self.learnt).evaluate(inputs, weights[plain.shape[1] :])
        centre, scale = self.learnt["score_scale"]
        return np.asarray(centre + scale * fitted.numpy())


def _plain(inputs: torch.Tensor) -> list[torch.Tensor]:
    return [inputs.new_ones(len(inputs), 1), *low_order(inputs), inputs**2]
