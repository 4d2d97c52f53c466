"""Fits the correction on a case, for any subset of its labels."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from fairaudit.contract import Array, Case, Training, WeightedSample
from fairaudit.fitting import selection
from fairaudit.fitting.correction import Correction, arrangement, build_network, fit_estimator
from fairaudit.fitting.objective import Objective
from fairaudit.fitting.recipe import Recipe
from fairaudit.fitting.runtime import require_device, seeded, single_threaded
from fairaudit.fitting.scaling import Scaling
from fairaudit.fitting.training import Trained, train
from fairaudit.inputs.people import representative
from fairaudit.robust import is_wild

DISTANCE_ROWS = 10_000  # W sees this many rows, evenly spread through the score's order
UNSUPERVISED_WEIGHT = 100.0
WEIGHT_PER_LABEL = 0.1  # for refiners with no closed form to measure λ's cost against
SPECIALIST_EPOCHS = 200  # a floor, so that cutting the epochs cannot weaken the theorem's check


@dataclass(frozen=True)
class Fit:
    """The joint fit, with what is needed to train its specialists. λ is in standardised units."""

    objective: Objective
    initial: Any
    from_estimate: bool
    weight: float
    joint: Trained
    label_specialist: Trained | None
    shift: float = 0.0


class Fitter:
    """Does the work that needs no labels once; `fit` does all the rest afresh."""

    def __init__(
        self,
        recipe: Recipe,
        case: Case,
        seed: int,
        *,
        earlier: Correction | None = None,
    ) -> None:
        self.recipe, self.case, self.seed = recipe, case, seed
        self.device = recipe.method.device
        require_device(self.device)
        for part in (recipe.refiner, recipe.distance):
            part.require(case)
        self.layout, self.grid_order = arrangement(recipe.refiner, case)
        self.scaling = Scaling.of(case) if earlier is None else earlier.scaling
        self.earlier_state = None if earlier is None else earlier.network_state()
        self.fitted_estimator = fit_estimator(recipe.estimator, case, seed)
        self.estimate = recipe.estimator.estimate(self.fitted_estimator, case)
        self.usable = ~is_wild(case.score)
        rows = np.flatnonzero(self.usable & representative(case))
        if len(rows) > DISTANCE_ROWS:
            rows = rows[((np.arange(DISTANCE_ROWS) + 0.5) * len(rows) / DISTANCE_ROWS).astype(int)]
        self.distance_rows = rows
        self.defaults: Training = getattr(recipe.refiner.create(), "training", Training())
        given = recipe.method.model_dump(include={"epochs", "learning_rate"}, exclude_none=True)
        self.training = replace(self.defaults, **given)

    def fit(self, label_rows: Array, reference: WeightedSample | None) -> Fit:
        label_rows = label_rows[self.usable[label_rows]]
        if reference is not None:
            values = self.scaling.standardised(reference.values)
            reference = replace(WeightedSample.of(values, reference.weights), size=reference.size)
        automatic = self.recipe.method.estimator == "auto"
        with seeded(self.seed):
            if self._reference_leads(label_rows, reference):
                return self._fit_to_reference(label_rows, reference, automatic)
            label_rows = label_rows[~is_wild(self.case.fair[label_rows])]
            from_estimate = not automatic or self._prefers_estimate(label_rows)
            fit = self._fit_from(from_estimate, label_rows, reference)
        if reference is None or fit.weight == 0 or fit.label_specialist is None:
            return fit
        with torch.no_grad():
            mean = fit.joint.network(fit.objective.batch)[: fit.objective.population].mean()
        variance = fit.joint.terms @ [1, 0, 1] / len(label_rows) ** 2
        return replace(fit, shift=selection.shift_to_reference(float(mean), variance, reference))

    def _reference_leads(self, rows: Array, reference: WeightedSample | None) -> bool:
        """Labels too few to fit a low-order trend can only choose among fits to the reference."""
        if reference is None or self._fixed_weight(reference) == 0:
            return not len(rows)
        return len(rows) < selection.fewest_labels(self.layout.attributes)

    def _prefers_estimate(self, rows: Array) -> bool:
        batch = self.scaling.batch(self.case.take(rows), self.estimate[rows], True, "cpu")
        inputs = (tensor.numpy() for tensor in (batch.attributes, batch.score, batch.estimate))
        attributes, score, estimate = inputs
        fair = self.scaling.standardised(self.case.fair[rows])
        return selection.prefers_estimate(attributes, score, estimate, fair)

    def _fit_to_reference(self, rows: Array, reference: WeightedSample | None, auto: bool) -> Fit:
        """Keep the raw score unless the estimate has the reference's spread and fits far better."""
        if not auto or reference is None:
            return self._fit_from(True, rows, reference)
        raw = self._fit_from(False, rows, reference)
        if self.estimate[self.distance_rows].std() / self.scaling.unit < 0.9 * reference.std:
            return raw
        smooth = self._fit_from(True, rows, reference)
        return smooth if smooth.joint.terms[1] < 0.5 * raw.joint.terms[1] else raw

    def _objective(
        self, from_estimate: bool, label_rows: Array, reference: WeightedSample | None
    ) -> Objective:
        if self.recipe.refiner.spec.row_by_row and self.grid_order is None:
            rows = np.concatenate([self.distance_rows, label_rows])
            population, labels_at = (
                len(self.distance_rows),
                np.arange(len(self.distance_rows), len(rows)),
            )
        else:
            rows = np.arange(len(self.case)) if self.grid_order is None else self.grid_order
            population, labels_at = len(rows), np.argsort(rows)[label_rows]
        distance = None
        if reference is not None:
            with self.recipe.distance.blamed(), seeded(self.seed) as rng:
                distance = self.recipe.distance.create().prepare(reference, rng)
        batch = self.scaling.batch(
            self.case.take(rows), self.estimate[rows], from_estimate, self.device
        )
        fair = self.scaling.standardised(self.case.fair[label_rows])
        at, fair_tensor = (torch.from_numpy(array).to(self.device) for array in (labels_at, fair))
        return Objective(self.recipe, batch, population, at, fair_tensor, distance)

    def _fit_from(self, from_estimate: bool, rows: Array, reference: WeightedSample | None) -> Fit:
        objective = self._objective(from_estimate, rows, reference)
        initial = build_network(self.recipe.refiner, self.layout, self.seed, self.earlier_state)
        closed_form, unaided = (
            hasattr(initial, "initialise"),
            self._reference_leads(rows, reference),
        )
        with self.recipe.refiner.blamed(), single_threaded():
            initial.to(self.device)
            if closed_form:
                population, shown = (
                    objective.rows(slice(objective.population)),
                    slice(0 if unaided else None),
                )
                labelled = objective.rows(objective.label_rows[shown])
                initial.initialise(population, labelled, objective.fair[shown])
                initial.to(self.device)
        weight = self._fixed_weight(reference)
        specialist = None
        if unaided:
            weight = UNSUPERVISED_WEIGHT if weight is None else weight
            joint = self._best_of_starts(
                initial, objective, np.array([1, weight, 1.0]), self.training
            )
            return Fit(objective, initial, from_estimate, weight, joint, None)
        if closed_form:
            specialist = self._train_label_specialist(initial, objective)

        def train_with(weight: float) -> Trained:
            start = initial if specialist is None else specialist.network
            return train(start, objective, np.array([1, weight, 1.0]), self.training)

        if weight is None and specialist is not None:
            weight, joint = selection.affordable_weight(specialist, len(rows), train_with)
        else:
            weight = WEIGHT_PER_LABEL * len(rows) if weight is None else weight
            joint = train_with(weight)
        return Fit(objective, initial, from_estimate, weight, joint, specialist)

    def _fixed_weight(self, reference: WeightedSample | None) -> float | None:
        """λ if the user or the refiner sets it. L is in squared score units and W in plain ones."""
        if reference is None:
            return 0.0
        given = self.recipe.method.distance_weight
        weight = self.defaults.distance_weight if given == "auto" else given
        return None if weight is None else weight / self.scaling.unit

    def _specialist_training(self) -> Training:
        floor = min(self.defaults.epochs, SPECIALIST_EPOCHS)
        return replace(self.training, epochs=max(self.training.epochs, floor))

    def _train_label_specialist(self, initial: Any, objective: Objective) -> Trained:
        return train(initial, objective, np.array([1.0, 0, 1]), self._specialist_training())

    def _best_of_starts(
        self, initial: Any, objective: Objective, factors: Array, training: Training
    ) -> Trained:
        starts = [initial]
        if hasattr(initial, "unsupervised_starts"):
            with self.recipe.refiner.blamed(), seeded(self.seed) as rng:
                starts = [start.to(self.device) for start in initial.unsupervised_starts(rng)]
        fits = [train(start, objective, factors, training) for start in starts]
        return min(fits, key=lambda fit: float(factors @ fit.terms))

    def with_label_specialist(self, fit: Fit) -> Fit:
        """The fit with its θ_L, trained on L + Ω, if it has labels."""
        if fit.label_specialist is not None or not len(fit.objective.fair):
            return fit
        if fit.weight == 0:
            return replace(fit, label_specialist=fit.joint)
        with seeded(self.seed):
            specialist = self._train_label_specialist(fit.initial, fit.objective)
        return replace(fit, label_specialist=specialist)

    def distribution_specialist(self, fit: Fit) -> Trained:
        """θ_W, trained on λ·W + Ω."""
        with seeded(self.seed):
            factors, training = np.array([0, fit.weight, 1.0]), self._specialist_training()
            return self._best_of_starts(fit.initial, fit.objective, factors, training)

    def with_weight(self, fit: Fit, weight: float) -> Trained:
        """The joint fit trained on under another λ."""
        with seeded(self.seed):
            return train(
                fit.joint.network, fit.objective, np.array([1, weight, 1.0]), self.training
            )

    def correction(self, fit: Fit, specialist: Trained | None = None) -> Correction:
        """The joint fit as a correction, or else one of its specialists."""
        return Correction(
            estimator=self.recipe.estimator,
            refiner=self.recipe.refiner,
            fitted_estimator=self.fitted_estimator,
            network=(specialist or fit.joint).network,
            layout=self.layout,
            scaling=self.scaling,
            from_estimate=fit.from_estimate,
            shift=0.0 if specialist else fit.shift,
            seed=self.seed,
            device=self.device,
        )

    def corrected(self, correction: Correction, rows: Array | slice) -> Array:
        if self.recipe.refiner.spec.row_by_row and self.grid_order is None:
            return correction.refine(self.case.take(rows), self.estimate[rows])
        return np.asarray(correction.refine(self.case, self.estimate)[rows])

    def in_score_units(self, curve: Array) -> Array:
        """A training curve's (step, L, W, Ω), of which L and Ω are squares."""
        return np.asarray(curve * self.scaling.unit ** np.array([0, 2, 1, 2]))
