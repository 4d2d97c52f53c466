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


def _training_case(component: Component) -> Case:
    case = sample_case(component)
    return case if component.spec.kind == "baseline" else case.unsupervised()


def _fitted(component: Component) -> Any:
    return fit_component(component, _training_case(component), seed=1)


def _on_new_rows(component: Component, fitted: Any) -> Array:
    return component.estimate(fitted, sample_case(component, seed=2))


def valid_output(component: Component) -> None:
    """`estimate` returns one finite number per record, also for rows it was not fitted on."""
    _on_new_rows(component, _fitted(component))


def deterministic(component: Component) -> None:
    """All randomness comes from `rng`, so the same seed gives the same estimates."""
    first, second = (_on_new_rows(component, _fitted(component)) for _ in range(2))
    require_close(first, second, "two fits with one seed")


def inputs_unchanged(component: Component) -> None:
    """`fit` and `estimate` leave their case as it was."""
    case = _training_case(component)
    fitted = fit_component(component, case, seed=1)
    require(case.dataset.identical(_training_case(component).dataset), "`fit` changed the case.")
    fitted.estimate(case)
    require(
        case.dataset.identical(_training_case(component).dataset), "`estimate` changed the case."
    )


def keeps_coordinates(component: Component) -> None:
    """Estimates come in the order of the case's records, and keep their coordinate."""
    fitted, case = _fitted(component), sample_case(component)
    order = np.random.default_rng(0).permutation(len(case))
    shuffled = component.estimate(fitted, case.take(order))
    require_close(component.estimate(fitted, case)[order], shuffled, "the same rows in two orders")


def saves_and_loads(component: Component) -> None:
    """A new instance that restores `state()` gives the same estimates."""
    fitted, restored = _fitted(component), component.create()
    restored.restore(through_a_file(component.state(fitted)))
    require_close(
        _on_new_rows(component, fitted), _on_new_rows(component, restored), "fitted and restored"
    )


def keeps_no_rows(component: Component) -> None:
    """The state does not grow with the rows and holds nobody's score, since `forget` keeps it."""

    def state_of(case: Case) -> State:
        training = case if component.spec.kind == "baseline" else case.unsupervised()
        return component.state(fit_component(component, training, seed=1))

    require_no_rows(component, state_of)


def row_by_row(component: Component) -> None:
    """A row's estimate does not depend on the other rows, unless `row_by_row=False` is declared."""
    fitted, case = _fitted(component), sample_case(component, seed=2)
    alone = [component.estimate(fitted, case.take(slice(row, row + 1)))[0] for row in range(5)]
    require_close(component.estimate(fitted, case)[:5], alone, "rows in a batch and alone")


def formula_agrees(component: Component) -> None:
    """A `formula`, if there is one, gives what `estimate` does."""
    fitted, case = _fitted(component), sample_case(component, seed=2)
    if isinstance(fitted, HasFormula):
        by_formula = fitted.formula()(Rows.of(case))
        require_close(component.estimate(fitted, case), by_formula, "`estimate` and the formula")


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
