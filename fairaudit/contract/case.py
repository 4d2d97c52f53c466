"""The case: people or grid points along `record`, with every role that a column can have."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from fairaudit.contract.breakdown import Partition, Stratum
from fairaudit.contract.census import Census
from fairaudit.contract.design import Codebook, Design
from fairaudit.contract.pieces import Piece, Rest, RowFunction
from fairaudit.contract.roles import Categorical, Labels
from fairaudit.contract.sample import Array as Array
from fairaudit.contract.sample import WeightedSample
from fairaudit.contract.scale import Scale
from fairaudit.contract.variables import (
    Columns,
    MixedColumns,
    Variables,
    control_of,
    label_variables,
    matrix_of,
    taken,
)

if TYPE_CHECKING:
    import xarray as xr

Value = TypeVar("Value")
State = dict[str, Array]


@dataclass(frozen=True, eq=False)
class Breakdown:
    """A reference by strata. `people` are its rows, as a case whose score is the fair one."""

    partitions: tuple[Partition, ...]
    people: Case | None = None


@dataclass(frozen=True, eq=False)
class Case:
    """The people, or the points of a grid, that a component is given. `Case.of` builds one.

    Each role of a column has a read-only, typed view, whose columns are in alphabetical order.

    Attributes:
        dataset: The arrays, along the dimension `record`.
        reference: The distribution that fair scores should have, if one is known.
        scale: What a gap is, and how the score is fitted.
        breakdown: The reference by attribute or group, if it has been broken down.
        design: The sampling design, and the other choices that the user declared.
        codebook: The names behind the codes of categories.
        rest: The table's other people, if it is too large to hold. `census` counts them in.
        piece: The piece of another case's rest that these rows are, if they are one.

    Examples:
        >>> from fairaudit.contract import Case
        >>> case = Case.of({"age": [25, 40, 61]}, [52, 47, 58], fair=[50, np.nan, 55])
        >>> len(case), case.attribute_names, case.labelled.tolist()
        (3, ['age'], [True, False, True])
    """

    dataset: xr.Dataset
    reference: WeightedSample | None = None
    scale: Scale = field(default_factory=Scale)
    breakdown: Breakdown | None = None
    design: Design = field(default_factory=Design)
    codebook: Codebook = field(default_factory=Codebook)
    rest: Rest | None = None
    piece: Piece | None = None
    _kept: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)
    _kept_of_score: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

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
        """Build a case from flat columns of equal length.

        Args:
            attributes: The continuous protected attributes, by name.
            score: The model's score.
            fair: Each row's label, NaN where it has none. Give this or `labels`, not both.
            labels: The labels as a long table, as from several raters.
            groups: The categorical protected attributes, by name.
            features: Other numbers that a correction may read.
            controls: Columns that may rightly move the score.
            instruments: Instrumental variables, by name.
            weight: Each row's exposure or survey weight.
            cluster: An integer code for every row, −1 for one that stands alone.
            challenger: Another model's score.
            representative: False for labelled rows that were added to a sample of a larger table.
            strata: The sets within which people compete or are alike.
            chances: By group and category, each row's chance of belonging to it.
            extras: Columns that only an analysis reads.
            reference: The distribution that fair scores should have.
            scale: The score's scale. By default a gap is a difference.
            design: What the user declared.

        Examples:
            >>> from fairaudit.contract import Case
            >>> case = Case.of({"age": [25, 40, 61]}, [52, 47, 58], groups={"sex": ["M", "F", "M"]})
            >>> case.groups["sex"].names
            ('F', 'M')
        """
        import xarray as xr

        score = np.array(score, dtype=float)
        rows = len(score)
        if labels is None:
            labels = Labels.of([] if fair is None else fair)
        variables: Variables = {"score": ("record", score), **label_variables(labels, rows)}
        stratum = None if strata is None else Categorical.of(strata).with_unknown()
        for name, values, kind in (
            ("stratum", stratum.codes if stratum else None, np.int32),
            ("row_weight", weight, float),
            ("cluster", cluster, int),
            ("challenger", challenger, float),
            ("representative", representative, np.int8),
        ):
            if values is not None:
                variables[name] = "record", np.array(values, dtype=kind)
        grouped = {name: Categorical.of(values) for name, values in (groups or {}).items()}
        controlled = {name: control_of(values) for name, values in (controls or {}).items()}
        extra = {name: control_of(values) for name, values in (extras or {}).items()}
        tables = {
            "attribute": attributes,
            "feature": features or {},
            "instrument": instruments or {},
        }
        if chances:
            tables["chance"] = {
                name: chance for group in chances.values() for name, chance in group.items()
            }
        for dimension, mixed in (("group", grouped), ("control", controlled), ("extra", extra)):
            if mixed:
                tables[dimension] = {
                    name: getattr(column, "codes", column) for name, column in mixed.items()
                }
        coordinates: dict[str, object] = {"record": np.arange(rows)}
        for dimension, columns in tables.items():
            matrix = matrix_of(columns, rows, np.int16 if dimension == "group" else float)
            variables[f"{dimension}s"] = ("record", dimension), matrix
            coordinates[dimension] = np.array(sorted(columns), dtype=object)
        codebook = Codebook(
            categories={name: grouped[name].names for name in sorted(grouped)},
            control_categories={
                n: column.names
                for n, column in (controlled | extra).items()
                if isinstance(column, Categorical)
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
        return list(self._columns.get(dimension, ()))

    @cached_property
    def _columns(self) -> dict[Hashable, list[str]]:
        """The names along each dimension of columns."""
        variables = self.dataset.variables
        dimensions = (name for name in self.dataset.coords if name != "record")
        return {name: [str(column) for column in variables[name].values] for name in dimensions}

    @property
    def census(self) -> Census:
        """Everyone in the table, for sums that leave nobody out."""
        return Census(self)

    @property
    def count(self) -> Array | None:
        """How many people each row stands for. Only a piece of a table of counts has these."""
        return self._optional("count")

    def counted(self, values: Array) -> Array:
        """Return each row's total over the people that it stands for.

        Args:
            values: One per row, which each of its people has.
        """
        return values if (count := self.count) is None else values * count

    @property
    def score(self) -> Array:
        """The model's score, of shape (record,)."""
        return self._view("score")

    @property
    def fair(self) -> Array:
        """The mean of each row's labels, of shape (record,). It is NaN where a row has none."""
        return self._view("fair")

    @property
    def labelled(self) -> Array:
        """True where there is a label."""
        return self._labelled.copy()

    @cached_property
    def _labelled(self) -> Array:
        return np.asarray(np.isfinite(self.fair))

    @property
    def label_step(self) -> Array:
        """Of too many labels, a sample keeps one in so many. It is 0 where the table has none."""
        steps = self._optional("label_step")
        return self._labelled.astype(np.int8) if steps is None else steps

    @property
    def had_label(self) -> Array:
        """True where the table has a label, even one that such a sample left out."""
        return self.label_step > 0

    @property
    def labels(self) -> Labels:
        """The labels as a long table, with one entry for each rating."""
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
        """The continuous protected attributes, of shape (record, attribute)."""
        return self._view("attributes")

    @property
    def features(self) -> Array:
        """The features, of shape (record, feature). A category is a 0/1 column."""
        return self._view("features")

    @property
    def instruments(self) -> Array:
        """The instrumental variables, of shape (record, instrument)."""
        return self._view("instruments")

    @property
    def attribute_names(self) -> list[str]:
        """The names of the columns of `attributes`."""
        return self._names("attribute")

    @property
    def feature_names(self) -> list[str]:
        """The names of the columns of `features`."""
        return self._names("feature")

    @property
    def instrument_names(self) -> list[str]:
        """The names of the columns of `instruments`."""
        return self._names("instrument")

    @property
    def groups(self) -> dict[str, Categorical]:
        """The categorical protected attributes, by name."""
        return {
            name: Categorical(self._view("groups")[:, index], self.codebook.categories[name])
            for index, name in enumerate(self._names("group"))
        }

    def _mixed(self, dimension: str) -> dict[str, Array | Categorical]:
        categories = self.codebook.control_categories
        columns: dict[str, Array | Categorical] = {}
        for index, name in enumerate(self._names(dimension)):
            values = columns[name] = self._view(f"{dimension}s")[:, index]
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
        return {name: self.category(name) for name in (*self._names("group"), *self.design.cuts)}

    def category(self, name: str) -> Categorical:
        """Return one of the `categories`.

        Args:
            name: A group, or an attribute that is cut.
        """
        if name in self.design.cuts:
            return Categorical.cut(self.attribute(name), self.design.cuts[name])
        return self.groups[name]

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
        """Whether some rows err together. `units` says which."""
        return "cluster" in self.dataset.variables

    @property
    def cluster(self) -> Array:
        """Each row's code of a cluster, or −1 if it stands alone."""
        return self._view("cluster") if self.clustered else np.broadcast_to(-1, len(self))

    @property
    def weighted(self) -> bool:
        """Whether the rows have weights."""
        return "row_weight" in self.dataset.variables

    @property
    def weight(self) -> Array:
        """Each row's exposure or survey weight; one if none was given."""
        return self._view("row_weight") if self.weighted else np.broadcast_to(1.0, len(self))

    @property
    def label_weight(self) -> Array:
        """What each row's label counts for: the row's weight over its inclusion probability."""
        chance = self._optional("inclusion_probability")
        return (
            self.weight if chance is None else self.weight / np.where(np.isnan(chance), 1, chance)
        )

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
        """False for rows that were added to a sample of a larger table, as the labelled are."""
        drawn = self._optional("representative")
        return np.ones(len(self), dtype=bool) if drawn is None else drawn.astype(bool)

    def attribute(self, name: str) -> Array:
        """Return one attribute's values, of shape (record,).

        Args:
            name: One of `attribute_names`.
        """
        return self.attributes[:, self.attribute_names.index(name)]

    def within(self, stratum: Stratum) -> Array:
        """Return True for each row that lies in one stratum of a reference.

        Args:
            stratum: A band, a category or a cell of the reference's table.
        """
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
        """Cut an attribute into ranges of equal weight.

        Args:
            attribute: Its name.
            count: How many ranges. There are fewer where values tie.
        """
        edges, names = self.census.attribute(attribute).ranges(count)
        return Categorical.between(self.attribute(attribute), edges, names)

    def take(self, rows: Array | slice) -> Case:
        """Return the case of some of the rows, with their labels and without any `rest`.

        Args:
            rows: Positions, a mask or a slice.

        Examples:
            >>> from fairaudit.contract import Case
            >>> case = Case.of({"age": [25, 40, 61]}, [52, 47, 58])
            >>> case.take(case.attribute("age") > 30).score.tolist()
            [47.0, 58.0]
        """
        return replace(self, dataset=taken(self.dataset, rows), rest=None, piece=None)

    def alone(self) -> Case:
        """Return the rows that are held, without any `rest`."""
        return replace(self, rest=None) if self.rest else self

    def _of_same_people(self, **changes: Any) -> Case:
        """Return the case with changes that nothing which its census has kept depends on."""
        case = replace(self, **changes)
        vars(case).update(_kept=self._kept, _kept_of_score=self._kept_of_score)
        return case

    def with_labels(self, fair: ArrayLike | None) -> Case:
        """Return the same rows with other labels.

        Args:
            fair: One per row, NaN where there is none. None removes all labels.
        """
        values = np.full(len(self), np.nan) if fair is None else np.array(fair, dtype=float)
        dataset = self._with("fair", values)
        if "ratings" in dataset.variables:
            dataset = dataset.drop_vars(["ratings", "raters"])
        return self._of_same_people(dataset=dataset)

    def with_score(self, score: ArrayLike, of_rest: RowFunction | None = None) -> Case:
        """Return the same rows with another score.

        Args:
            score: One per row.
            of_rest: What gives that score to the rows of any `rest`, which is otherwise left out.
        """
        rest = None
        if self.rest and of_rest:
            rest = replace(self.rest, rescorings=(*self.rest.rescorings, of_rest))
        case = replace(self, dataset=self._with("score", score), rest=rest)
        if rest or not self.rest:
            vars(case).update(_kept=self._kept)
        return case

    def with_weight(self, weight: ArrayLike) -> Case:
        """Return the same rows with other weights.

        Args:
            weight: One per row.
        """
        return replace(self, dataset=self._with("row_weight", weight), rest=None)

    def with_inclusion_probability(self, chance: ArrayLike) -> Case:
        """Return the same rows with other chances of having been labelled.

        Args:
            chance: One per row. Only their ratios matter.
        """
        return self._of_same_people(dataset=self._with("inclusion_probability", chance))

    def with_label_steps(self, steps: ArrayLike) -> Case:
        """Return the same rows, whose labels are a sample.

        Args:
            steps: Each row's `label_step`.
        """
        return replace(self, dataset=self._with("label_step", steps, np.int64), rest=None)

    def with_clusters(self, cluster: ArrayLike) -> Case:
        """Return the same rows in other clusters.

        Args:
            cluster: An integer code per row, −1 for one that stands alone.
        """
        return replace(self, dataset=self._with("cluster", cluster, int), rest=None)

    def _with(self, name: str, values: ArrayLike, kind: type = float) -> xr.Dataset:
        column: Array = np.asarray(values, dtype=kind)
        if name not in self.dataset.variables:
            return self.dataset.assign({name: ("record", column)})
        dataset = self.dataset.copy()  # which, unlike `assign`, aligns nothing
        dataset.variables[name].values = column
        return dataset

    def renamed(self, names: Mapping[str, str]) -> Case:
        """Return the case with some attributes and groups renamed, in their alphabetical order.

        Args:
            names: The new names, by the old ones.
        """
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
        return replace(self, dataset=dataset, design=design, codebook=codebook, rest=None)

    def without_strata(self) -> Case:
        """Return the same rows, to be compared over everyone."""
        return self._of_same_people(dataset=self.dataset.drop_vars("stratum", errors="ignore"))

    def with_comparators(self, comparators: Mapping[str, str]) -> Case:
        """Return the same rows, to be set against other categories.

        Args:
            comparators: The category by column.
        """
        return self._of_same_people(design=replace(self.design, comparators=comparators))

    def unsupervised(self) -> Case:
        """Return the same rows without their labels and without the reference."""
        return replace(self.with_labels(None), reference=None, breakdown=None)

    def grid(self) -> tuple[list[Array], Array] | None:
        """Return the grid that the rows fill, if they fill an evenly spaced one exactly once.

        Returns:
            The pair (axes, order), or None. The score as an image is
            `case.score[order].reshape([len(axis) for axis in axes])`.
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

    Attributes:
        case: The rows that methods are fitted on.
        truth: Their fair scores, which only scoring ever sees.
        test_case: The rows that methods are scored on.
        test_truth: Their fair scores.
        labels: What labelling each row of `case` would give, when that is not the truth itself.
        calibrate: Whether the score only orders people, and is not in the truth's unit.

    Examples:
        >>> from fairaudit.contract import Case, Period
        >>> age, truth = np.linspace(20, 70, 100), np.random.default_rng(0).normal(50, 8, 100)
        >>> case = Case.of({"age": age}, truth + 0.1 * (age - 45))
        >>> even = np.arange(100) % 2 == 0
        >>> period = Period(
        ...     case=case.take(even), truth=truth[even],
        ...     test_case=case.take(~even), test_truth=truth[~even],
        ... )
    """

    case: Case
    truth: Array
    test_case: Case
    test_truth: Array
    labels: Array | None = None
    calibrate: bool = False
