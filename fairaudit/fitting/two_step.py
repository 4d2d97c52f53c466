"""The paper's two steps on a case, for any subset of its labels: their start, loss and level."""

from dataclasses import replace
from functools import cache, partial

import numpy as np
import torch

from fairaudit.contract import Array, Case, Finding, Layout, Rows, WeightedSample
from fairaudit.contract.robust import is_wild
from fairaudit.contract.scale import FEWEST_EVENTS
from fairaudit.correction.correction import Correction
from fairaudit.correction.curve import Curve
from fairaudit.correction.feed import Feed, Start
from fairaudit.correction.network import batch_of, network_state
from fairaudit.correction.runtime import require_device, seeded
from fairaudit.correction.schema import Schema
from fairaudit.correction.two_step import TwoStepModel, fit_estimator, grid_of, linked, trainable
from fairaudit.fitting import level, selection, start, transport
from fairaudit.fitting.folds import spread_rows
from fairaudit.fitting.objective import Objective
from fairaudit.fitting.recipe import Recipe
from fairaudit.fitting.result import LABELS_ONLY, Learnt, Scores
from fairaudit.fitting.targets import targets_of
from fairaudit.fitting.trainer import Fit, Trainer
from fairaudit.fitting.training import Trained
from fairaudit.fitting.warm import Warm, warm_start
from fairaudit.inputs.breakdown import is_distribution

DISTANCE_ROWS = 10_000  # W sees this many rows, evenly spread through the score's order
MANY_LABELS, FEWER_DISTANCE_ROWS = 200, 2_000  # with that many labels, W moves the fit little


class TwoStepLearner:
    """The two-step method on one case. The work that needs no labels is done once."""

    def __init__(
        self,
        recipe: Recipe,
        case: Case,
        seed: int,
        columns: Schema,
        earlier: Correction | None = None,
    ) -> None:
        self.recipe, self.case, self.seed = recipe, case, seed
        self.device = recipe.method.device
        require_device(self.device)
        for part in (recipe.refiner, recipe.distance):
            part.require(case)
        self.rows, self.usable = Rows.of(case), trainable(case)
        grid, self.grid_order = grid_of(recipe.refiner, case)
        self.by_row = recipe.refiner.spec.row_by_row and self.grid_order is None
        self.feed = Feed.of(case, self.usable)
        groups = tuple(len(dummies.codes) for dummies in self.feed.dummies)
        self.layout = Layout(
            len(self.rows.attributes), len(self.rows.features) + sum(groups), grid, groups
        )
        self.warm = earlier and warm_start(earlier, recipe, columns, self.feed, self.layout)
        self.feed = self.warm.feed if isinstance(self.warm, Warm) else self.feed
        state = self.warm.state if isinstance(self.warm, Warm) else None
        self.trainer = Trainer(recipe, self.layout, seed, state)
        self.fitted_estimator = fit_estimator(recipe.estimator, case, seed)
        self.estimate = recipe.estimator.estimate(self.fitted_estimator, linked(case))
        most = FEWER_DISTANCE_ROWS if case.labelled.sum() > MANY_LABELS else DISTANCE_ROWS
        self.distance_rows = spread_rows(case, self.usable, most)
        strata = [
            stratum
            for part in (case.breakdown.partitions if case.breakdown else ())
            for stratum in part
        ]
        # A stratum with no event has its mean at the far end of the link, where no fit should go.
        self.strata = [
            stratum for stratum in strata if not case.scale.is_outcome(np.array(stratum.mean))
        ]
        self.has_spread = is_distribution(case)
        self.distance = recipe.distance.create()
        # The folds mostly have the whole reference, and every feed standardises it alike.
        self._standardised = cache(partial(transport.standardised, feed=self.feed))

    def learn(self, label_rows: Array, reference: WeightedSample | None) -> Learnt:
        fit = self.fit(label_rows, reference)
        model = self._model(fit, fit.joint, fit.shift)
        specialist = cache(partial(self.trainer.label_specialist, fit))

        def rivals() -> dict[str, Scores]:
            trained = specialist() or (fit.joint if len(label_rows) else None)
            return {LABELS_ONLY: self._scores(self._model(fit, trained, 0))} if trained else {}

        recipe = self.recipe
        instances = [
            (recipe.estimator, self.fitted_estimator),
            (recipe.refiner, self.trainer.refiner),
            (recipe.refiner, fit.joint.network),
            (recipe.distance, self.distance),
        ]
        notes = []
        if isinstance(self.warm, str):
            text = f"The correction was fitted afresh, and not from the earlier one: {self.warm}."
            notes.append(Finding("warm-start-dropped", text, "note"))
        return Learnt(
            warm=isinstance(self.warm, Warm),
            model=model,
            scores=self._scores(model),
            findings=lambda: (
                notes
                + [finding for part, instance in instances for finding in part.findings(instance)]
            ),
            rivals=rivals,
            training=lambda compare: self.trainer.retraced(fit, specialist() if compare else None),
        )

    def fit(self, label_rows: Array, reference: WeightedSample | None) -> Fit:
        """Train the refiner on these rows' labels and the reference, and find its shift."""
        rows = label_rows[self.usable[label_rows]]
        if self.recipe.method.distance_weight == 0:
            reference = None
        if self.case.scale.linear:
            wild = is_wild(np.append(self.case.fair[rows], self.case.score[rows]))
            rows = rows[~wild[: len(rows)]]
        mean, scores = None, self.case.score[self.distance_rows]
        if self.case.scale.events(self.case.fair[rows]) < FEWEST_EVENTS:
            mean, rows = level.credible_mean(self.case.take(rows), scores), rows[:0]
        if reference:
            mean = level.credible_reference(
                scores.mean() if mean is None else mean, reference, self.case
            )
        with seeded(self.seed):
            if self._reference_leads(rows, reference):
                fit = self._fit_to_reference(rows, reference)
            else:
                fit = self._fit_from(
                    self._feed(self._prefers_estimate(rows), rows, reference), rows, reference
                )
        return replace(fit, shift=self._shift(fit, rows, reference, mean))

    def _shift(
        self, fit: Fit, rows: Array, reference: WeightedSample | None, mean: float | None
    ) -> float:
        """Return the shift to the fair mean: the labels' if they lead, and otherwise `mean`."""
        is_linear = self.case.scale.linear
        if is_linear and (reference is None or (fit.label_specialist is None and self.has_spread)):
            return 0.0
        with torch.no_grad():
            output = fit.joint.network(fit.objective.batch).cpu().numpy()
        current = level.Level(fit.feed, output[: fit.objective.population])
        if not self._reference_leads(rows, reference):
            label_output = output[fit.objective.label_rows.cpu().numpy()]
            mean, variance = current.by_labels(
                self.case.take(rows), label_output, fit.joint.terms.cost
            )
            if reference:
                mean = level.toward_reference(mean, variance, reference, self.case)
        return 0.0 if mean is None else current.shift_to(mean)

    def _reference_leads(self, rows: Array, reference: WeightedSample | None) -> bool:
        """Whether the labels are too few for a trend, and only choose among reference fits."""
        if reference is None or self.trainer.defaults.distance_weight == 0:
            return not len(rows)
        return len(rows) < selection.fewest_labels(self.layout.attributes)

    def _inputs(self, feed: Feed, rows: Array) -> tuple[Rows, Array, Array]:
        return feed(self.rows.at(rows), self.estimate[rows])

    def _feed(self, from_estimate: bool, rows: Array, reference: WeightedSample | None) -> Feed:
        """Return the feed. A score is drawn toward the reference, unless the labels object."""
        plain = replace(self.feed, from_estimate=from_estimate)
        if from_estimate or reference is None or not (self.has_spread or self.strata):
            return plain
        drawn = Start(Curve(np.zeros((2, 1))))
        if self.has_spread:
            score = self.feed.standardised(self.case.score[self.distance_rows])
            drawn = start.squeezed(score, self._standardised(reference))
        if self.strata:
            drawn = start.shifted(
                drawn, self.feed, self.case.take(self.distance_rows), self.strata, len(self.case)
            )
        feed = replace(plain, start=drawn)
        if len(rows) < selection.fewest_labels(self.layout.attributes):
            return feed
        scores = [option.score(self._inputs(option, rows)[2]) for option in (feed, plain)]
        return (
            plain
            if selection.surely_worse(scores[0], scores[1], fair=self.case.fair[rows])
            else feed
        )

    def _prefers_estimate(self, rows: Array) -> bool:
        if self.recipe.start != "auto":
            return self.recipe.start == "estimate"
        if not self.layout.attributes or self.case.scale.is_outcome(self.case.fair[rows]).any():
            return False
        standard, estimate, score = self._inputs(self.feed, rows)
        fair = self.feed.standardised(self.case.fair[rows])
        return selection.prefers_estimate(
            np.column_stack(standard.attributes), score, estimate, fair
        )

    def _fit_to_reference(self, rows: Array, reference: WeightedSample | None) -> Fit:
        """Keep the score unless the estimate has the reference's spread and fits it far better."""
        chosen = self._feed(self.recipe.start == "estimate", rows, reference)
        if self.recipe.start == "auto" and reference is not None and self.has_spread:
            standard, estimate, _ = self._inputs(self.feed, self.distance_rows)
            attributes = np.column_stack([np.empty((len(estimate), 0)), *standard.attributes])
            wanted = self._standardised(reference)
            if selection.could_be_fair(attributes, estimate, wanted):
                raw, smooth = (
                    self._fit_from(replace(self.feed, from_estimate=from_estimate), rows, reference)
                    for from_estimate in (False, True)
                )
                if smooth.joint.terms.distance < selection.CLOSER * raw.joint.terms.distance:
                    return smooth
        return self._fit_from(chosen, rows, reference)

    def _transport(
        self, feed: Feed, rows: Array, start_scores: Array, reference: WeightedSample | None
    ) -> transport.Transport | None:
        with self.recipe.distance.blamed(), seeded(self.seed) as rng:
            if reference is not None and self.strata:
                return transport.by_strata(
                    self.strata, self.case.take(rows), start_scores, feed, self.distance, rng
                )
            if reference is not None and self.has_spread:
                prepared: transport.Transport = self.distance.prepare(
                    self._standardised(reference), rng
                )
                return prepared
        return None

    def _objective(
        self, feed: Feed, label_rows: Array, reference: WeightedSample | None
    ) -> Objective:
        if self.by_row:
            rows, population = np.append(self.distance_rows, label_rows), len(self.distance_rows)
            labels_at = np.arange(population, len(rows))
        else:
            rows = np.arange(len(self.case)) if self.grid_order is None else self.grid_order
            population, labels_at = len(rows), np.argsort(rows)[label_rows]
        standard, estimate, start_scores = self._inputs(feed, rows)
        labels = self.case.fair[label_rows], self.case.label_weight[label_rows]
        targets = targets_of(feed, standard.at(labels_at), start_scores[labels_at], *labels)
        weight = np.ones(len(rows))
        weight[labels_at] = targets.weight
        return Objective(
            recipe=self.recipe,
            batch=batch_of(standard, estimate, start_scores, self.device, weight),
            population=population,
            label_rows=torch.from_numpy(labels_at).to(self.device),
            targets=targets,
            distance=self._transport(feed, rows[:population], start_scores[:population], reference),
        )

    def _fit_from(self, feed: Feed, rows: Array, reference: WeightedSample | None) -> Fit:
        objective = self._objective(feed, rows, reference)
        return self.trainer.fit(objective, feed, not self._reference_leads(rows, reference))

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
                refined = model.refine_rows(self.rows.at(rows), self.estimate[rows])
                return self.case.scale.bounded(refined)
            return self.case.scale.bounded(model.refine(self.case, self.estimate)[rows])

        return scores
