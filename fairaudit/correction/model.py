"""What every kind of fitted correction can do, and the simplest kind: a baseline."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from fairaudit.contract import Array, Case, State
from fairaudit.contract.formula import Formula, HasFormula
from fairaudit.correction.curve import Curve
from fairaudit.errors import InputError
from fairaudit.registry import Component

CALIBRATION = "calibration"
CHUNK = 16_384  # rows whose columns stay in the processor's cache through a whole formula


class Model(Protocol):
    """A fitted correction of any kind."""

    def estimate(self, case: Case, reestimate: bool = False) -> Array:
        """Correct each row on its own, unless the local estimator is fitted afresh on the case."""

    def formula(self) -> Formula:
        """The same as plain numpy. Raises `NoFormulaError` if a component offers none."""

    def state(self) -> State:
        """Return the arrays to store."""


class NoFormulaError(InputError):
    def __init__(self, component: Component) -> None:
        super().__init__(f"The {component} has no `formula`, so it cannot be exported to ONNX.")


def in_chunks(compute: Callable[[slice], Array], length: int) -> Array:
    """Compute a column of this length one slice of rows at a time."""
    parts = [compute(slice(first, first + CHUNK)) for first in range(0, length, CHUNK)]
    return np.concatenate([np.empty(0), *parts])


def under(prefix: str, state: State) -> State:
    """Return the arrays whose keys have the prefix, with the prefix removed."""
    return {
        key.removeprefix(prefix): value for key, value in state.items() if key.startswith(prefix)
    }


def prefixed(prefix: str, state: State) -> State:
    return {prefix + key: value for key, value in state.items()}


def fit_component(component: Component, case: Case, seed: int) -> Any:
    """Return an estimator or baseline, fitted repeatably on the case."""
    from fairaudit.correction.runtime import seeded, single_threaded

    fitted = component.create()
    with component.blamed(), single_threaded(), seeded(seed) as rng:
        fitted.fit(case, rng)
    return fitted


def restored_component(component: Component, state: State) -> Any:
    fitted = component.create()
    with component.blamed():
        fitted.restore(state)
    return fitted


def formula_of(component: Component, fitted: Any) -> Formula:
    if not isinstance(fitted, HasFormula):
        raise NoFormulaError(component)
    with component.blamed():
        return fitted.formula()


def require_row_by_row(component: Component) -> None:
    if not component.spec.row_by_row:
        raise InputError(
            f"The {component} works on a whole batch, not row by row. Use --reestimate."
        )


@dataclass(frozen=True)
class CalibratedModel:
    """Another model, behind a curve that maps the score to the labels' unit."""

    curve: Curve
    inner: Model

    def estimate(self, case: Case, reestimate: bool = False) -> Array:
        return self.inner.estimate(case.with_score(self.curve(case.score)), reestimate)

    def formula(self) -> Formula:
        inner = self.inner.formula()
        return lambda rows: inner(replace(rows, score=self.curve(rows.score)))

    def state(self) -> State:
        return {CALIBRATION: self.curve.table, **self.inner.state()}


@dataclass(frozen=True)
class BaselineModel:
    """A fitted baseline, used as the correction."""

    baseline: Component
    fitted: Any

    def estimate(self, case: Case, reestimate: bool = False) -> Array:
        if not reestimate:
            require_row_by_row(self.baseline)
        return self.baseline.estimate(self.fitted, case)

    def formula(self) -> Formula:
        return formula_of(self.baseline, self.fitted)

    def state(self) -> State:
        return prefixed("baseline.", self.baseline.state(self.fitted))
