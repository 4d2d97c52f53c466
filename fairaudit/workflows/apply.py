"""A correction applied to a file or a folder of new rows, as `fairaudit apply` writes them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fairaudit import atomic
from fairaudit.correction.correction import Correction, amended, described, released
from fairaudit.errors import InputError
from fairaudit.inputs.partitions import is_partitioned, pieces_of
from fairaudit.inputs.settings import Computing, FileSettings
from fairaudit.progress import tracked
from fairaudit.results.record import Record
from fairaudit.results.tables import beside, write_table
from fairaudit.workflows.workers import mapper


def correction_of(record: Record) -> Correction:
    """Return the audit's correction, or raise an error that says why it has none."""
    if record.correction is None:
        raise InputError(
            "This audit fitted no correction. It needs labels or a reference, and no --no-correct."
        )
    return record.correction


def to_serve(record: Record, unrecommended: bool, stale: bool) -> Correction:
    """Return the correction if it may be used.

    `stale` says that a later period has shown it not to work, which ends its recommendation.
    """
    correction = correction_of(record)
    return released(
        amended(correction, recommended=False, reason="stale") if stale else correction,
        unrecommended,
    )


@dataclass(frozen=True)
class Corrector:
    """Corrects a table or a piece of a folder. It can be sent to a worker."""

    correction: Correction
    reading: FileSettings
    reestimate: bool = False

    def __call__(self, source: Any) -> pd.DataFrame:
        """Return the rows as corrected.csv has them: any id, the score, and the correction."""
        columns = described(self.correction).columns
        table = self.correction._table(source, self.reading)
        corrected = self.correction._frame(table, self.reestimate)
        ids = {columns.id: table.texts(columns.id)} if columns.id and table.has(columns.id) else {}
        return beside(ids | {columns.score: table.numbers(columns.score)}, corrected)

    def frames(self, source: Any, computing: Computing) -> Iterator[pd.DataFrame]:
        """Yield one frame for a table, or one per piece for a folder of Parquet files."""
        if not is_partitioned(source):
            yield self(source)
            return
        if self.reestimate:
            raise InputError("--reestimate needs all rows at once, so it cannot read a folder.")
        yield from self.of_parts(pieces_of(Path(source)), computing)

    def of_parts(self, parts: Sequence[Any], computing: Computing) -> Iterator[pd.DataFrame]:
        """Yield a frame for each part of a table."""
        with mapper(computing) as run:
            yield from tracked(run(self, parts), "Correcting", len(parts))


def write_frames(
    frames: Iterable[pd.DataFrame], score: str, output: Path, as_parts: bool, force: bool
) -> Counter[str]:
    """Write one file, or a folder with a Parquet file per frame.

    Returns the counts of "rows", of those "left_out" of the column `score`, and "out_of_range".
    """
    counts: Counter[str] = Counter()

    def counted() -> Iterator[pd.DataFrame]:
        for frame in frames:
            missing, outside = frame[score].isna().sum(), np.sum(frame.get("out_of_range", 0))
            counts.update(rows=len(frame), left_out=int(missing), out_of_range=int(outside))
            yield frame

    if as_parts:
        pattern = f"{score}-*.parquet"
        with atomic.whole_folder(output, force, pattern, pattern) as staged:
            for number, frame in enumerate(counted()):
                write_table(staged / pattern.replace("*", f"{number:05}"), [frame])
    else:
        with atomic.whole_file(output) as staged:
            write_table(staged, counted())
    return counts
