"""A stored correction, applied to new rows."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fairaudit.contract import Array, Case, State
from fairaudit.errors import InputError
from fairaudit.inputs import features
from fairaudit.inputs.partitions import Piece, is_partitioned, pieces_of
from fairaudit.inputs.people import usable
from fairaudit.inputs.reader import read_table
from fairaudit.inputs.settings import Computing, Reading
from fairaudit.inputs.table import InputTable
from fairaudit.progress import tracked
from fairaudit.registry import Component, discover
from fairaudit.results import atomic
from fairaudit.results.record import Record, corrected_frame
from fairaudit.results.tables import beside, write_table
from fairaudit.workflows.workers import mapper

if TYPE_CHECKING:
    from fairaudit.fitting.correction import Correction

PARTS = "corrected-*.parquet"


def stored_component(record: Record, kind: str) -> Component:
    """The installed component that the record names. A record cannot name code to import."""
    stored = next(part for part in record.provenance["components"] if part["kind"] == kind)
    name = f"{stored['distribution']}:{stored['name']}"
    try:
        registry = discover([stored["distribution"]])
        return registry.choose(kind, name, {name: stored["options"]})
    except InputError as error:
        raise InputError(
            f"This correction needs the {kind} {stored['name']!r} from {stored['distribution']} "
            f"{stored['version']}. Install or register it. {error}"
        ) from None


@dataclass(frozen=True)
class Corrector:
    """All that correcting needs and none of the audited rows, so it is cheap to send."""

    estimator: Component
    refiner: Component
    state: State
    config: dict[str, Any]
    coding: features.Coding
    half_width: float | None
    reading: Reading
    device: str

    @classmethod
    def of(cls, record: Record, reading: Reading, device: str = "cpu") -> "Corrector":
        if not record.summary["correction"]["fitted"]:
            raise InputError(
                "This audit fitted no correction. That needs labels or a reference, "
                "and no --no-correct."
            )
        return cls(
            estimator=stored_component(record, "estimator"),
            refiner=stored_component(record, "refiner"),
            state=record.state,
            config=record.provenance["config"],
            coding=record.context["coding"],
            half_width=record.summary["correction"]["half_width"],
            reading=reading,
            device=device,
        )

    @cached_property
    def correction(self) -> "Correction":
        from fairaudit.fitting.correction import Correction

        seed = self.config["seed"]
        return Correction.restored(self.state, self.estimator, self.refiner, seed, self.device)

    @property
    def instruments(self) -> list[str]:
        return self.config["instruments"] if "instruments" in self.estimator.spec.needs else []

    @property
    def names(self) -> list[str]:
        return [self.config["score"], *self.config["attributes"], *self.coding, *self.instruments]

    def read(self, source: Any) -> InputTable:
        optional = [*filter(None, [self.config["id"]])]
        if isinstance(source, Piece):
            return source.read(self.names, self.reading, optional)
        table = read_table(source, self.names + optional, self.reading, "data", self.reading.sheet)
        table.require(self.names)
        return table

    def _case(self, table: InputTable) -> tuple[Case, Array]:
        columns, unseen = features.encoded(table, self.coding)
        case = Case.of(
            {name: table.numbers(name) for name in self.config["attributes"]},
            table.numbers(self.config["score"]),
            features=columns,
            instruments={name: table.numbers(name) for name in self.instruments},
        )
        return case, unseen

    def correct(self, table: InputTable, reestimate: bool = False) -> pd.DataFrame:
        case, unseen = self._case(table)
        used, corrected = usable(case), np.full(len(case), np.nan)
        if used.any():
            rows = slice(None) if used.all() else used
            corrected[rows] = self.correction.correct(case.take(rows), reestimate)
        outside = used & (unseen | self.correction.scaling.out_of_range(case))
        index = pd.RangeIndex(len(table)) if table.from_file else table.frame.index
        return corrected_frame(corrected, None if reestimate else self.half_width, outside, index)

    def __call__(self, source: Any, reestimate: bool = False) -> pd.DataFrame:
        """The rows as corrected.csv has them: the id if there is one, the score, the correction."""
        table = self.read(source)
        id_column, score = self.config["id"], self.config["score"]
        theirs = {id_column: table.texts(id_column)} if id_column and table.has(id_column) else {}
        return beside(theirs | {score: table.numbers(score)}, self.correct(table, reestimate))

    def frames(
        self, source: Any, computing: Computing, reestimate: bool = False
    ) -> Iterator[pd.DataFrame]:
        """One frame for a table, or one per piece for a folder of Parquet files."""
        if not is_partitioned(source):
            yield self(source, reestimate)
            return
        if reestimate:
            raise InputError("--reestimate needs all rows at once, so it cannot read a folder.")
        pieces = pieces_of(Path(source))
        with mapper(computing) as run:
            yield from tracked(run(self, pieces), "Correcting", len(pieces))


def write_corrected(
    frames: Iterable[pd.DataFrame], output: Path, as_parts: bool, force: bool
) -> Counter[str]:
    """Write one file, or a folder with a Parquet file per frame, and count what went in."""
    counts: Counter[str] = Counter()

    def counted() -> Iterator[pd.DataFrame]:
        for frame in frames:
            missing, outside = (
                int(frame["corrected"].isna().sum()),
                int(frame["out_of_range"].sum()),
            )
            counts.update(rows=len(frame), left_out=missing, out_of_range=outside)
            yield frame

    if as_parts:
        with atomic.whole_folder(output, force, PARTS, PARTS) as staged:
            for number, frame in enumerate(counted()):
                write_table(staged / PARTS.replace("*", f"{number:05}"), [frame])
    else:
        with atomic.whole_file(output) as staged:
            write_table(staged, counted())
    return counts
