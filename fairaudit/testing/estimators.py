"""The rules for estimators and baselines. Each docstring is the rule as a failure states it."""

from typing import Any

import numpy as np

from fairaudit.contract import Array, Case, Rows, State
from fairaudit.contract.formula import HasFormula
from fairaudit.correction.model import fit_component
from fairaudit.registry import Component
from fairaudit.testing.samples import (
    require,
    require_close,
    require_no_rows,
    sample_case,
    through_a_file,
)


def _training_case(part: Component) -> Case:
    case = sample_case(part)
    return case if part.spec.kind == "baseline" else case.unsupervised()


def _fitted(part: Component) -> Any:
    return fit_component(part, _training_case(part), seed=1)


def _on_new_rows(part: Component, fitted: Any) -> Array:
    return part.estimate(fitted, sample_case(part, seed=2))


def valid_output(part: Component) -> None:
    """`estimate` returns one finite number per record, also for rows it was not fitted on."""
    _on_new_rows(part, _fitted(part))


def deterministic(part: Component) -> None:
    """All randomness comes from `rng`, so the same seed gives the same estimates."""
    first, second = (_on_new_rows(part, _fitted(part)) for _ in range(2))
    require_close(first, second, "two fits with one seed")


def inputs_unchanged(part: Component) -> None:
    """`fit` and `estimate` leave their case as it was."""
    case = _training_case(part)
    fitted = fit_component(part, case, seed=1)
    require(case.dataset.identical(_training_case(part).dataset), "`fit` changed the case.")
    fitted.estimate(case)
    require(case.dataset.identical(_training_case(part).dataset), "`estimate` changed the case.")


def keeps_coordinates(part: Component) -> None:
    """Estimates come in the order of the case's records, and keep their coordinate."""
    fitted, case = _fitted(part), sample_case(part)
    order = np.random.default_rng(0).permutation(len(case))
    shuffled = part.estimate(fitted, case.take(order))
    require_close(part.estimate(fitted, case)[order], shuffled, "the same rows in two orders")


def saves_and_loads(part: Component) -> None:
    """A new instance that restores `state()` gives the same estimates."""
    fitted, restored = _fitted(part), part.create()
    restored.restore(through_a_file(part.state(fitted)))
    require_close(_on_new_rows(part, fitted), _on_new_rows(part, restored), "fitted and restored")


def keeps_no_rows(part: Component) -> None:
    """The state does not grow with the rows and holds nobody's score, since `forget` keeps it."""

    def state_of(case: Case) -> State:
        given = case if part.spec.kind == "baseline" else case.unsupervised()
        return part.state(fit_component(part, given, seed=1))

    require_no_rows(part, state_of)


def row_by_row(part: Component) -> None:
    """A row's estimate does not depend on the other rows, unless `row_by_row=False` is declared."""
    fitted, case = _fitted(part), sample_case(part, seed=2)
    alone = [part.estimate(fitted, case.take(slice(row, row + 1)))[0] for row in range(5)]
    require_close(part.estimate(fitted, case)[:5], alone, "rows in a batch and alone")


def formula_agrees(part: Component) -> None:
    """A `formula`, if there is one, gives what `estimate` does."""
    fitted, case = _fitted(part), sample_case(part, seed=2)
    if isinstance(fitted, HasFormula):
        found = fitted.formula()(Rows.of(case))
        require_close(part.estimate(fitted, case), found, "`estimate` and the formula")


RULES = (
    valid_output,
    deterministic,
    inputs_unchanged,
    keeps_coordinates,
    saves_and_loads,
    keeps_no_rows,
    row_by_row,
    formula_agrees,
)
