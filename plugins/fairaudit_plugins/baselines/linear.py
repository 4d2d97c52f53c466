"""A linear regression on the labels."""

import numpy as np

from fairaudit.contract import Array, Case, Options, Rows
from fairaudit.contract.formula import Formula
from fairaudit.contract.privacy import FEWEST_PEOPLE
from fairaudit_plugins.spectral.basis import combined
from fairaudit_plugins.stateful import ByFormula

MOST_CATEGORIES = 50


class Linear(ByFormula[Options]):
    ignores = ("reference",)

    def _inputs(self, rows: Rows) -> list[Array]:
        marks = [
            np.equal(rows.groups[group], code).astype(float)
            for group, code in self.learnt["marks"].tolist()
        ]
        return [rows.score, *rows.attributes, *rows.features, *marks]

    def fit(self, case: Case, rng: np.random.Generator) -> None:
        labelled, marks = case.take(case.labelled), []
        for index, group in enumerate(labelled.groups.values()):
            counts = np.bincount(group.codes + 1)
            largest = np.argsort(-counts, kind="stable")[:MOST_CATEGORIES]
            marks += [(index, code - 1) for code in largest if counts[code] >= FEWEST_PEOPLE]
        self.learnt = {"marks": np.array(marks, dtype=int).reshape(-1, 2)}
        inputs = np.column_stack(self._inputs(Rows.of(labelled)))
        weight = labelled.label_weight / labelled.label_weight.sum()
        centre, mean, root = weight @ inputs, weight @ labelled.fair, np.sqrt(weight)
        scale = np.where(np.ptp(inputs, axis=0) > 0, inputs.std(axis=0), np.inf)
        design = (inputs - centre) / scale * root[:, None]
        slopes = np.linalg.lstsq(design, root * (labelled.fair - mean), rcond=1e-9)[0] / scale
        self.learnt |= {"slopes": slopes, "level": np.array(mean - centre @ slopes)}

    def formula(self) -> Formula:
        slopes, level = self.learnt["slopes"], float(self.learnt["level"])
        return lambda rows: combined(self._inputs(rows), slopes, rows.score * 0 + level)
