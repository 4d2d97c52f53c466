"""Trains the paper's two steps on a case, for any subset of its labels."""

from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
import torch

from fairaudit.contract import (
    Array,
    Case,
    ClosedForm,
    HasTraining,
    Layout,
    ManyStarts,
    Rows,
    Training,
    WeightedSample,
)
from fairaudit.contract.robust import is_wild
from fairaudit.correction.correction import Correction
from fairaudit.correction.network import batch_of, build_network, network_state
from fairaudit.correction.runtime import require_device, seeded, single_threaded
from fairaudit.correction.scaling import Scaling
from fairaudit.correction.two_step import Feed, TwoStepModel, fit_estimator, grid_of, linked
from fairaudit.fitting import selection
from fairaudit.fitting.objective import Objective
from fairaudit.fitting.outcome import LABELS_ONLY, Learnt, Scores, Terms, TrainingRun
from fairaudit.fitting.recipe import Recipe
from fairaudit.fitting.training import Trained, train

DISTANCE_ROWS = 10_000  # W sees this many rows, evenly spread through the score's order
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


class TwoStepLearner:
    """Does the work that needs no labels once; `learn` does all the rest afresh."""

    def __init__(
        self, recipe: Recipe, case: Case, seed: int, earlier: Correction | None = None
    ) -> None:
        self.recipe, self.case, self.seed = recipe, case, seed
        self.device = recipe.method.device
        require_device(self.device)
        for part in (recipe.refiner, recipe.distance):
            part.require(case)
        self.rows = Rows.of(case)
        grid, self.grid_order = grid_of(recipe.refiner, case)
        self.by_row = recipe.refiner.spec.row_by_row and self.grid_order is None
        self.layout = Layout(case.attributes.shape[1], case.features.shape[1], grid)
        self.scaling, self.earlier_state = Scaling.of(self.rows), None
        if earlier is not None and isinstance(earlier._model, TwoStepModel):
            self.scaling = earlier._model.feed.scaling
            self.earlier_state = earlier._model.refiner_state
        self.fitted_estimator = fit_estimator(recipe.estimator, case, seed)
        self.estimate = recipe.estimator.estimate(self.fitted_estimator, linked(case))
        self.usable = ~is_wild(case.score)
        rows = np.flatnonzero(self.usable & case.representative)
        if len(rows) > DISTANCE_ROWS:
            rows = rows[((np.arange(DISTANCE_ROWS) + 0.5) * len(rows) / DISTANCE_ROWS).astype(int)]
        self.distance_rows = rows
        self.refiner, self.distance = recipe.refiner.create(), recipe.distance.create()
        self.defaults = (
            self.refiner.training if isinstance(self.refiner, HasTraining) else Training()
        )
        given = recipe.method.model_dump(include={"epochs", "learning_rate"}, exclude_none=True)
        self.training = replace(self.defaults, **given)

    def learn(self, label_rows: Array, reference: WeightedSample | None) -> Learnt:
        fit = self.fit(label_rows, reference)
        model = self._model(fit, fit.joint, fit.shift)
        specialist = cache(partial(self._label_specialist, fit))

        def rivals() -> dict[str, Scores]:
            trained = specialist()
            return {LABELS_ONLY: self._scores(self._model(fit, trained, 0))} if trained else {}

        recipe = self.recipe
        speakers = [
            (recipe.estimator, self.fitted_estimator),
            (recipe.refiner, self.refiner),
            (recipe.refiner, fit.joint.network),
            (recipe.distance, self.distance),
        ]
        return Learnt(
            model=model,
            scores=self._scores(model),
            findings=lambda: [found for part, made in speakers for found in part.findings(made)],
            rivals=rivals,
            training=lambda compare: self._retraced(fit, specialist() if compare else None),
        )

    def fit(self, label_rows: Array, reference: WeightedSample | None) -> Fit:
        label_rows = label_rows[self.usable[label_rows]]
        if reference is not None:
            values = self.scaling.standardised(reference.values)
            reference = replace(WeightedSample.of(values, reference.weights), size=reference.size)
        with seeded(self.seed):
            if self._reference_leads(label_rows, reference):
                return self._fit_to_reference(label_rows, reference)
            label_rows = label_rows[~is_wild(self.case.fair[label_rows])]
            fit = self._fit_from(self._prefers_estimate(label_rows), label_rows, reference)
        if reference is None or fit.distance_weight == 0 or fit.label_specialist is None:
            return fit
        with torch.no_grad():
            mean = fit.joint.network(fit.objective.batch)[: fit.objective.population].mean()
        variance = fit.joint.terms.cost / len(label_rows) ** 2
        return replace(fit, shift=selection.shift_to_reference(float(mean), variance, reference))

    def _reference_leads(self, rows: Array, reference: WeightedSample | None) -> bool:
        """Labels too few to fit a low-order trend can only choose among fits to the reference."""
        if reference is None or self._fixed_weight(reference) == 0:
            return not len(rows)
        return len(rows) < selection.fewest_labels(self.layout.attributes)

    def _feed(self, from_estimate: bool) -> Feed:
        return Feed(self.case.scale, self.scaling, from_estimate)

    def _prefers_estimate(self, rows: Array) -> bool:
        if self.recipe.start != "auto":
            return self.recipe.start == "estimate"
        standard, estimate, start = self._feed(False)(self.rows.at(rows), self.estimate[rows])
        fair = self.scaling.standardised(self.case.fair[rows])
        return selection.prefers_estimate(
            np.column_stack(standard.attributes), start, estimate, fair
        )

    def _fit_to_reference(self, rows: Array, reference: WeightedSample | None) -> Fit:
        """Keep the raw score unless the estimate has the reference's spread and fits far better."""
        if self.recipe.start != "auto" or reference is None:
            return self._fit_from(self.recipe.start != "score", rows, reference)
        raw = self._fit_from(False, rows, reference)
        spread = self.estimate[self.distance_rows].std() / self.scaling.unit
        if spread < selection.LEAST_SPREAD * reference.std:
            return raw
        smooth = self._fit_from(True, rows, reference)
        closer = smooth.joint.terms.distance < selection.CLOSER * raw.joint.terms.distance
        return smooth if closer else raw

    def _objective(
        self, feed: Feed, label_rows: Array, reference: WeightedSample | None
    ) -> Objective:
        if self.by_row:
            rows, population = np.append(self.distance_rows, label_rows), len(self.distance_rows)
            labels_at = np.arange(population, len(rows))
        else:
            rows = np.arange(len(self.case)) if self.grid_order is None else self.grid_order
            population, labels_at = len(rows), np.argsort(rows)[label_rows]
        distance = None
        if reference is not None:
            with self.recipe.distance.blamed(), seeded(self.seed) as rng:
                distance = self.distance.prepare(reference, rng)
        batch = batch_of(*feed(self.rows.at(rows), self.estimate[rows]), self.device)
        fair = self.scaling.standardised(self.case.fair[label_rows])
        at, fair_tensor = (torch.from_numpy(array).to(self.device) for array in (labels_at, fair))
        return Objective(self.recipe, batch, population, at, fair_tensor, distance)

    def _initial(self, objective: Objective, with_labels: bool) -> Any:
        network = build_network(self.recipe.refiner, self.layout, self.seed, self.earlier_state)
        with self.recipe.refiner.blamed(), single_threaded():
            network.to(self.device)
            if isinstance(network, ClosedForm):
                shown = slice(None if with_labels else 0)
                population = objective.rows(slice(objective.population))
                labelled = objective.rows(objective.label_rows[shown])
                network.initialise(population, labelled, objective.fair[shown])
        return network.to(self.device)

    def _fit_from(self, from_estimate: bool, rows: Array, reference: WeightedSample | None) -> Fit:
        feed, unaided = self._feed(from_estimate), self._reference_leads(rows, reference)
        objective = self._objective(feed, rows, reference)
        initial, weight = self._initial(objective, not unaided), self._fixed_weight(reference)
        if unaided:
            weight = UNSUPERVISED_WEIGHT if weight is None else weight
            joint = self._best_of_starts(initial, objective, Terms(1, weight, 1), self.training)
            return Fit(objective, feed, initial, weight, joint, None)
        specialist = None
        if isinstance(initial, ClosedForm):
            specialist = train(initial, objective, Terms(1, 0, 1), self._specialist_training())

        def train_with(weight: float) -> Trained:
            start = initial if specialist is None else specialist.network
            return train(start, objective, Terms(1, weight, 1), self.training)

        if weight is None and specialist is not None:
            weight, joint = selection.affordable_weight(specialist, len(rows), train_with)
        else:
            weight = WEIGHT_PER_LABEL * len(rows) if weight is None else weight
            joint = train_with(weight)
        return Fit(objective, feed, initial, weight, joint, specialist)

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

    def _best_of_starts(
        self, initial: Any, objective: Objective, factors: Terms, training: Training
    ) -> Trained:
        starts = [initial]
        if isinstance(initial, ManyStarts):
            with self.recipe.refiner.blamed(), seeded(self.seed) as rng:
                starts = [start.to(self.device) for start in initial.unsupervised_starts(rng)]
        fits = [train(start, objective, factors, training) for start in starts]
        return min(fits, key=lambda fit: fit.terms.weighted(factors))

    def _label_specialist(self, fit: Fit) -> Trained | None:
        """θ_L, trained on L + Ω, if there are labels."""
        if fit.label_specialist is not None or not len(fit.objective.fair):
            return fit.label_specialist
        if fit.distance_weight == 0:
            return fit.joint
        with seeded(self.seed):
            return train(fit.initial, fit.objective, Terms(1, 0, 1), self._specialist_training())

    def _retraced(self, fit: Fit, by_labels: Trained | None) -> TrainingRun:
        """Given θ_L, also θ_W, and other λ where a closed-form start makes them cheap."""
        weight, unit = fit.distance_weight, self.scaling.unit
        trained, along = {"joint": fit.joint}, {}
        if by_labels is not None and weight > 0:
            with seeded(self.seed):
                trained["labels"] = by_labels
                trained["distribution"] = self._best_of_starts(
                    fit.initial, fit.objective, Terms(0, weight, 1), self._specialist_training()
                )
                along = {0.0: by_labels, weight: fit.joint}
                for factor in TRADE_OFF_FACTORS if fit.label_specialist else ():
                    along[factor * weight] = train(
                        fit.joint.network,
                        fit.objective,
                        Terms(1, factor * weight, 1),
                        self.training,
                    )
        return TrainingRun(
            curves={
                name: {step: terms.in_unit(unit) for step, terms in part.curve.items()}
                for name, part in trained.items()
            },
            trade_off={at * unit: along[at].terms.in_unit(unit) for at in sorted(along)},
            distance_weight=weight * unit,
            started_from_specialist=fit.label_specialist is not None,
            from_estimate=fit.feed.from_estimate,
            shift=fit.shift * unit,
        )

    def _model(self, fit: Fit, trained: Trained, shift: float) -> TwoStepModel:
        return TwoStepModel(
            estimator=self.recipe.estimator,
            refiner=self.recipe.refiner,
            fitted_estimator=self.fitted_estimator,
            refiner_state=network_state(self.recipe.refiner, trained.network),
            layout=self.layout,
            feed=fit.feed,
            shift=shift,
            seed=self.seed,
            device=self.device,
        )

    def _scores(self, model: TwoStepModel) -> Scores:
        def scores(rows: Array | slice) -> Array:
            if self.by_row:
                return self.case.scale.bounded(
                    model.refine(self.case.take(rows), self.estimate[rows])
                )
            return self.case.scale.bounded(model.refine(self.case, self.estimate)[rows])

        return scores
