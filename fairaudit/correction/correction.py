"""`fairaudit.Correction`."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import safetensors.numpy
from pandas.api.internals import create_dataframe_from_blocks
from safetensors import SafetensorError, safe_open

from fairaudit import atomic
from fairaudit.contract import Array, Case, Scale, State
from fairaudit.contract.formula import Formula
from fairaudit.correction.adjustment import AdjustedModel
from fairaudit.correction.blind import BlindModel
from fairaudit.correction.curve import Curve
from fairaudit.correction.description import WHY_NOT, Description
from fairaudit.correction.model import (
    CALIBRATION,
    CHUNK,
    BaselineModel,
    CalibratedModel,
    Model,
    NoFormulaError,
    restored_component,
    under,
)
from fairaudit.correction.schema import InputColumns
from fairaudit.correction.two_step import TwoStepModel
from fairaudit.errors import InputError
from fairaudit.inputs.partitions import RowGroups, is_partitioned, pieces_of
from fairaudit.inputs.reader import existing, read_table
from fairaudit.inputs.settings import FileSettings, validated
from fairaudit.inputs.table import InputTable
from fairaudit.migration import migrated_correction
from fairaudit.registry import Component, ComponentDescription, discover
from fairaudit.version import FORMAT_VERSION

OUTPUTS = ("corrected", "lower", "upper", "out_of_range")
_OUTPUT_INDEX = pd.Index(OUTPUTS)
METADATA = "fairaudit"  # one key, since safetensors writes several in varying order

Outputs = dict[str, Array]


def installed(stored: ComponentDescription) -> Component:
    """The installed component that a file names. A file cannot name code to import."""
    name = f"{stored.distribution}:{stored.name}"
    try:
        return discover([stored.distribution]).choose(stored.kind, name, {name: stored.options})
    except InputError as error:
        raise InputError(
            f"This correction needs the {stored.kind} {stored.name!r} from {stored.distribution} "
            f"{stored.version}. Install or register it. {error}"
        ) from None


def with_interval(corrected: Array, outside: Array, scale: Scale, width: float | None) -> Outputs:
    """Return the columns of `predict`. Without a `width`, the interval's ends are NaN."""
    absent = corrected * np.nan
    limits = (absent, absent) if width is None else scale.interval(corrected, width)
    return dict(zip(OUTPUTS, (corrected, *limits, outside), strict=True))


def _one_row_frame(outputs: Outputs) -> pd.DataFrame:
    """Return the outputs as a frame, without the constructor's checks, which are slow for a row."""
    blocks = [(np.array([outputs[name]]), np.array([index])) for index, name in enumerate(OUTPUTS)]
    return create_dataframe_from_blocks(blocks, pd.RangeIndex(1), _OUTPUT_INDEX.copy())


class Correction:
    """A fitted correction, which holds nobody's row.

    Get one from `fairaudit.fit`, from `result.correction`, or from `Correction.load`.

    Examples:
        >>> rng = np.random.default_rng(0)
        >>> people = pd.DataFrame({"age": rng.uniform(20, 70, 200), "fair": rng.normal(50, 9, 200)})
        >>> people["score"] = people["fair"] + 0.3 * (people["age"] - 45) + rng.normal(size=200)
        >>> correction = fairaudit.fit(people, score="score", attributes=["age"], fair="fair")
        >>> correction.save("correction.safetensors")
        >>> loaded = fairaudit.Correction.load("correction.safetensors")
        >>> row = loaded.predict({"score": 56.0, "age": 65})
        >>> list(row.columns)
        ['corrected', 'lower', 'upper', 'out_of_range']
        >>> round(float(row["corrected"].iloc[0]))
        50
    """

    def __init__(self, description: Description, source: State | Model) -> None:
        self._description, self._source = description, source
        self._columns, self._scale = description.columns, description.scale.restored()

    def __reduce__(self) -> tuple[type, tuple[Description, State]]:
        return Correction, (self._description, self._state)

    def __repr__(self) -> str:
        parts = (
            " + ".join(part.name for part in self._description.components) or self._description.kind
        )
        return f"<fairaudit.Correction of {self._columns.score!r}: {parts}>"

    @cached_property
    def _state(self) -> State:
        return self._source if isinstance(self._source, dict) else self._source.state()

    @cached_property
    def _model(self) -> Model:
        if not isinstance(self._source, dict):
            return self._source
        model = self._uncalibrated()
        return (
            CalibratedModel(Curve(self._state[CALIBRATION]), model)
            if CALIBRATION in self._state
            else model
        )

    def _uncalibrated(self) -> Model:
        if self._description.kind == "blind":
            return BlindModel.restored(self._state, self._scale)
        if self._description.kind == "adjustment":
            return AdjustedModel.restored(self._state, self._scale)
        parts = [installed(part) for part in self._description.components]
        if self._description.kind == "baseline":
            fitted = restored_component(parts[0], under("baseline.", self._state))
            return BaselineModel(parts[0], fitted)
        estimator, refiner = parts
        seed = self._description.seed
        return TwoStepModel.restored(self._state, estimator, refiner, self._scale, seed)

    @cached_property
    def _formula(self) -> Formula | None:
        try:
            return self._model.formula()
        except NoFormulaError:
            return None

    def _by_formula(self, columns: InputColumns, formula: Formula) -> Outputs:
        """The whole of `predict` as a formula, which export traces."""
        rows, lacking, outside, unchanged = self._columns.rows(columns)
        corrected = np.where(
            unchanged, self._unchanged(rows.score), self._scale.bounded(formula(rows))
        )
        corrected = np.where(lacking, np.nan, corrected)
        return with_interval(corrected, outside, self._scale, self._description.half_width)

    def _unchanged(self, score: Array) -> Array:
        """The score in the unit of a corrected one."""
        return self._model.curve(score) if isinstance(self._model, CalibratedModel) else score

    def _by_model(self, columns: InputColumns, reestimate: bool) -> Outputs:
        rows, lacking, outside, unchanged = self._columns.rows(columns)
        corrected, used = np.full(len(lacking), np.nan), ~lacking
        if used.any():
            instruments = {name: columns.numbers[name][used] for name in self._columns.instruments}
            case = self._columns.case(rows.at(used), instruments, self._scale)
            corrected[used] = self._scale.bounded(self._model.estimate(case, reestimate))
            corrected = np.where(unchanged & used, self._unchanged(rows.score), corrected)
        width = None if reestimate else self._description.half_width
        return with_interval(corrected, outside, self._scale, width)

    def _outputs(self, columns: InputColumns, reestimate: bool = False) -> Outputs:
        if reestimate or self._formula is None:
            return self._by_model(columns, reestimate)
        length = len(columns.numbers[self._columns.score])
        if length <= CHUNK:
            return self._by_formula(columns, self._formula)
        chunks = (columns.at(slice(first, first + CHUNK)) for first in range(0, length, CHUNK))
        parts = [self._by_formula(chunk, self._formula) for chunk in chunks]
        return {name: np.concatenate([part[name] for part in parts]) for name in OUTPUTS}

    def _table(self, source: Any, reading: FileSettings) -> InputTable:
        columns = self._columns
        names = [*columns.numeric, *columns.categorical, *filter(None, [columns.id])]
        stored = {
            key: [*getattr(reading, key), *getattr(columns, key)] for key in ("missing", "real")
        }
        reading = reading.model_copy(update=stored | {"as_of": reading.as_of or columns.as_of})
        if isinstance(source, RowGroups):
            return source.read(columns.expected, reading, names)
        return read_table(source, names, reading)

    def _frame(self, table: InputTable, reestimate: bool = False) -> pd.DataFrame:
        outputs = self._outputs(self._columns.read(table), reestimate)
        return pd.DataFrame(outputs, None if table.from_file else table.frame.index, copy=False)

    def predict(
        self, rows: Any, reestimate: bool = False, *, unrecommended: bool = False, **reading: Any
    ) -> pd.DataFrame:
        """Correct each row on its own.

        Args:
            rows: A path, a pandas, polars or Arrow table, or a dict of columns or of one row's
                values.
            reestimate: Whether to refit the local estimator on these rows first. There is then no
                interval.
            unrecommended: Whether to apply a correction that its audit does not recommend, which
                is otherwise refused.
            **reading: The settings `sheet`, `encoding`, `decimal`, `totals`, `missing` and `as_of`.

        Returns:
            The columns `corrected`, `lower`, `upper` and `out_of_range`, in the order of `rows`.

        Examples:
            >>> people = pd.DataFrame({"age": np.arange(60) % 7 + 30, "fair": np.arange(60.0)})
            >>> people["score"] = people["fair"] + people["age"] + np.cos(people["fair"])
            >>> correction = fairaudit.fit(people, score="score", attributes=["age"], fair="fair")
            >>> correction.predict({"score": [60, 60], "age": [33, 90]})["out_of_range"].tolist()
            [False, True]
        """
        released(self, unrecommended)
        if self._formula and not (reestimate or reading) and (row := self._columns.plain_row(rows)):
            return _one_row_frame(self._by_formula(row, self._formula))
        settings = validated(FileSettings, reading)
        if not is_partitioned(rows):
            return self._frame(self._table(rows, settings), reestimate)
        if reestimate:
            raise InputError("--reestimate needs all rows at once, so it cannot read a folder.")
        frames = [self._frame(self._table(piece, settings)) for piece in pieces_of(Path(rows))]
        return pd.concat(frames, ignore_index=True)

    def _bytes(self, also: Mapping[str, Array] | None = None) -> bytes:
        arrays = {n: np.array(v, order="C") for n, v in {**self._state, **(also or {})}.items()}
        return safetensors.numpy.save(arrays, {METADATA: self._description.model_dump_json()})

    def save(self, path: str | os.PathLike[str], *, unrecommended: bool = False) -> None:
        """Write one .safetensors file, whole or not at all.

        Args:
            path: The file to write.
            unrecommended: Whether to save a correction that its audit does not recommend, which
                is otherwise refused.

        Examples:
            >>> people = fairaudit.datasets.body_fat()[:600]
            >>> settings = {"score": "score", "fair": "fair", "attributes": ["age"]}
            >>> fairaudit.fit(people, **settings).save("correction.safetensors")
        """
        content = released(self, unrecommended)._bytes()
        with atomic.whole_file(Path(path)) as staged:
            staged.write_bytes(content)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Correction:
        """Open what `save` or `fairaudit export` wrote. It runs no stored code.

        Args:
            path: A .safetensors file.
        """
        try:
            with safe_open(existing(path), "np") as file:
                stored = json.loads(file.metadata()[METADATA])
                state = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            if stored["format_version"] <= FORMAT_VERSION:
                description, state = migrated_correction(stored, state)
                return cls(Description.model_validate(description), state)
        except InputError:
            raise
        except (OSError, ValueError, KeyError, TypeError, SafetensorError):
            raise InputError(
                f"{path} is damaged, or is no correction. `fairaudit export` writes one from an "
                "audit folder."
            ) from None
        raise InputError(f"{path} has a newer format. Upgrade fairaudit to open it.")


def described(correction: Correction) -> Description:
    """Return all that a correction is, apart from its arrays."""
    return correction._description


def amended(correction: Correction, **changes: object) -> Correction:
    """Return the same correction with these fields of its description changed."""
    description = Description.model_validate(dict(correction._description) | changes)
    return Correction(description, correction._source)


def released(correction: Correction, unrecommended: bool) -> Correction:
    """The correction for use. If it is not recommended, it is refused, or marked as asked for."""
    stored = correction._description
    if stored.recommended is not False or stored.unrecommended:
        return correction
    if not unrecommended:
        raise InputError(
            "This correction is not recommended: "
            f"{WHY_NOT.get(stored.reason or '', 'see its report')}. To use it all the same, give "
            "--unrecommended (unrecommended=True)."
        )
    return amended(correction, unrecommended=True)


def corrected_case(correction: Correction, case: Case, reestimate: bool = False) -> Outputs:
    """`predict` for rows that are already read."""
    return correction._outputs(correction._columns.given(case), reestimate)


def works_row_by_row(correction: Correction) -> bool:
    """Whether a row's corrected score depends on no other row."""
    return all(installed(part).spec.row_by_row for part in described(correction).components)
