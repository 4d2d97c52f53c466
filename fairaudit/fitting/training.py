"""The two optimisers. Both take their gradients from torch."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy import optimize
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from fairaudit.contract import Array, Training
from fairaudit.fitting.objective import Objective
from fairaudit.fitting.runtime import single_threaded
from fairaudit.progress import tracked

CURVE_POINTS = 120
BLOW_UP = 1e6  # times the starting loss, or times the loss of missing every row by one unit


@dataclass(frozen=True)
class Trained:
    """A network, and (step, L, W, Ω) along its training; the last row is the network itself."""

    network: Any
    curve: Array

    @property
    def terms(self) -> Array:
        return np.asarray(self.curve[-1, 1:])


class _Run:
    def __init__(self, network: Any, objective: Objective, factors: Array, epochs: int) -> None:
        self.network, self.objective, self.factors = network, objective, factors
        self.parameters = [p for p in network.parameters() if p.requires_grad and p.numel()]
        self.every = max(epochs // CURVE_POINTS, 1)
        self.step = 0
        self.curve: list[list[float]] = []
        self.latest = self.measure()
        self.initial = float(factors @ self.latest)
        self.ceiling = BLOW_UP * (abs(self.initial) + factors @ [len(objective.fair), 1, 0])

    def measure(self) -> list[float]:
        with torch.no_grad():
            terms: list[float] = self.objective.terms(self.network, self.step).tolist()
        self.curve.append([self.step, *terms])
        return terms

    def backward(self, with_distance: bool) -> float:
        """Leave the loss's gradient in the parameters, and return the loss."""
        self.network.zero_grad()
        terms = self.objective.terms(self.network, self.step, with_distance)
        loss = terms @ terms.new_tensor(self.factors)
        with self.objective.recipe.refiner.blamed():
            if loss.requires_grad:
                loss.backward()
        self.latest = terms.tolist()
        return float(loss.detach())

    def adam(self, training: Training) -> None:
        optimizer = torch.optim.Adam(self.parameters, lr=training.learning_rate, fused=True)
        for step in tracked(range(1, training.epochs + 1), "Training", training.epochs):
            if self.backward(with_distance=self.factors[1] > 0) > self.ceiling:
                raise self.objective.diverged(self.step, "the loss blew up")
            optimizer.step()
            self.step = step
            if step % self.every == 0 or step == training.epochs:
                self.measure()
        if self.factors @ self.curve[-1][1:] > self.ceiling:
            raise self.objective.diverged(self.step, "the loss blew up")

    def lbfgs(self, training: Training) -> None:
        like = parameters_to_vector(self.parameters).detach()
        size = abs(self.initial) or 1.0

        def loss_and_slope(point: Array) -> tuple[float, Array]:
            vector_to_parameters(like.new_tensor(point), self.parameters)
            loss = self.backward(with_distance=True)
            slopes = [torch.zeros_like(p) if p.grad is None else p.grad for p in self.parameters]
            return loss / size, parameters_to_vector(slopes).cpu().numpy() / size

        def record(_: Array) -> None:
            self.step += 1
            self.curve.append([self.step, *self.latest])

        with single_threaded():
            found = optimize.minimize(
                loss_and_slope,
                like.cpu().numpy(),
                jac=True,
                method="L-BFGS-B",
                callback=record,
                options={"maxiter": training.epochs, "ftol": 1e-5, "gtol": 1e-7, "maxls": 12},
            )
            vector_to_parameters(like.new_tensor(found.x), self.parameters)
            self.curve.pop()
            self.measure()


def train(start: Any, objective: Objective, factors: Array, training: Training) -> Trained:
    """Minimise `factors` · (L, W, Ω) from a copy of the network `start`."""
    with objective.recipe.refiner.blamed():
        network = copy.deepcopy(start)
    run = _Run(network, objective, factors, training.epochs)
    if run.parameters:
        {"adam": run.adam, "lbfgs": run.lbfgs}[training.optimizer](training)
    return Trained(network.eval(), np.array(run.curve))
