"""The rules for refiners. Each docstring is the rule as a failure states it."""

from dataclasses import replace

import numpy as np
import torch

from fairaudit.contract import Array, Batch, Rows
from fairaudit.contract.formula import RefinerHasFormula
from fairaudit.correction.correction import corrected_case
from fairaudit.correction.network import build_network, network_state, output_of
from fairaudit.correction.schema import Schema
from fairaudit.fitting.fit import fit_correction
from fairaudit.fitting.recipe import Recipe
from fairaudit.fitting.trainer import Fit
from fairaudit.fitting.two_step import TwoStepLearner
from fairaudit.inputs.settings import Method
from fairaudit.registry import BUILT_IN, Component, discover
from fairaudit.testing.samples import (
    require,
    require_close,
    require_no_rows,
    sample_case,
    through_a_file,
)


def _recipe(refiner: Component) -> Recipe:
    method = Method(estimator=f"{BUILT_IN}:identity", epochs=5, distance_weight=1, baselines=[])
    return replace(Recipe.of(method, discover([])), refiner=refiner)


def _corrected(refiner: Component) -> Array:
    correction = fit_correction(_recipe(refiner), sample_case(refiner), seed=1).correction
    return corrected_case(correction, sample_case(refiner, seed=2), reestimate=True)["corrected"]


def _trained(refiner: Component) -> tuple[TwoStepLearner, Fit]:
    """Return a learner and its fit, which has the module that a correction does not keep."""
    case = sample_case(refiner)
    learner = TwoStepLearner(_recipe(refiner), case, 1, Schema.of(case))
    return learner, learner.fit(np.flatnonzero(case.labelled), case.reference)


def valid_output(refiner: Component) -> None:
    """The module returns one finite number per row, in training and on new rows."""
    _corrected(refiner)


def deterministic(refiner: Component) -> None:
    """All randomness comes from `rng` or torch's generator, so a seed fixes the result."""
    require_close(_corrected(refiner), _corrected(refiner), "two fits with one seed")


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
    learner, fit = _trained(refiner)
    state = through_a_file(network_state(refiner, fit.joint.network))
    networks = fit.joint.network, build_network(refiner, learner.layout, 2, state).eval()
    trained, restored = (output_of(refiner, network, fit.objective.batch) for network in networks)
    require_close(trained, restored, "trained and restored")


def keeps_no_rows(refiner: Component) -> None:
    """The state does not grow with the rows and holds nobody's score, since `forget` keeps it."""
    require_no_rows(
        refiner, lambda case: fit_correction(_recipe(refiner), case, seed=1).correction._state
    )


def row_by_row(refiner: Component) -> None:
    """A row's score does not depend on the other rows, unless `row_by_row=False` is declared."""
    fit = _trained(refiner)[1]
    with torch.no_grad():
        together = fit.joint.network(fit.objective.batch)[:5]
        alone = [fit.joint.network(fit.objective.rows(slice(row, row + 1))) for row in range(5)]
    require_close(together, torch.cat(alone), "rows in a batch and alone")


def formula_agrees(refiner: Component) -> None:
    """A `formula`, if there is one, gives what the module does."""
    learner, fit = _trained(refiner)
    if isinstance(created := learner.trainer.refiner, RefinerHasFormula):
        batch, network = fit.objective.batch, fit.joint.network
        formula = created.formula(learner.layout, network_state(refiner, network))
        rows = Rows(
            batch.score.numpy(), tuple(batch.attributes.numpy().T), tuple(batch.features.numpy().T)
        )
        by_formula = formula(rows, batch.estimate.numpy(), batch.start.numpy())
        require_close(output_of(refiner, network, batch), by_formula, "the module and the formula")


RULES = (
    valid_output,
    deterministic,
    inputs_unchanged,
    trainable,
    saves_and_loads,
    keeps_no_rows,
    row_by_row,
    formula_agrees,
)
