"""Trains a refiner on one objective: the joint fit, and the specialists of the theorem."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import torch

from fairaudit.contract import Layout, State, Training
from fairaudit.contract.protocols import ClosedForm, HasTraining, ManyStarts
from fairaudit.correction.feed import Feed
from fairaudit.correction.network import build_network
from fairaudit.correction.runtime import seeded, single_threaded
from fairaudit.fitting import selection
from fairaudit.fitting.objective import Objective
from fairaudit.fitting.recipe import Recipe
from fairaudit.fitting.result import LossTerms, TrainingRun
from fairaudit.fitting.training import Trained, train

UNSUPERVISED_WEIGHT = 100.0  # λ without labels: large, since only the prior opposes W
WEIGHT_PER_LABEL = 0.1  # for refiners with no closed form to measure λ's cost against
SPECIALIST_EPOCHS = 200  # a floor, so that cutting the epochs cannot weaken the theorem's check
TRADE_OFF_FACTORS = (0.25, 4.0, 16.0)  # other λ, as multiples of the chosen one, for the report


@dataclass(frozen=True)
class Fit:
    """The joint fit, with what is needed to train its specialists. λ is in standardised units."""

    objective: Objective
    feed: Feed
    initial: Any
    distance_weight: float
    joint: Trained
    label_specialist: Trained | None  # if the joint fit started from it
    shift: float = 0.0


@dataclass(frozen=True)
class Trainer:
    """Builds and trains a refiner. `warm` is the state of an earlier network to start from."""

    recipe: Recipe
    layout: Layout
    seed: int
    warm: State | None

    @cached_property
    def refiner(self) -> Any:
        return self.recipe.refiner.create()

    @cached_property
    def defaults(self) -> Training:
        return self.refiner.training if isinstance(self.refiner, HasTraining) else Training()

    @cached_property
    def _training(self) -> Training:
        overrides = self.recipe.method.model_dump(
            include={"epochs", "learning_rate"}, exclude_none=True
        )
        return replace(self.defaults, **overrides)

    @cached_property
    def _specialist_training(self) -> Training:
        floor = min(self.defaults.epochs, SPECIALIST_EPOCHS)
        return replace(self._training, epochs=max(self._training.epochs, floor))

    def fit(self, objective: Objective, feed: Feed, by_labels: bool) -> Fit:
        """Train the joint fit.

        With `by_labels`, training starts from a fit to the labels. Without it, several starts are
        fitted to the reference, and the lowest total loss wins.
        """
        initial, labels = self._initial(objective, by_labels), len(objective.label_rows)
        weight = 0.0 if objective.distance is None else self._fixed_weight(feed)
        if not by_labels:
            weight = UNSUPERVISED_WEIGHT if weight is None else weight
            joint = self._best_of_starts(
                initial, objective, LossTerms(1, weight, 1), self._training
            )
            return Fit(objective, feed, initial, weight, joint, None)
        specialist = None
        if isinstance(initial, ClosedForm):
            specialist = train(initial, objective, LossTerms(1, 0, 1), self._specialist_training)

        def train_with(weight: float) -> Trained:
            start = initial if specialist is None else specialist.network
            return train(start, objective, LossTerms(1, weight, 1), self._training)

        if weight == 0 and specialist is not None:
            joint = specialist
        elif weight is None and specialist is not None:
            weight, joint = selection.affordable_weight(specialist, labels, train_with)
        else:
            weight = WEIGHT_PER_LABEL * labels if weight is None else weight
            joint = train_with(weight)
        return Fit(objective, feed, initial, weight, joint, specialist)

    def _initial(self, objective: Objective, with_labels: bool) -> Any:
        network = build_network(self.recipe.refiner, self.layout, self.seed, self.warm)
        device = self.recipe.method.device
        with self.recipe.refiner.blamed(), single_threaded():
            network.to(device)
            if isinstance(network, ClosedForm):
                used = slice(None if with_labels else 0)
                population = objective.rows(slice(objective.population))
                fair = torch.tensor(objective.targets.fair[used], device=device)
                network.initialise(population, objective.rows(objective.label_rows[used]), fair)
        return network.to(device)

    def _fixed_weight(self, feed: Feed) -> float | None:
        """λ if the user or the refiner sets it. L is in squared score units and W in plain ones."""
        setting = self.recipe.method.distance_weight
        weight = self.defaults.distance_weight if setting == "auto" else setting
        return None if weight is None else weight / feed.scaling.unit

    def _best_of_starts(
        self, initial: Any, objective: Objective, factors: LossTerms, training: Training
    ) -> Trained:
        starts, device = [initial], self.recipe.method.device
        if isinstance(initial, ManyStarts):
            with self.recipe.refiner.blamed(), seeded(self.seed) as rng:
                starts = [start.to(device) for start in initial.unsupervised_starts(rng)]
        fits = [train(start, objective, factors, training) for start in starts]
        return min(fits, key=lambda fit: fit.terms.weighted(factors))

    def label_specialist(self, fit: Fit) -> Trained | None:
        """θ_L, trained on L + Ω, if there are labels."""
        if fit.label_specialist is not None or not len(fit.objective.label_rows):
            return fit.label_specialist
        if fit.distance_weight == 0:
            return fit.joint
        with seeded(self.seed):
            return train(fit.initial, fit.objective, LossTerms(1, 0, 1), self._specialist_training)

    def retraced(self, fit: Fit, by_labels: Trained | None) -> TrainingRun:
        """Return the record of training.

        Given θ_L, it also trains θ_W, and other λ where a closed-form start makes them cheap.
        """
        weight, unit = fit.distance_weight, fit.feed.scaling.unit
        trained, by_weight = {"joint": fit.joint}, {}
        if by_labels is not None and weight > 0:
            with seeded(self.seed):
                trained["labels"] = by_labels
                trained["distribution"] = self._best_of_starts(
                    fit.initial, fit.objective, LossTerms(0, weight, 1), self._specialist_training
                )
                by_weight = {0.0: by_labels, weight: fit.joint}
                if fit.label_specialist:
                    for factor in TRADE_OFF_FACTORS:
                        factors = LossTerms(1, factor * weight, 1)
                        by_weight[factors.distance] = train(
                            fit.joint.network, fit.objective, factors, self._training
                        )
        return TrainingRun(
            curves={
                name: {step: terms.in_unit(unit) for step, terms in part.curve.items()}
                for name, part in trained.items()
            },
            trade_off={
                tried * unit: by_weight[tried].terms.in_unit(unit) for tried in sorted(by_weight)
            },
            distance_weight=weight * unit,
            started_from_specialist=fit.label_specialist is not None,
            from_estimate=fit.feed.from_estimate,
            shift=fit.shift * unit,
        )
