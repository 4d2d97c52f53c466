"""Weighted least squares with robust errors, and Gelbach's split of what controls explain."""

from dataclasses import dataclass, replace

import numpy as np

from fairaudit.contract import Array
from fairaudit_plugins.analyses.inference import MANY, Estimate

COLLINEAR = 1e-10  # of the largest eigenvalue of the columns' correlations


@dataclass(frozen=True)
class Design:
    """`solver` maps an outcome to the coefficients. One that is not `identified` is arbitrary."""

    columns: Array
    solver: Array
    identified: Array
    inflation: Array  # of each residual
    unit: Array | None

    @classmethod
    def of(cls, columns: Array, weight: Array, unit: Array | None) -> "Design":
        """`unit` has each row's cluster, if there are any."""
        columns = columns - weight @ columns / weight.sum()
        length = np.sqrt(weight @ columns**2)
        length = np.where(length > 1e-12 * np.sqrt(weight.sum()), length, np.inf)
        scaled = columns / length
        gram = (scaled.T * weight) @ scaled
        inverse = np.linalg.pinv(gram, COLLINEAR, hermitian=True)
        solver = (inverse @ scaled.T) * weight / length[:, None]
        leverage = np.einsum("ij,ji->i", columns, solver) + weight / weight.sum()
        inflation = 1 / np.maximum(1 - leverage, 1e-6)  # HC3, which also serves small clusters well
        return cls(columns, solver, np.diag(inverse @ gram) > 1 - 1e-6, inflation, unit)

    def fit(self, outcome: Array, weight: Array) -> tuple[Array, Array]:
        """The coefficients, and the inflated residuals."""
        slopes = self.solver @ outcome
        return slopes, (
            outcome - weight @ outcome / weight.sum() - self.columns @ slopes
        ) * self.inflation

    def estimate(self, at: int, value: float, influence: Array) -> Estimate:
        if not self.identified[at]:
            return Estimate(np.nan, np.nan)
        if self.unit is not None:
            return Estimate.of(value, influence, self.unit)
        return Estimate(value, np.sqrt(influence @ influence), MANY)

    def coefficient(self, at: int, value: float, residuals: Array) -> Estimate:
        """With what a status needs to know, should the rows that decide it be few."""
        pull, plain = np.abs(self.solver[at]), residuals / self.inflation
        return replace(
            self.estimate(at, value, self.solver[at] * residuals),
            floor=np.sqrt(pull @ pull * np.mean(plain**2)),
            unseen=pull.max() * np.abs(plain).max(),
        )


@dataclass(frozen=True)
class Gaps:
    """For the first columns: the coefficient alone, with the controls, and the difference."""

    raw: list[Estimate]
    adjusted: list[Estimate]
    explained: list[dict[str, Estimate]]


def gaps_of(
    outcome: Array, first: Array, controls: dict[str, Array], weight: Array, unit: Array | None
) -> Gaps:
    """Gelbach (2016): a control explains the gap in its own fitted part, whatever the order."""
    base = Design.of(first, weight, unit)
    full = Design.of(np.hstack([first, *controls.values()]), weight, unit) if controls else base
    (alone, left_alone), (slopes, left) = base.fit(outcome, weight), full.fit(outcome, weight)
    terms = range(first.shape[1])
    explained: list[dict[str, Estimate]] = [{} for _ in terms]
    ends = np.cumsum([first.shape[1], *(block.shape[1] for block in controls.values())])
    for (name, block), begin, end in zip(controls.items(), ends, ends[1:], strict=False):
        part, unexplained = base.fit(block @ slopes[begin:end], weight)
        through_slopes = (base.solver @ block) @ full.solver[begin:end]
        for at in terms:
            explained[at][name] = full.estimate(
                at, part[at], base.solver[at] * unexplained + through_slopes[at] * left
            )
    return Gaps(
        raw=[base.estimate(at, alone[at], base.solver[at] * left_alone) for at in terms],
        adjusted=[full.coefficient(at, slopes[at], left) for at in terms],
        explained=explained,
    )
