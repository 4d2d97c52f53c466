"""A correction that reads only the score and the features: a curve in each, on the link's axis."""

from dataclasses import dataclass

import numpy as np

from fairaudit.contract import Array, Case, Rows, Scale, State
from fairaudit.contract.formula import Formula
from fairaudit.correction.curve import Curve
from fairaudit.correction.model import under


@dataclass(frozen=True)
class BlindModel:
    """An additive model: the first curve is in the linked score, the others in the features."""

    scale: Scale
    curves: tuple[Curve, ...]

    def formula(self) -> Formula:
        def corrected(rows: Rows) -> Array:
            total = linked = self.scale.link(rows.score)
            for curve, values in zip(self.curves, (linked, *rows.features), strict=True):
                total = total + curve(values)
            return self.scale.inverse(total)

        return corrected

    def estimate(self, case: Case, reestimate: bool = False) -> Array:
        return self.formula()(Rows.of(case))

    def state(self) -> State:
        return {f"blind.{index}": np.array(curve.table) for index, curve in enumerate(self.curves)}

    @classmethod
    def restored(cls, state: State, scale: Scale) -> "BlindModel":
        tables = under("blind.", state)
        return cls(scale, tuple(Curve(tables[str(index)]) for index in range(len(tables))))
