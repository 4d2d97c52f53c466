"""The two optimisers. Both take their gradients from torch."""

import copy
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import optimize
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from fairaudit.contract import Array, Training
from fairaudit.correction.runtime import single_threaded
from fairaudit.fitting.objective import Objective
from fairaudit.fitting.result import Curve, LossTerms, last
from fairaudit.progress import tracked

CURVE_POINTS = 120
BLOW_UP = 1e6  # times the starting loss, or times the loss of missing every row by one unit


@dataclass(frozen=True)
class Trained:
    """A trained network, with its loss terms by step."""

    network: Any
    curve: Curve

    @property
    def terms(self) -> LossTerms:
        return last(self.curve)


class _Evaluation(NamedTuple):
    """The loss terms at one point of the parameters, and the loss's gradient there."""

    point: Array
    terms: LossTerms
    slope: Array


class _Run:
    """One optimisation of a network, which records the loss terms as it goes."""

    def __init__(self, network: Any, objective: Objective, factors: LossTerms, epochs: int) -> None:
        self.network, self.objective, self.factors = network, objective, factors
        self.parameters = [p for p in network.parameters() if p.requires_grad and p.numel()]
        self.every = max(epochs // CURVE_POINTS, 1)
        self.step = 0
        self.curve: Curve = {}

    def measure(self) -> LossTerms:
        with torch.no_grad():
            self.curve[self.step] = LossTerms(
                *self.objective.terms(self.network, self.step).tolist()
            )
        return self.curve[self.step]

    def backward(self, with_distance: bool) -> LossTerms:
        """Leave the loss's gradient in the parameters, and return its terms."""
        for parameter in self.parameters:
            parameter.grad = None
        terms = self.objective.terms(self.network, self.step, with_distance)
        with self.objective.recipe.refiner.blamed():
            if terms.requires_grad:
                terms.backward(terms.new_tensor(self.factors))
        return LossTerms(*terms.tolist())

    def adam(self, training: Training) -> None:
        factors = self.factors
        missing_by_one = LossTerms(len(self.objective.label_rows), 1, 0).weighted(factors)
        loss_limit = BLOW_UP * (abs(self.measure().weighted(factors)) + missing_by_one)
        optimizer = torch.optim.Adam(self.parameters, lr=training.learning_rate, fused=True)
        for step in tracked(range(1, training.epochs + 1), "Training", training.epochs):
            if self.backward(with_distance=factors.distance > 0).weighted(factors) > loss_limit:
                raise self.objective.diverged(self.step, "the loss blew up")
            optimizer.step()
            self.step = step
            if step % self.every == 0 or step == training.epochs:
                self.measure()
        if last(self.curve).weighted(factors) > loss_limit:
            raise self.objective.diverged(self.step, "the loss blew up")

    @single_threaded()
    def lbfgs(self, training: Training) -> None:
        initial = parameters_to_vector(self.parameters).detach()

        def evaluated(point: Array) -> _Evaluation:
            vector_to_parameters(initial.new_tensor(point), self.parameters)
            terms = self.backward(with_distance=True)
            slopes = [torch.zeros_like(p) if p.grad is None else p.grad for p in self.parameters]
            return _Evaluation(point.copy(), terms, parameters_to_vector(slopes).cpu().numpy())

        latest = evaluated(initial.cpu().numpy())
        self.curve[0] = latest.terms
        size = abs(latest.terms.weighted(self.factors)) or 1.0

        def loss_and_slope(point: Array) -> tuple[float, Array]:
            nonlocal latest
            if not np.array_equal(point, latest.point):
                latest = evaluated(point)
            return latest.terms.weighted(self.factors) / size, latest.slope / size

        def record(_: Array) -> None:
            self.step += 1
            self.curve[self.step] = latest.terms

        solution = optimize.minimize(
            loss_and_slope,
            latest.point,
            jac=True,
            method="L-BFGS-B",
            callback=record,
            options={"maxiter": training.epochs, "ftol": 1e-5, "gtol": 1e-7, "maxls": 12},
        )
        loss_and_slope(solution.x)  # which steps back, if the last line search failed
        self.curve[self.step] = latest.terms


def train(start: Any, objective: Objective, factors: LossTerms, training: Training) -> Trained:
    """Minimise `factors` · (L, W, Ω) from a copy of the network `start`."""
    with objective.recipe.refiner.blamed():
        network = copy.deepcopy(start)
    run = _Run(network, objective, factors, training.epochs)
    if run.parameters:
        {"adam": run.adam, "lbfgs": run.lbfgs}[training.optimizer](training)
    else:
        run.measure()
    return Trained(network.eval(), run.curve)
