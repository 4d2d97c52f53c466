"""What `fairaudit.audit` returns and `fairaudit.load` opens."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from fairaudit import atomic
from fairaudit.contract import Scale
from fairaudit.contract.blocks import Report
from fairaudit.correction.correction import OUTPUTS, Correction, with_interval
from fairaudit.errors import InputError
from fairaudit.inputs.partitions import RowGroups
from fairaudit.inputs.settings import VERDICTS, Settings, Verdict
from fairaudit.inputs.table import InputTable
from fairaudit.reports.audit import audit_report, published_pages, sentences
from fairaudit.reports.audit.workbook import exercises
from fairaudit.reports.drawing import drawn
from fairaudit.reports.files import PAGE, report_files
from fairaudit.reports.html import first_screen, html_page
from fairaudit.reports.pdf import PDF, pdf_bytes
from fairaudit.results.frames import comparisons_frame, metrics_frame, windows_frame
from fairaudit.results.manifest import MANIFEST, read_manifest, write_manifest
from fairaudit.results.record import Record
from fairaudit.results.store import CORRECTED_CSV, KEPT_TREE, RECEIPT, read_record, write_record
from fairaudit.results.tables import beside, write_table
from fairaudit.workflows.alternative import AlternativeModel
from fairaudit.workflows.apply import Corrector, correction_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

StrPath = str | os.PathLike[str]
COLUMNS = list(OUTPUTS)
STORED_CHUNK = 1_000_000


class Result:
    """An audit's result. Get one from `fairaudit.audit` or `fairaudit.load`.

    Examples:
        >>> people = pd.DataFrame({"sex": ["F", "M"] * 100, "hired": [0, 1, 0, 1, 1] * 40})
        >>> result = fairaudit.audit(people, score="hired", groups="sex", favourable="high")
        >>> result.summary["rows"]["used"]
        200
        >>> result.save("hiring")
    """

    def __init__(
        self,
        record: Record,
        *,
        index: pd.Index | None = None,
        folder: Path | None = None,
        parts: Sequence[RowGroups | InputTable] = (),
        settings: Settings | None = None,
    ) -> None:
        # The record of a sampled table lacks most rows: they are in `parts` or in `folder`.
        self._record, self._index = record, index
        self._folder, self._parts = folder, parts
        self._settings = settings  # as they were given, with the values that are not stored

    def __repr__(self) -> str:
        rows = self.summary["rows"]
        return (
            f"<fairaudit.Result: {self.status}, {rows['used']:,} rows, "
            f"{self._record.summary.labels_in_words}>"
        )

    def _repr_html_(self) -> str:
        return first_screen(self.report)

    @property
    def summary(self) -> dict[str, Any]:
        """A copy of the dict in summary.json."""
        return self._record.stored_summary

    @property
    def status(self) -> str:
        """The audit's one answer: the worst of the statuses that count."""
        return self._record.summary.status

    @property
    def verdict(self) -> str:
        """The verdict on the bias alone."""
        return self._record.summary.verdict

    def require(self, fail_on: Verdict = "not-assessed") -> None:
        """Assert that the audit passed, for use in a test or in CI.

        Args:
            fail_on: The mildest status that raises, as for `--fail-on`. From mild to grave they
                are "not-assessed", "inconclusive" and "fail". By default only a pass returns.

        Raises:
            AssertionError: With the status, the report's headline, and what would settle any
                doubt about the labels.

        Examples:
            >>> people = pd.DataFrame({"sex": ["F", "M"] * 1000, "hired": [0, 0, 1, 1] * 500})
            >>> result = fairaudit.audit(people, score="hired", groups="sex", favourable="high")
            >>> result.require()
            >>> result.require(fail_on="fail")  # lets an inconclusive audit through
        """
        __tracebackhide__ = True  # pytest then points at the caller's line.
        if fail_on not in VERDICTS:
            raise InputError(f"fail_on must be one of {', '.join(VERDICTS)}, and not {fail_on!r}.")
        if self.status in VERDICTS[VERDICTS.index(fail_on) :]:
            summary = self._record.summary
            doubts = summary.scope.reasons if summary.scope and self.status != "fail" else ()
            of_labels = [doubt for doubt in doubts if doubt.code.startswith("label") and doubt.bars]
            advice = dict.fromkeys(doubt.advice for doubt in of_labels if doubt.advice)
            raise AssertionError(
                " ".join([f"{self.status}:", sentences.headline(summary), *advice])
            )

    @property
    def correction(self) -> Correction | None:
        """The fitted correction on its own, or None if there is none."""
        return self._record.correction

    @property
    def comparisons(self) -> pd.DataFrame:
        """The one table: every test's rows, with their intervals, limits, statuses and doubts."""
        return comparisons_frame(self._record)

    def metrics(self) -> pd.DataFrame:
        """Return every headline number, as metrics.csv has them.

        Examples:
            >>> "largest_bias" in set(result.metrics()["metric"])
            True
        """
        return metrics_frame(self._record.summary)

    @property
    def windows(self) -> pd.DataFrame:
        """A row per window and stage: its extent, rows, labels, bias, band and verdict."""
        return windows_frame(self._record)

    @property
    def report(self) -> Report:
        """The report as the contract's blocks, from which any other format can be rendered."""
        return audit_report(self._record)

    @property
    def tree(self) -> xr.DataTree:
        """The whole result. docs/formats.md describes its groups."""
        return self._record.tree.copy(deep=False)

    @property
    def estimates(self) -> xr.DataArray:
        """Each method's estimate of every row's fair score, over (method, record)."""
        return self._record.node("estimates")["estimate"]

    @cached_property
    def corrected(self) -> pd.DataFrame:
        """`corrected`, `lower`, `upper` and `out_of_range` for every row, in input order."""
        if "sampled" in self.summary["rows"]:
            return pd.concat((frame[COLUMNS] for frame in self._rows()), ignore_index=True)
        return self._record.corrected(self._record.index() if self._index is None else self._index)

    @property
    def scores(self) -> pd.DataFrame:
        """The scores that analyses gave every row, such as the chosen `alternative`'s."""
        return self._record.scores(self._record.index() if self._index is None else self._index)

    def alternative(self, model: Any) -> AlternativeModel:
        """Return the less discriminatory alternative that was found, to score new rows with.

        It is a function of a DataFrame, with a `threshold`. On the audited rows it gives
        `scores["alternative"]`. It works after `load`, and after the rows were forgotten.

        Args:
            model: The audited model, which is never stored, in any form that `audit` takes.

        Raises:
            InputError: If no alternative was found, or if the model is not the audited one. That
                is checked on made-up rows, whose scores the audit stored.

        Examples:
            >>> rng = np.random.default_rng(0)
            >>> rows = pd.DataFrame({"skill": rng.normal(size=600), "man": rng.random(600) < 0.5})
            >>> def model(rows):
            ...     return rows["skill"] + rows["man"]
            >>> limit = {"alternatives": {"most_rmse_cost": 1}}
            >>> result = fairaudit.audit(
            ...     rows, model=model, groups="man", threshold=1, options=limit
            ... )
            >>> fairer = result.alternative(model)
            >>> selected = fairer(rows) >= fairer.threshold
            >>> bool(selected.sum() == (model(rows) >= 1).sum())
            True
        """
        return AlternativeModel(self._record, model)

    def apply(
        self,
        new_rows: Any,
        reestimate: bool = False,
        *,
        unrecommended: bool = False,
        **reading: Any,
    ) -> pd.DataFrame:
        """Correct new rows, each on its own.

        Args:
            new_rows: A path or a table, with the score and the columns that the correction reads.
            reestimate: Whether to refit the local estimator on these rows first.
            unrecommended: Whether to use a correction that the audit does not recommend.
            **reading: Settings for reading a file, such as `sheet` or `decimal`.

        Returns:
            `corrected`, `lower`, `upper` and `out_of_range` for each row.

        Examples:
            >>> people = fairaudit.datasets.body_fat()[:600]
            >>> settings = {"score": "score", "fair": "fair", "attributes": ["age"]}
            >>> audited = fairaudit.audit(people, **settings)
            >>> audited.apply(people[:3], unrecommended=True).shape
            (3, 4)
        """
        return correction_of(self._record).predict(
            new_rows, reestimate, unrecommended=unrecommended, **reading
        )

    def figure(self, name: str) -> Figure:
        """Draw one of the report's figures.

        Args:
            name: A column's name, or the figure's id, such as "bias-0".

        Examples:
            >>> result.figure("age").savefig("age.png")
        """
        return drawn(self.report.chart(name))

    def save(
        self, folder: StrPath, *, force: bool = False, templates: StrPath | None = None
    ) -> None:
        """Write the audit folder, whole or not at all.

        Args:
            folder: Where to write it.
            force: Whether to replace an earlier audit there.
            templates: A folder of templates that override the built-in ones.

        Examples:
            >>> result.save("saved-audit")
            >>> fairaudit.load("saved-audit").status
            'pass'
        """
        replaceable = [KEPT_TREE, RECEIPT]
        with suppress(InputError):
            replaceable += map(glob.escape, read_manifest(Path(folder)).outputs)
        with atomic.whole_folder(Path(folder), force, MANIFEST, *replaceable) as staged:
            write_audit(self, staged, None if templates is None else Path(templates))

    def _rows(self) -> Iterator[pd.DataFrame]:
        """Yield the rows of corrected.csv, in pieces if the table was sampled."""
        self._record.node("case")  # which says so if they were forgotten
        settings = self._settings or self._record.settings
        if self._parts and self.correction:
            yield from Corrector(self.correction, settings).of_parts(self._parts, settings)
        elif self._parts:
            yield from (_uncorrected(part, settings) for part in self._parts)
        elif self._folder is not None and "sampled" in self.summary["rows"]:
            yield from pd.read_csv(
                self._folder / CORRECTED_CSV,
                converters={0: str} if settings.id else None,
                chunksize=STORED_CHUNK,
            )
        else:
            yield stored_rows(self._record)


def stored_rows(record: Record) -> pd.DataFrame:
    """Return the rows of corrected.csv, from a record that holds every row."""
    case, settings = record.node("case"), record.settings
    ids = {settings.id: case["id"].values} if settings.id else {}
    outputs = pd.concat(
        [
            frame_for(pd.RangeIndex(case.sizes["record"]))
            for frame_for in (record.corrected, record.scores)
        ],
        axis=1,
    )
    return beside(ids | {settings.score: case["score"].values}, outputs)


def _uncorrected(part: RowGroups | InputTable, settings: Settings) -> pd.DataFrame:
    """Return one part's rows of corrected.csv, for an audit with no correction."""
    names = [*filter(None, [settings.id]), settings.score]
    table = part if isinstance(part, InputTable) else part.read(names, settings)
    ids = {settings.id: table.texts(settings.id)} if settings.id else {}
    empty = with_interval(np.full(len(table), np.nan), np.zeros(len(table), bool), Scale(), None)
    return beside(ids | {settings.score: table.numbers(settings.score)}, pd.DataFrame(empty))


def rendered(record: Record, audit_folder: str, templates: Path | None) -> dict[str, bytes]:
    """Return the reports by file name. `audit_folder` is the path from them to the result."""
    report = audit_report(record)
    report = report if audit_folder == "." else replace(report, back=None)
    files = report_files(report, f"fairaudit.load({audit_folder!r})", templates, exercises(record))
    return files | {
        name: html_page(page, templates).encode() for name, page in published_pages(record).items()
    }


def write_reports(record: Record, folder: Path, audit_folder: str, templates: Path | None) -> None:
    for name, content in rendered(record, audit_folder, templates).items():
        (folder / name).write_bytes(content)


def render_again(
    folder: Path, output: Path, force: bool, templates: Path | None, pdf: bool = False
) -> None:
    """Write a stored audit's reports to another folder, and leave the audit as it is."""
    if output.resolve().is_relative_to(folder.resolve()) or (output / MANIFEST).exists():
        raise InputError(f"An audit folder stays as it is. Name another folder than {output}.")
    if folder.resolve().is_relative_to(output.resolve()):
        raise InputError(f"{output} holds the audit itself. Name another folder.")
    record = read_record(folder)
    with atomic.whole_folder(output, force, PAGE, PDF) as staged:
        relative = Path(os.path.relpath(folder.resolve(), output.resolve())).as_posix()
        write_reports(record, staged, relative, templates)
        if pdf:
            digest, created = read_manifest(folder).digest, record.provenance.created
            content = pdf_bytes(audit_report(record), digest, created, templates)
            (staged / PDF).write_bytes(content)


def write_audit(
    result: Result, folder: Path, templates: Path | None, chain: dict[str, object] | None = None
) -> None:
    """Fill a staged folder. `chain` is what a review adds to the manifest."""
    write_reports(result._record, folder, ".", templates)
    write_record(result._record, folder)
    write_table(folder / CORRECTED_CSV, result._rows())
    write_manifest(
        folder,
        result._record.stored_provenance | {"own_templates": bool(templates)} | (chain or {}),
    )


def load(folder: StrPath) -> Result:
    """Open an audit folder. It needs none of the audit's plugins, and runs no stored code.

    Args:
        folder: A folder that `Result.save` or `fairaudit audit` wrote.

    Examples:
        >>> people = pd.DataFrame({"sex": ["F", "M"] * 100, "hired": [0, 1, 0, 1, 1] * 40})
        >>> fairaudit.audit(people, score="hired", groups="sex", favourable="high").save("stored")
        >>> fairaudit.load("stored").summary["rows"]["used"]
        200
    """
    return Result(read_record(Path(folder)), folder=Path(folder).resolve())
