"""The rules for refiners. Each docstring is the rule as a failure states it."""

from typing import Any

import numpy as np
import torch

from fairaudit.contract import Batch, Case
from fairaudit.fitting.correction import Correction
from fairaudit.fitting.fitter import Fit, Fitter
from fairaudit.fitting.recipe import Recipe
from fairaudit.inputs.settings import Method
from fairaudit.registry import Component, discover
from fairaudit.testing.samples import require, require_close, sample_case, through_a_file


def _trained(refiner: Component) -> tuple[Fitter, Fit]:
    built_in = discover([])
    recipe = Recipe(
        Method(estimator="identity", epochs=5, distance_weight=1),
        built_in.choose("estimator", "fairaudit-toolkit:identity", {}),
        refiner,
        built_in.choose("distance", "fairaudit-toolkit:exact-w1", {}),
        {},
    )
    case = sample_case(refiner)
    fitter = Fitter(recipe, case, seed=1)
    return fitter, fitter.fit(np.flatnonzero(case.labelled), case.reference)


def _correction(refiner: Component) -> Correction:
    fitter, fit = _trained(refiner)
    return fitter.correction(fit)


def _corrected(correction: Correction, case: Case | None = None) -> Any:
    case = sample_case(correction.refiner, seed=2) if case is None else case
    return correction.refine(case, case.score)


def valid_output(refiner: Component) -> None:
    """The module returns one finite number per row, in training and on new rows."""
    _corrected(_correction(refiner))


def deterministic(refiner: Component) -> None:
    """All randomness comes from `rng` or torch's generator, so a seed fixes the result."""
    first, second = (_corrected(_correction(refiner)) for _ in range(2))
    require_close(first, second, "two fits with one seed")


def inputs_unchanged(refiner: Component) -> None:
    """The module leaves its batch as it was."""
    fit = _trained(refiner)[1]
    batch = Batch(*(tensor.detach().clone() for tensor in vars(fit.objective.batch).values()))
    with torch.no_grad():
        fit.joint.network(batch)
    for name, tensor in vars(batch).items():
        require(torch.equal(tensor, getattr(fit.objective.batch, name)), f"`{name}` was changed.")


def trainable(refiner: Component) -> None:
    """The output has a gradient in the module's parameters."""
    fit = _trained(refiner)[1]
    network = fit.joint.network
    network.zero_grad()
    loss = (network(fit.objective.batch) - 1).square().sum()
    require(loss.requires_grad, "the output does not depend on any parameter.")
    loss.backward()
    require(
        any(p.grad is not None and p.grad.any() for p in network.parameters()),
        "every gradient is zero.",
    )


def saves_and_loads(refiner: Component) -> None:
    """A new module that loads the `state_dict` gives the same scores."""
    trained = _correction(refiner)
    restored = Correction.restored(
        through_a_file(trained.state()), trained.estimator, refiner, 2, "cpu"
    )
    require_close(_corrected(trained), _corrected(restored), "trained and restored")


def row_by_row(refiner: Component) -> None:
    """A row's score does not depend on the other rows, unless `row_by_row=False` is declared."""
    fit = _trained(refiner)[1]
    with torch.no_grad():
        together = fit.joint.network(fit.objective.batch)[:5]
        alone = [fit.joint.network(fit.objective.rows(slice(row, row + 1))) for row in range(5)]
    require_close(together, torch.cat(alone), "rows in a batch and alone")


RULES = (valid_output, deterministic, inputs_unchanged, trainable, saves_and_loads, row_by_row)
