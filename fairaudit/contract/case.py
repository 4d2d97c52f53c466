"""The case: people or grid points along `record`, with whatever else the audit was given."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from fairaudit.contract.sample import Array as Array
from fairaudit.contract.sample import WeightedSample

if TYPE_CHECKING:
    import xarray as xr

State = dict[str, Array]
Columns = Mapping[str, ArrayLike]


@dataclass(frozen=True, eq=False)
class Case:
    """A labelled `dataset`, with read-only numpy views of its variables.

    Attributes, features and instruments are in alphabetical order.
    """

    dataset: xr.Dataset
    reference: WeightedSample | None = None

    @classmethod
    def of(
        cls,
        attributes: Columns,
        score: ArrayLike,
        *,
        fair: ArrayLike | None = None,
        features: Columns | None = None,
        instruments: Columns | None = None,
        reference: WeightedSample | None = None,
    ) -> Case:
        """Build a case from flat columns of equal length."""
        import xarray as xr

        score = np.array(score, dtype=float)
        fair = np.full(len(score), np.nan) if fair is None else np.array(fair, dtype=float)
        dataset = xr.Dataset(
            {"score": ("record", score), "fair": ("record", fair)},
            coords={"record": range(len(score))},
        )
        tables = {"attribute": attributes, "feature": features, "instrument": instruments}
        for dimension, columns in tables.items():
            names = sorted(columns or {})
            values = np.empty((len(score), len(names)))
            for position, name in enumerate(names):
                values[:, position] = (columns or {})[name]
            dataset.coords[dimension] = np.array(names, dtype=object)
            dataset[f"{dimension}s"] = ("record", dimension), values
        return cls(dataset, reference)

    def __len__(self) -> int:
        return self.dataset.sizes["record"]

    def _view(self, name: str) -> Array:
        view = self.dataset.variables[name].values.view()
        view.flags.writeable = False
        return view

    @property
    def score(self) -> Array:
        """Shape (record,)."""
        return self._view("score")

    @property
    def fair(self) -> Array:
        """Shape (record,), NaN where there is no label."""
        return self._view("fair")

    @property
    def labelled(self) -> Array:
        """True where there is a label."""
        return np.asarray(np.isfinite(self.fair))

    @property
    def attributes(self) -> Array:
        """Shape (record, attribute)."""
        return self._view("attributes")

    @property
    def features(self) -> Array:
        """Shape (record, feature). A categorical feature is one 0/1 column per category."""
        return self._view("features")

    @property
    def instruments(self) -> Array:
        """Shape (record, instrument)."""
        return self._view("instruments")

    @property
    def attribute_names(self) -> list[str]:
        return [str(name) for name in self._view("attribute")]

    def take(self, rows: Array | slice) -> Case:
        """The case of the rows at these positions, or under this mask."""
        return replace(self, dataset=self.dataset.isel(record=rows))

    def with_labels(self, fair: ArrayLike | None) -> Case:
        """The same rows with other labels, or with none."""
        values = np.full(len(self), np.nan) if fair is None else np.array(fair, dtype=float)
        return replace(self, dataset=self.dataset.assign(fair=("record", values)))

    def grid(self) -> tuple[list[Array], Array] | None:
        """(axes, order) if the rows fill an evenly spaced grid exactly once, else None.

        `case.score[order].reshape([len(axis) for axis in axes])` is the score as an image.
        """
        axes = [np.unique(column) for column in self.attributes.T]
        shape = [len(axis) for axis in axes]
        if min(shape) < 2 or np.prod(shape, dtype=float) != len(self):
            return None
        # Loose enough for coordinates that were rounded when the file was written.
        if any(np.ptp(np.diff(axis)) > 0.25 * np.diff(axis).mean() for axis in axes):
            return None
        index = [np.searchsorted(axis, x) for axis, x in zip(axes, self.attributes.T, strict=True)]
        cell = np.ravel_multi_index(index, shape)
        return (axes, np.argsort(cell)) if np.bincount(cell).max() == 1 else None


@dataclass(frozen=True, eq=False, kw_only=True)
class Period:
    """One period of a scenario. Its cases carry no labels: the core draws those.

    `truth` and `test_truth` are the fair scores, which only scoring ever sees. `labels` is what
    labelling each row of `case` would give, when that is not the truth itself.
    """

    case: Case
    truth: Array
    test_case: Case
    test_truth: Array
    labels: Array | None = None
