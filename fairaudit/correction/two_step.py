"""The paper's two steps, fitted: corrected = refiner(start, local estimate, columns) + shift."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fairaudit.contract import Array, Case, Layout, Rows, Scale, State
from fairaudit.contract.formula import Formula, RefinerFormula, RefinerHasFormula
from fairaudit.contract.robust import is_wild
from fairaudit.correction.feed import Feed
from fairaudit.correction.model import (
    NoFormulaError,
    fit_component,
    formula_of,
    in_chunks,
    prefixed,
    require_row_by_row,
    restored_component,
    under,
)
from fairaudit.errors import InputError
from fairaudit.registry import Component


def linked(case: Case) -> Case:
    """The case as an estimator sees it: the score on the link's axis, and no supervision."""
    return case.unsupervised().with_score(case.scale.link(case.score))


def trainable(case: Case) -> Array:
    """Return False for an absurd score, and for a zero that no factor can change."""
    return np.asarray(~is_wild(case.scale.link(case.score)) & (case.scale.mass(case.score) > 0))


def fit_estimator(estimator: Component, case: Case, seed: int) -> Any:
    """Return the local estimator, fitted on the link's axis."""
    estimator.require(case)
    if "grid" not in estimator.spec.needs and not (usable := trainable(case)).all():
        case = case.take(usable)
    return fit_component(estimator, linked(case), seed)


def grid_of(refiner: Component, case: Case) -> tuple[tuple[int, ...] | None, Array | None]:
    """The grid's shape and the order of its rows, if the refiner needs one."""
    grid = case.grid() if "grid" in refiner.spec.needs else None
    return (None, None) if grid is None else (tuple(len(axis) for axis in grid[0]), grid[1])


@dataclass(frozen=True)
class TwoStepModel:
    """A fitted local estimator and refiner. `shift` is in standardised units."""

    estimator: Component
    refiner: Component
    fitted_estimator: Any
    refiner_state: State
    layout: Layout
    feed: Feed
    shift: float
    seed: int
    device: str = "cpu"

    @cached_property
    def _refiner_formula(self) -> RefinerFormula | None:
        refiner = self.refiner.create()
        if not isinstance(refiner, RefinerHasFormula):
            return None
        with self.refiner.blamed():
            return refiner.formula(self.layout, self.refiner_state)

    @cached_property
    def _network(self) -> Any:
        from fairaudit.correction.network import build_network

        network = build_network(self.refiner, self.layout, self.seed, self.refiner_state)
        return network.to(self.device).eval()

    def _refined(self, rows: Rows, estimate: Array) -> Array:
        inputs = self.feed(rows, estimate)
        if self._refiner_formula is None:
            from fairaudit.correction.network import batch_of, output_of

            output = output_of(self.refiner, self._network, batch_of(*inputs, self.device))
        else:
            with self.refiner.blamed():
                output = self._refiner_formula(*inputs)
        return self.feed.score(self.refiner.checked_rows(output, len(estimate)) + self.shift)

    def refine(self, case: Case, estimate: Array) -> Array:
        """The second step alone, from a local estimate on the link's axis."""
        shape, order = grid_of(self.refiner, case)
        if shape != self.layout.grid:
            raise InputError(f"The {self.refiner} needs a grid of shape {self.layout.grid}.")
        rows = Rows.of(case)
        if order is not None:
            return self._refined(rows.at(order), estimate[order])[np.argsort(order)]
        if self.refiner.spec.row_by_row:
            return self.refine_rows(rows, estimate)
        return self._refined(rows, estimate)

    def refine_rows(self, rows: Rows, estimate: Array) -> Array:
        """The second step on any rows, for a refiner that works row by row and needs no grid."""
        return in_chunks(lambda part: self._refined(rows.at(part), estimate[part]), len(estimate))

    def estimate(self, case: Case, reestimate: bool = False) -> Array:
        if reestimate:
            fitted = fit_estimator(self.estimator, case, self.seed)
        else:
            fitted = self.fitted_estimator
            require_row_by_row(self.refiner)
            require_row_by_row(self.estimator)
        return self.refine(case, self.estimator.estimate(fitted, linked(case)))

    @cached_property
    def _estimator_formula(self) -> Formula:
        return formula_of(self.estimator, self.fitted_estimator)

    def formula(self) -> Formula:
        refine, feed = self._refiner_formula, self.feed
        if refine is None:
            raise NoFormulaError(self.refiner)
        smooth = self._estimator_formula

        def corrected(rows: Rows) -> Array:
            estimate = smooth(replace(rows, score=feed.scale.link(rows.score)))
            return feed.score(refine(*feed(rows, estimate)) + self.shift)

        return corrected

    def state(self) -> State:
        core = self.feed.state() | {
            "sizes": np.array([self.layout.attributes, self.layout.features]),
            "grid": np.array(self.layout.grid or (), dtype=np.int64),
            "shift": np.array(self.shift),
        }
        return (
            prefixed("core.", core)
            | prefixed("estimator.", self.estimator.state(self.fitted_estimator))
            | prefixed("refiner.", self.refiner_state)
        )

    @classmethod
    def restored(
        cls, state: State, estimator: Component, refiner: Component, scale: Scale, seed: int
    ) -> TwoStepModel:
        core = under("core.", state)
        attributes, features = core["sizes"].tolist()
        feed = Feed.restored(core, scale)
        groups = tuple(len(dummies.codes) for dummies in feed.dummies)
        return cls(
            estimator=estimator,
            refiner=refiner,
            fitted_estimator=restored_component(estimator, under("estimator.", state)),
            refiner_state=under("refiner.", state),
            layout=Layout(attributes, features, tuple(core["grid"].tolist()) or None, groups),
            feed=feed,
            shift=float(core["shift"]),
            seed=seed,
        )
