"""A table with more people than `sample_rows`: a folder of Parquet files, or a table of counts.

One reading of its parts takes the labelled people and a sample, who are then
checked as any table is. Another puts everyone else on disk, for the case's census.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np
import pandas as pd

from fairaudit.contract import Array, Case, Finding
from fairaudit.contract.ordered import Ordered
from fairaudit.contract.pieces import Piece, Rest, Scratch
from fairaudit.errors import InputError
from fairaudit.inputs import blanks, payroll, reference, repeats
from fairaudit.inputs.draw import Draw, spread, within
from fairaudit.inputs.label_sample import LabelProfile, usual_step
from fairaudit.inputs.part_reader import Part, PartReader
from fairaudit.inputs.partitions import stacked
from fairaudit.inputs.people import People, has_score, people_of, rows_left_out, with_reference
from fairaudit.inputs.questions import qualified_counts
from fairaudit.inputs.rest import Clusters, RestReader
from fairaudit.inputs.settings import Settings
from fairaudit.inputs.table import InputTable
from fairaudit.progress import tracked

Run = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]  # a `map` that keeps the order
PIECE_ROWS = 2**18  # of the rest, whose arrays then stay in the processor's cache
RECURRING = 20  # ids, which are more than ever share a number by chance
OF_TAKEN_ROWS = ("cells-unread", "outlier")  # findings that count only the rows that were taken


@dataclass(frozen=True)
class LargeTable:
    """A table's parts, with the number of people in each."""

    name: str
    parts: Sequence[Part]
    sizes: Array
    reader: PartReader
    run: Run

    def _each(
        self, function: Callable[[Any], Any], work: Iterable[Any], doing: str
    ) -> Iterator[Any]:
        return tracked(self.run(function, work), doing, len(self.parts))

    @property
    def _firsts(self) -> Array:
        """The position of each part's first person."""
        return np.asarray(self.sizes.cumsum() - self.sizes)

    def _by_part(self, positions: Array) -> Iterator[Array]:
        return map(partial(within, positions), self._firsts, self.sizes)

    def _profile(self) -> tuple[LabelProfile | None, int | None]:
        """If the labels are too many, return what sets their steps, and their number."""
        settings = self.reader.settings
        if self.reader.label_columns and usual_step(int(self.sizes.sum()), settings) > 1:
            labels = sum(self._each(self.reader.labels, self.parts, "Counting labels"))
            if (usual := usual_step(labels, settings)) > 1:
                of_part = partial(self.reader.profile, usual)
                return reduce(add, self._each(of_part, self.parts, "Comparing labels")), labels
        return None, None

    def _recurring_ids(self) -> Array:
        """Return the `id_numbers` of a few ids that several rows have, in whichever parts."""
        if not self.reader.settings.id or self.reader.settings.count:
            return np.zeros(0)
        return Ordered.merged(self._each(self.reader.ids, self.parts, "Comparing ids")).shared(
            RECURRING
        )

    def taken(self) -> tuple[InputTable, Draw]:
        """Read the labelled people, the sample and the witnesses as one table."""
        settings, people = self.reader.settings, int(self.sizes.sum())
        profile, labels = self._profile()
        drawn = self._by_part(spread(people, settings.sample_rows, settings.seed))
        work = zip(self.parts, self._firsts, drawn, strict=True)
        take = partial(self.reader.taken, self._recurring_ids(), profile)
        spellings, frames, columns = dict[str, Counter[str]](), [], []
        for first, taken in zip(self._firsts, self._each(take, work, "Sampling"), strict=True):
            needed = np.isin(taken.rows, taken.witnesses.needed(spellings))
            needed |= taken.drawn | taken.labelled
            frames.append(taken.frame[needed[: len(taken.frame)]])
            people_taken = first + taken.positions, taken.drawn, taken.labelled, taken.steps
            columns.append([column[needed] for column in people_taken])
        positions, is_drawn, is_labelled, steps = map(np.concatenate, zip(*columns, strict=True))
        if isinstance(table := self.parts[0], InputTable):
            data = table.expanded(self.reader.counts(table), positions)
        else:
            data = stacked(self.name, frames, settings, self.reader.names)
        data.spellings = spellings
        labels = labels or int(is_labelled.sum())
        return data, Draw(positions, is_drawn, is_labelled, steps, people, labels)

    def without_unsampled(self, data: InputTable, tables: list[InputTable]) -> list[InputTable]:
        """Drop the labels of people who were not taken. An unknown id stays, to be refused."""
        column = self.reader.settings.id or ""
        unsampled = pd.concat(self._each(self.reader.labelled_ids, self.parts, "Joining labels"))
        unsampled = pd.Index(unsampled).difference(data.keys(column), sort=False)
        return [
            replace(table, frame=table.frame[unsampled.get_indexer(table.keys(column)) < 0])
            for table in tables
        ]

    def clusters(self, case: Case, label_tables: list[InputTable]) -> Clusters | None:
        """Return the codes of the clusters, if the table's own rows have any."""
        settings = self.reader.settings
        column = settings.cluster or (
            settings.id if case.clustered and not settings.count else None
        )
        if column is None or (settings.cluster and any(t.has(column) for t in label_tables)):
            return None
        return Clusters.of(column, self.run(partial(self.reader.keys, column), self.parts))

    def rest(self, reader: RestReader, held: Array) -> tuple[Rest, blanks.Blanks, Array]:
        """Put everyone who is not held on disk. Return the blanks and hashes of all parts too."""
        scratch, pieces, people, lacking, hashes = Scratch(), [], 0, blanks.Blanks(), []
        work = zip(self.parts, self._by_part(held), strict=True)
        reading = replace(self.reader, settings=reader.settings)
        for part in self._each(partial(reading.rest, reader), work, "Reading"):
            variables, rows = part.variables, len(part.variables["score"])
            people += int(variables["count"].sum()) if "count" in variables else rows
            for start in range(0, rows, PIECE_ROWS):
                cut = {name: array[start : start + PIECE_ROWS] for name, array in variables.items()}
                pieces.append(Piece.of(cut, scratch))
            lacking.update(part.blanks)
            hashes.append(part.hashes)
        return Rest(tuple(pieces), people), lacking, np.concatenate(hashes)


def _findings(people: People, draw: Draw, used: int, lacking: blanks.Blanks) -> list[Finding]:
    """Return the findings of the rows that were taken, as they hold for the whole table."""
    findings = [
        replace(finding, message=f"{finding.message} {draw.caveat}".strip())
        if finding.code in OF_TAKEN_ROWS
        else finding
        for finding in people.findings
        if finding.code != "rows-left-out"
    ]
    if used < draw.people:
        findings.append(rows_left_out(draw.people, used, people.case.weighted))
    return sorted(findings + blanks.findings(lacking), key=lambda f: (f.code, f.message))


def large_people(
    table: LargeTable,
    label_tables: list[InputTable],
    settings: Settings,
    parsed: reference.ParsedReference | None,
) -> People:
    """Read a large table: hold the labelled people and the sample, with the others as the rest."""
    data, draw = table.taken()
    if label_tables and usual_step(draw.labels, settings) > 1 and not settings.count:
        label_tables = table.without_unsampled(data, label_tables)
    with qualified_counts(draw.caveat):
        people = people_of(data, label_tables, settings, draw, table.reader.extras)
    taken, held = people.case, np.flatnonzero(draw.held)
    if taken.design.labelling.aims:
        raise InputError("For labels in rounds, the data must be read whole. Raise --sample-rows.")
    if clusters := table.clusters(taken, label_tables):
        taken = taken.with_clusters(clusters.codes(data))
    could_repeat = repeats.could_repeat(settings)
    reader = RestReader(
        table.reader.settings.model_copy(update={"decimal": data.decimal_mark}),
        table.reader.extras,
        taken.codebook,
        people.coding,
        clusters,
        by_row=taken.clustered and bool(settings.count) and not settings.cluster,
        searched=draw.people if could_repeat and not repeats.is_told_by_labels(taken) else 0,
        labels_sampled=bool(taken.design.labelling.sampled_from),
        subpopulation=reference.subpopulation(parsed.reference, data) if parsed else None,
    )
    rest, lacking, hashes = table.rest(reader, draw.positions[held])
    if could_repeat:
        repeats.check_repeats(
            data.called, taken, (hashes, draw.people) if reader.searched else None
        )
    everyone = taken
    if reader.subpopulation:
        everyone = reference.marked(taken, reader.subpopulation.rows(data))
    everyone = replace(everyone.take(draw.held & has_score(taken)), rest=rest)
    people = with_reference(replace(people, case=taken), data, parsed, settings, everyone)
    case, used = people.case.take(held), len(everyone.census)
    if payroll.ANALYSIS in settings.analyses:
        case = replace(case, design=replace(case.design, rows_left_out=draw.people - used))
    findings = _findings(people, draw, used, lacking)
    people = replace(people, findings=findings, index=pd.RangeIndex(len(held)))
    if len(held) == draw.people:  # as when everyone has a label
        return replace(people, case=replace(case, dataset=case.dataset.drop_vars("representative")))
    return replace(
        people,
        case=replace(case, rest=rest),
        ids=None if people.ids is None else people.ids.iloc[held].reset_index(drop=True),
        totals={"read": draw.people, "used": used},
        parts=table.parts,
    )
