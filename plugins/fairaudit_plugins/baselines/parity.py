"""Demographic parity: every attribute cell's scores move to the cells' Wasserstein barycentre."""

from collections.abc import Iterator

import numpy as np

from fairaudit.contract import Array, Case, WeightedSample
from fairaudit.contract.privacy import FEWEST_SHOWN
from fairaudit_plugins.baselines import ParityOptions
from fairaudit_plugins.baselines.quantiles import cell_edges, cell_of, quantiles, transported
from fairaudit_plugins.stateful import Stateful

MOST_KNOTS = 200
ROWS_PER_CELL = 50
MAX_CELLS = 256
MAX_ROWS = 100_000  # which leave even the most cells hundreds of rows


class Parity(Stateful[ParityOptions]):
    ignores = ("labels", "reference")

    def fit(self, case: Case, rng: np.random.Generator) -> None:
        if len(case) > MAX_ROWS:
            case = case.take(np.sort(rng.choice(len(case), MAX_ROWS, replace=False)))
        count = case.attributes.shape[1]
        affordable = int(min(len(case) / ROWS_PER_CELL, MAX_CELLS) ** (1 / count))
        bins = max(2, min(self.options.bins, affordable))
        self.learnt = {"edges": cell_edges(case.attributes, bins)}
        knots = int(np.clip(len(case) / bins**count / FEWEST_SHOWN, 2, MOST_KNOTS))
        # A cell with few people keeps the whole table's distribution.
        sources = np.tile(quantiles(WeightedSample.of(case.score), knots), (bins**count, 1))
        barycentre = np.zeros(knots)
        for cell, rows in self._cells(case):
            if len(rows) >= 2 * FEWEST_SHOWN:
                sources[cell] = quantiles(WeightedSample.of(case.score[rows]), knots)
            barycentre += sources[cell] * len(rows) / len(case)
        self.learnt |= {"sources": sources, "barycentre": barycentre}

    def _cells(self, case: Case) -> Iterator[tuple[int, Array]]:
        cell = cell_of(case.attributes, self.learnt["edges"]).astype(np.uint16)
        members = np.split(np.argsort(cell, kind="stable"), np.bincount(cell).cumsum()[:-1])
        return ((number, rows) for number, rows in enumerate(members) if len(rows))

    def estimate(self, case: Case) -> Array:
        repaired = np.empty(len(case))
        for cell, rows in self._cells(case):
            source = self.learnt["sources"][cell]
            repaired[rows] = transported(case.score[rows], source, self.learnt["barycentre"])
        return repaired
