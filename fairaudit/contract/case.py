"""The case: people or grid points along `record`, with every role that a column can have."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from fairaudit.contract.breakdown import Partition, Stratum
from fairaudit.contract.design import Codebook, Design
from fairaudit.contract.roles import UNKNOWN, Categorical, Labels
from fairaudit.contract.sample import Array as Array
from fairaudit.contract.sample import WeightedSample
from fairaudit.contract.scale import Scale

if TYPE_CHECKING:
    import xarray as xr

Value = TypeVar("Value")
State = dict[str, Array]
Columns = Mapping[str, ArrayLike]
MixedColumns = Mapping[str, ArrayLike | Categorical]
Variables = dict[str, tuple[str | tuple[str, str], Array]]


def _matrix(columns: Columns, rows: int, kind: type = float) -> Array:
    values: Array = np.empty((rows, len(columns)), dtype=kind)
    for position, name in enumerate(sorted(columns)):
        values[:, position] = columns[name]
    return values


def _label_variables(labels: Labels, rows: int) -> Variables:
    """The long table laid along `record`, so that taking rows takes their labels too."""

    def per_row(values: Array, absent: float) -> tuple[str, Array]:
        column = np.full(rows, absent)
        column[labels.row] = values
        return "record", column

    _, person, counts = np.unique(labels.row, return_inverse=True, return_counts=True)
    variables: Variables = {
        "fair": per_row((np.bincount(person, labels.value) / counts)[person], np.nan)
    }
    if labels.inclusion_probability is not None:
        variables["inclusion_probability"] = per_row(labels.inclusion_probability, np.nan)
    if labels.round is not None:
        variables["round"] = per_row(labels.round, 0)
    if labels.cluster is not None:
        variables["cluster"] = per_row(np.unique(labels.cluster, return_inverse=True)[1], UNKNOWN)
    if labels.rater is not None and len(person):
        order = np.lexsort((labels.rater.codes, person))
        at = labels.row[order], np.arange(len(order)) - (counts.cumsum() - counts)[person[order]]
        ratings = np.full((rows, counts.max()), np.nan)
        raters = np.full(ratings.shape, UNKNOWN, dtype=np.int32)
        ratings[at], raters[at] = labels.value[order], labels.rater.codes[order]
        variables["ratings"] = ("record", "rating"), ratings
        variables["raters"] = ("record", "rating"), raters
    return variables


def _control(values: ArrayLike | Categorical) -> Array | Categorical:
    if isinstance(values, Categorical) or np.asarray(values).dtype.kind not in "biuf":
        return Categorical.of(values)
    return np.asarray(values, dtype=float)


@dataclass(frozen=True, eq=False)
class Breakdown:
    """A reference by strata. `people` is its own case, whose score is their fair score."""

    partitions: tuple[Partition, ...]
    people: Case | None = None


@dataclass(frozen=True, eq=False)
class Case:
    """A labelled `dataset`, with a read-only, typed view of each role. `Case.of` builds them all.

    The columns of every role are in alphabetical order.
    """

    dataset: xr.Dataset
    reference: WeightedSample | None = None
    scale: Scale = field(default_factory=Scale)
    breakdown: Breakdown | None = None
    design: Design = field(default_factory=Design)
    codebook: Codebook = field(default_factory=Codebook)

    @classmethod
    def of(
        cls,
        attributes: Columns,
        score: ArrayLike,
        *,
        fair: ArrayLike | None = None,
        labels: Labels | None = None,
        groups: MixedColumns | None = None,
        features: Columns | None = None,
        controls: MixedColumns | None = None,
        instruments: Columns | None = None,
        weight: ArrayLike | None = None,
        cluster: ArrayLike | None = None,
        challenger: ArrayLike | None = None,
        representative: ArrayLike | None = None,
        strata: ArrayLike | Categorical | None = None,
        chances: Mapping[str, Columns] | None = None,
        extras: MixedColumns | None = None,
        reference: WeightedSample | None = None,
        scale: Scale | None = None,
        design: Design | None = None,
    ) -> Case:
        """Build a case from flat columns of equal length. Give `fair` or `labels`, not both.

        `cluster` has a code for every row, −1 for one that stands alone.
        """
        import xarray as xr

        score = np.array(score, dtype=float)
        rows = len(score)
        if labels is None:
            labels = Labels.of([] if fair is None else fair)
        variables: Variables = {"score": ("record", score), **_label_variables(labels, rows)}
        stratum = None if strata is None else Categorical.of(strata).with_unknown()
        for name, values, kind in (
            ("stratum", stratum and stratum.codes, np.int32),
            ("row_weight", weight, float),
            ("cluster", cluster, int),
            ("challenger", challenger, float),
            ("representative", representative, np.int8),
        ):
            if values is not None:
                variables[name] = "record", np.array(values, dtype=kind)
        grouped = {name: Categorical.of(values) for name, values in (groups or {}).items()}
        controlled, extra = (
            {name: _control(values) for name, values in (own or {}).items()}
            for own in (controls, extras)
        )
        tables = {
            "attribute": attributes,
            "feature": features or {},
            "instrument": instruments or {},
        }
        if chances:
            tables["chance"] = {name: c for own in chances.values() for name, c in own.items()}
        for dimension, mixed in (("group", grouped), ("control", controlled), ("extra", extra)):
            if mixed:
                tables[dimension] = {name: getattr(c, "codes", c) for name, c in mixed.items()}
        coordinates: dict[str, object] = {"record": np.arange(rows)}
        for dimension, columns in tables.items():
            matrix = _matrix(columns, rows, np.int16 if dimension == "group" else float)
            variables[f"{dimension}s"] = ("record", dimension), matrix
            coordinates[dimension] = np.array(sorted(columns), dtype=object)
        codebook = Codebook(
            categories={name: grouped[name].names for name in sorted(grouped)},
            control_categories={
                n: c.names for n, c in (controlled | extra).items() if isinstance(c, Categorical)
            },
            chances={group: tuple(columns) for group, columns in (chances or {}).items()},
            strata=stratum.names if stratum else (),
            raters=labels.rater.names if labels.rater else (),
        )
        dataset = xr.Dataset(variables, coordinates)
        return cls(dataset, reference, scale or Scale(), None, design or Design(), codebook)

    def __len__(self) -> int:
        return len(self.dataset.variables["score"])

    def _view(self, name: str) -> Array:
        view = self.dataset.variables[name].values.view()
        view.flags.writeable = False
        return view

    def _optional(self, name: str) -> Array | None:
        return self._view(name) if name in self.dataset.variables else None

    def _names(self, dimension: str) -> list[str]:
        names = self._optional(dimension)
        return [] if names is None else [str(name) for name in names]

    @property
    def score(self) -> Array:
        """Shape (record,)."""
        return self._view("score")

    @property
    def fair(self) -> Array:
        """Shape (record,): the mean of each row's labels, NaN where it has none."""
        return self._view("fair")

    @property
    def labelled(self) -> Array:
        """True where there is a label."""
        return np.asarray(np.isfinite(self.fair))

    @property
    def labels(self) -> Labels:
        ratings, rater = self._optional("ratings"), None
        if ratings is None:
            row = np.flatnonzero(self.labelled)
            value = self.fair[row]
        else:
            row, slot = np.nonzero(np.isfinite(ratings))
            value = ratings[row, slot]
            rater = Categorical(self._view("raters")[row, slot], self.codebook.raters)
        chance, cluster, round = (
            None if (values := self._optional(name)) is None else values[row]
            for name in ("inclusion_probability", "cluster", "round")
        )
        return Labels(row, value, rater, chance, cluster, round)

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
        return self._names("attribute")

    @property
    def feature_names(self) -> list[str]:
        return self._names("feature")

    @property
    def instrument_names(self) -> list[str]:
        return self._names("instrument")

    @property
    def groups(self) -> dict[str, Categorical]:
        return {
            name: Categorical(self._view("groups")[:, at], self.codebook.categories[name])
            for at, name in enumerate(self._names("group"))
        }

    def _mixed(self, dimension: str) -> dict[str, Array | Categorical]:
        categories = self.codebook.control_categories
        columns: dict[str, Array | Categorical] = {}
        for at, name in enumerate(self._names(dimension)):
            values = columns[name] = self._view(f"{dimension}s")[:, at]
            if name in categories:
                columns[name] = Categorical(values.astype(int), categories[name])
        return columns

    @property
    def controls(self) -> dict[str, Array | Categorical]:
        """Columns that may rightly move the score."""
        return self._mixed("control")

    @property
    def extras(self) -> dict[str, Array | Categorical]:
        """Columns that only an analysis reads."""
        return self._mixed("extra")

    @property
    def cuts(self) -> dict[str, list[float]]:
        """By attribute, the points at which a law or a policy divides it."""
        return {name: list(points) for name, points in self.design.cuts.items()}

    @property
    def categories(self) -> dict[str, Categorical]:
        """The groups, and the attributes that are cut into ranges."""
        cut = {name: Categorical.cut(self.attribute(name), at) for name, at in self.cuts.items()}
        return self.groups | cut

    @property
    def comparators(self) -> dict[str, str]:
        """By column, the category that the user wants the others to be set against."""
        return dict(self.design.comparators)

    @property
    def strata(self) -> Categorical | None:
        """The sets within which people compete or are alike."""
        codes = self._optional("stratum")
        return None if codes is None else Categorical(codes, self.codebook.strata)

    @property
    def stratum(self) -> Array | None:
        """Each row's code among the `strata`."""
        return self._optional("stratum")

    @property
    def chances(self) -> dict[str, dict[str, Array]]:
        """By group and category, each row's chance of belonging to it."""
        names = self._names("chance")
        return {
            group: {name: self._view("chances")[:, names.index(name)] for name in columns}
            for group, columns in self.codebook.chances.items()
        }

    @property
    def challenger(self) -> Array | None:
        """Another model's score for the same rows."""
        return self._optional("challenger")

    @property
    def clustered(self) -> bool:
        return "cluster" in self.dataset.variables

    @property
    def weighted(self) -> bool:
        return "row_weight" in self.dataset.variables

    @property
    def weight(self) -> Array:
        """Each row's exposure or survey weight; one if none was given."""
        return self._view("row_weight") if self.weighted else np.broadcast_to(1.0, len(self))

    @property
    def label_weight(self) -> Array:
        """What each row's label counts for: the row's weight over its inclusion probability."""
        chance = self._optional("inclusion_probability")
        return self.weight if chance is None else self.weight / np.nan_to_num(chance, nan=1)

    @property
    def units(self) -> Array:
        """The independent unit, from zero up, that each row belongs to: its cluster, or itself."""
        cluster = self._optional("cluster")
        if cluster is None:
            return np.arange(len(self))
        alone = cluster.max(initial=0) + 1 + np.arange(len(self))
        return np.unique(np.where(cluster < 0, alone, cluster), return_inverse=True)[1]

    @property
    def representative(self) -> Array:
        """False for labelled rows that were added to a sample of a larger table."""
        drawn = self._optional("representative")
        return np.ones(len(self), dtype=bool) if drawn is None else drawn.astype(bool)

    def attribute(self, name: str) -> Array:
        return self.attributes[:, self.attribute_names.index(name)]

    def within(self, stratum: Stratum) -> Array:
        if stratum.parts:
            return np.asarray(np.any([self.within(part) for part in stratum.parts], axis=0))
        inside = np.ones(len(self), dtype=bool)
        for column, place in stratum.where.items():
            if isinstance(place, str):
                inside &= self.groups[column].recoded((place,)).codes == 0
            else:
                values, (low, high) = self.attribute(column), place
                inside &= values >= (-np.inf if low is None else low)
                inside &= values < (np.inf if high is None else high)
        return inside

    def slices(self, attribute: str, count: int) -> Categorical:
        """An attribute cut into `count` ranges of equal weight, or fewer where values tie."""
        values = self.attribute(attribute)
        return Categorical.ranges(values, count, self.weight if self.weighted else None)

    def take(self, rows: Array | slice) -> Case:
        """The case of the rows at these positions, or under this mask."""
        return replace(self, dataset=self.dataset.isel(record=rows))

    def with_labels(self, fair: ArrayLike | None) -> Case:
        """The same rows with other labels, or with none."""
        values = np.full(len(self), np.nan) if fair is None else np.array(fair, dtype=float)
        unrated = self.dataset.drop_vars(["ratings", "raters"], errors="ignore")
        return replace(self, dataset=unrated.assign(fair=("record", values)))

    def with_score(self, score: ArrayLike) -> Case:
        return self._with("score", score)

    def with_weight(self, weight: ArrayLike) -> Case:
        return self._with("row_weight", weight)

    def with_inclusion_probability(self, chance: ArrayLike) -> Case:
        return self._with("inclusion_probability", chance)

    def with_clusters(self, cluster: ArrayLike) -> Case:
        return self._with("cluster", cluster, int)

    def _with(self, name: str, values: ArrayLike, kind: type = float) -> Case:
        column: tuple[str, Array] = "record", np.asarray(values, dtype=kind)
        return replace(self, dataset=self.dataset.assign({name: column}))

    def renamed(self, names: Mapping[str, str]) -> Case:
        """With other names for some attributes and groups, in their alphabetical order."""
        dataset = self.dataset
        for dimension in filter(dataset.sizes.get, ("attribute", "group")):
            new = np.array([names.get(old, old) for old in self._names(dimension)], dtype=object)
            dataset = dataset.assign_coords({dimension: new}).isel({dimension: np.argsort(new)})

        def rekeyed(by_column: Mapping[str, Value]) -> dict[str, Value]:
            return {names.get(column, column): value for column, value in by_column.items()}

        design = replace(
            self.design,
            cuts=rekeyed(self.design.cuts),
            comparators=rekeyed(self.design.comparators),
        )
        codebook = replace(self.codebook, categories=rekeyed(self.codebook.categories))
        return replace(self, dataset=dataset, design=design, codebook=codebook)

    def unsupervised(self) -> Case:
        """The same rows without their labels and without the reference."""
        return replace(self.with_labels(None), reference=None, breakdown=None)

    def grid(self) -> tuple[list[Array], Array] | None:
        """(axes, order) if the rows fill an evenly spaced grid exactly once, else None.

        `case.score[order].reshape([len(axis) for axis in axes])` is the score as an image.
        """
        axes = [np.unique(column) for column in self.attributes.T]
        shape = [len(axis) for axis in axes]
        if min(shape, default=0) < 2 or np.prod(shape, dtype=float) != len(self):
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
    labelling each row of `case` would give, when that is not the truth itself. `calibrate` says
    that the score only orders people, and is not in the truth's unit.
    """

    case: Case
    truth: Array
    test_case: Case
    test_truth: Array
    labels: Array | None = None
    calibrate: bool = False
