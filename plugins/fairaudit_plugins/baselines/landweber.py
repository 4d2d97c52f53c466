"""Instrumental regression: solve E[φ(x) | Z] = E[Y | Z] by φ ← φ + c·T*(r − Tφ).

Equation 7 of the paper prints this step with the opposite sign, which diverges.
"""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from fairaudit.contract import Array, Case, Finding
from fairaudit_plugins.baselines import LandweberOptions
from fairaudit_plugins.baselines.local_linear import LocalLinear, planes_at
from fairaudit_plugins.stateful import Stateful

WEAK_F = 10  # the usual rule of thumb for a first-stage F statistic
# Of the score's own bandwidth in x. A wider T* regularises, so it is chosen with the stop.
WIDENINGS = (2, 4, 8)


def _first_stage(case: Case) -> tuple[Array, float]:
    """One instrument index per attribute, and the weakest attribute's F statistic."""
    instruments = case.instruments - case.instruments.mean(axis=0)
    attributes = case.attributes - case.attributes.mean(axis=0)
    spread = instruments.std(axis=0)
    instruments = instruments / np.where(spread, spread, 1)
    index = instruments @ np.linalg.lstsq(instruments, attributes, rcond=None)[0]
    rows, count = instruments.shape
    explained, residual = (index**2).sum(axis=0), ((attributes - index) ** 2).sum(axis=0)
    strength = (
        explained / count / np.maximum(residual / max(rows - count - 1, 1), 1e-12 * explained)
    )
    return (instruments if count <= attributes.shape[1] else index), float(strength.min())


class Landweber(Stateful[LandweberOptions]):
    ignores = ("labels", "reference")

    def fit(self, case: Case, rng: np.random.Generator) -> None:
        index, strength = _first_stage(case)
        score = case.score - case.score.mean()
        given_z, given_x = LocalLinear(index, score), LocalLinear(case.attributes, score)
        paths = (self._path(given_z, given_x, factor * given_x.bandwidth) for factor in WIDENINGS)
        _, iterations, planes = min(chain(*paths), key=lambda point: point[0])
        self.learnt = given_x.grid | {
            "planes": planes,
            "mean": np.array(case.score.mean()),
            "iterations": np.array(iterations),
            "strength": np.array(strength),
            "spare_instruments": np.array(case.instruments.shape[1] - case.attributes.shape[1]),
        }

    def _path(
        self, given_z: LocalLinear, given_x: LocalLinear, bandwidth: float
    ) -> Iterator[tuple[float, int, Array]]:
        """After each iteration: the leave-one-out error of Tφ, the iteration, and φ's planes."""
        # From means over the instruments' cells, through T and then T*, to planes in x.
        through_t = (given_x.means @ given_z.planes).toarray() @ given_z.smoother
        step = self.options.step * given_x.smoother_at(bandwidth) @ through_t
        round_trip = (given_z.means @ given_x.planes) @ step
        identity = np.eye(len(round_trip))
        unexplained, total = identity, np.zeros(len(identity))
        for iteration in range(1, self.options.max_iterations + 1):
            total = total + unexplained @ given_z.target_means
            unexplained = unexplained - round_trip @ unexplained
            error = given_z.left_out_error(given_z.levels @ (identity - unexplained))
            yield error, iteration, step @ total

    def estimate(self, case: Case) -> Array:
        values = planes_at(case.attributes, self.learnt) @ self.learnt["planes"]
        return np.asarray(self.learnt["mean"] + values)

    def findings(self) -> Iterator[Finding]:
        if self.learnt["strength"] < WEAK_F:
            cause = (
                f"they barely move the attributes (first-stage F = {self.learnt['strength']:.1f})"
            )
        elif self.learnt["spare_instruments"] < 0:
            cause = "there are fewer of them than attributes"
        else:
            return
        yield Finding(
            "weak-instruments",
            f"The instruments are weak: {cause}. Do not rely on the iv-landweber estimate.",
        )
