"""Recompute a stored audit from its own rows, and hold every one of its files against that."""

import hashlib
import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import JsonValue

from fairaudit.contract import Array
from fairaudit.contract.wording import joined
from fairaudit.correction.correction import corrected_case, works_row_by_row
from fairaudit.errors import listed
from fairaudit.fitting.result import CORRECTED
from fairaudit.inputs.files import files_at, sha256
from fairaudit.inputs.people import usable
from fairaudit.inputs.settings import Method, Settings
from fairaudit.inputs.withheld import WITHHELD
from fairaudit.registry import BUILT_IN
from fairaudit.reports.files import PAGE
from fairaudit.results.frames import metrics_frame
from fairaudit.results.manifest import Manifest, read_json
from fairaudit.results.migrated import todays_summary
from fairaudit.results.record import Record
from fairaudit.results.store import CORRECTED_CSV, METRICS_CSV, SUMMARY, TREE, read_record
from fairaudit.results.tables import csv_bytes
from fairaudit.version import METHOD_VERSION, __version__
from fairaudit.workflows.audit import people_for
from fairaudit.workflows.job import checked
from fairaudit.workflows.pipeline import Inherited, audit_people, installed_versions
from fairaudit.workflows.result import rendered, stored_rows

AGREEMENT = 1e-6  # relative; the same versions on the same kind of processor agree far better
ACROSS_DEVICES = 1e-2  # training on a GPU rounds otherwise at every step
MOST_DIFFERENCES = 10
SOURCES = ("data", "reference", "labels")
RECOMPUTED = ("estimates", "heldout", "bias", "windows", "distributions")


class Rerun:
    """The recomputation of one stored audit. `notes` say what could not be recomputed.

    An audit of a large table stores only some of its rows, so it needs its `inputs` again.
    """

    def __init__(self, folder: Path, manifest: Manifest, inputs: Sequence[Path] = ()) -> None:
        self.folder, self.manifest, self.record = folder, manifest, read_record(folder)
        self.people = self.record.people()
        self.notes: list[str] = []
        self.recomputed = False
        self.agreement = AGREEMENT if self.record.settings.device == "cpu" else ACROSS_DEVICES
        spread = np.ptp(self.record.node("distributions")["edges"].values)
        self.floor = self.agreement * min(
            float(spread), 10 * self.record.summary.tolerance.value or 1
        )
        self.sampled = "sampled" in self.record.summary.rows
        self.sources = self._sources(inputs) if self.sampled else {}
        self.with_model = self.record.provenance.config.get("model") is not None
        self.unchecked: set[str] = set()  # keys of the summary

    @property
    def _can_read_again(self) -> bool:
        """Whether the files alone give the people. A review may have cut a period from them."""
        config, roles = self.record.provenance.config, {file.role for file in self.manifest.inputs}
        is_cut = config.get("date") or (config["count"] and config["labels"])
        return not (
            (self.record.context.review and is_cut)
            or WITHHELD in json.dumps([config["missing"], config["real"]])
            or any(config[role] and role not in roles for role in SOURCES)
        )

    def _sources(self, inputs: Sequence[Path]) -> dict[str, Any] | None:
        """Return the settings that name the audit's files, or None unless all are among these."""
        config, audited = self.record.provenance.config, self.manifest.inputs
        if not self._can_read_again:
            return None
        by_hashes = {tuple(map(sha256, files_at(path))): path for path in inputs}
        wanted = {
            role: [file.sha256 for file in audited if file.role == role]
            for role in SOURCES
            if config[role]
        }
        labels = [by_hashes.get((digest,)) for digest in wanted.pop("labels", [])]
        sources = {role: by_hashes.get(tuple(digests)) for role, digests in wanted.items()}
        if None in (*sources.values(), *labels) or len(labels) != len(
            self.record.settings.labels or ()
        ):
            return None
        return sources | {"labels": labels or None}

    def _unequal(self, stored: JsonValue, fresh: JsonValue, path: str) -> Iterator[str]:
        """Yield where two JSON values differ. Another release may add keys and reword text."""
        if isinstance(stored, dict) and isinstance(fresh, dict):
            keys = stored.keys() | fresh.keys() if self._same_release else stored.keys()
            reworded = (
                set()
                if self._same_release and self.agreement == AGREEMENT
                else {"message", "headline"}
            )
            for key in sorted(keys - reworded - self.unchecked):
                yield from self._unequal(stored.get(key), fresh.get(key), f"{path}.{key}")
        elif isinstance(stored, list) and isinstance(fresh, list) and len(stored) == len(fresh):
            for number, pair in enumerate(zip(stored, fresh, strict=True)):
                yield from self._unequal(*pair, f"{path}.{number}")
        elif stored != fresh and not (
            isinstance(stored, float)
            and isinstance(fresh, float)
            and math.isclose(stored, fresh, rel_tol=self.agreement, abs_tol=self.floor)
        ):
            where = f"{self.folder / SUMMARY}: {path.lstrip('.')}"
            yield f"{where} is {stored!r:.60}, but recomputes as {fresh!r:.60}."

    @property
    def _same_release(self) -> bool:
        return self.record.provenance.versions["fairaudit"] == __version__

    def _apart(self, name: str, stored: Array, fresh: Array) -> Iterator[str]:
        """Yield a problem if two arrays differ by more than rounding."""
        if stored.shape != fresh.shape or not np.allclose(
            stored, fresh, self.agreement, self.floor, True
        ):
            yield f"{self.folder}: the numbers in {name} recompute differently."

    def _fresh(self) -> Record:
        """Audit the stored rows again, with the stored settings."""
        record, context = self.record, self.record.context
        inherited = Inherited(
            correction=record.earlier, stamp=context.review, created=record.provenance.created
        )
        if context.review:
            windows = record.windows() if context.inherited else None
            inherited = replace(inherited, windows=windows, tolerance=record.summary.tolerance)
        config = record.provenance.config | {"device": "cpu"} | (self.sources or {})
        if record.provenance.method_version < METHOD_VERSION:  # only its verdict is wanted
            config = {key: config[key] for key in config.keys() - Method.model_fields.keys()}
            config["correct"] = False
        job = checked(config, Settings)
        # An analysis that was installed later is no part of this audit.
        analyses = [
            analysis
            for analysis in job.analyses
            if analysis.name in record.summary.analyses
            or analysis.component.entry.distribution == BUILT_IN
        ]
        if need_model := [
            analysis.name
            for analysis in analyses
            if "model" in analysis.spec.needs and self.with_model
        ]:
            self.unchecked.add("findings")
            self.notes.append(
                f"The model is not stored, so the analysis {listed(need_model)} could not be "
                "recomputed."
            )
        # Their stored results stand in, since the status and the other analyses depend on them.
        stored = {
            name: summary for name, summary in record.summary.analyses.items() if name in need_model
        }
        analyses = [
            analysis
            for analysis in analyses
            if analysis.name in stored or analysis.name not in need_model
        ]
        inherited = replace(inherited, analyses=stored)
        job = replace(job, analyses=analyses)
        if self.sources:
            people = people_for(job.settings, extras=job.extras)
            if context.review:  # which adds findings, and counts the interim analyses
                case = replace(people.case, design=context.design)
                people = replace(people, case=case, findings=self.people.findings)
            self.people = people
        return audit_people(self.people, job, [], inherited)

    def _recomputed(self) -> Iterator[str]:
        """Yield where the summary and the arrays differ from those of a fresh audit."""
        if self.sources is None and self.record.provenance.method_version == METHOD_VERSION:
            remedy = "Its numbers cannot be recomputed from the files alone."
            if self._can_read_again:
                roles = [role for role in SOURCES if self.record.provenance.config[role]]
                remedy = f"To recompute its numbers, give its {joined(roles)} with --input."
            self.notes.append(
                f"{self.folder} holds only some rows of its table. Its correction and its pages "
                f"agree with them. {remedy}"
            )
            return
        record, fresh = self.record, self._fresh()
        if (version := record.provenance.method_version) < METHOD_VERSION:
            self.notes.append(
                f"{self.folder} was made by method version {version}, whose numbers this release "
                "does not recompute. Its files agree with each other. Its stored verdict is "
                f"{record.summary.verdict}; on the same rows, today's method concludes "
                f"{fresh.summary.verdict}."
            )
            return
        self.recomputed = True
        yield from self._unequal(record.stored_summary, fresh.stored_summary, "")
        for node in record.tree.subtree:
            if node.path.split("/")[1] in RECOMPUTED:
                for name, values in node.data_vars.items():
                    if values.dtype.kind in "biuf":
                        recomputed = np.asarray(fresh.tree[f"{node.path}/{name}"])
                        yield from self._apart(
                            f"{TREE}{node.path}/{name}", values.values, recomputed
                        )

    def _correction(self) -> Iterator[str]:
        """Yield a problem unless the stored correction gives the stored scores."""
        if correction := self.record.correction:
            case = self.record.people().case
            used = usable(case)
            scores = corrected_case(correction, case.take(used), not works_row_by_row(correction))
            stored = self.record.node("estimates")["estimate"].loc[CORRECTED].values[used]
            yield from self._apart("the stored correction", stored, scores["corrected"])

    def _written(self) -> Iterator[str]:
        """Yield each table and page that is not what the stored result gives."""
        expected = (
            {METRICS_CSV: csv_bytes(metrics_frame(self.record.summary))}
            if self._same_release
            else {}
        )
        if self.sampled:
            self.notes.append(f"Of a large table, {CORRECTED_CSV} is not recomputed.")
        elif self._same_release:
            expected[CORRECTED_CSV] = csv_bytes(stored_rows(self.record))
        else:
            expected_rows = stored_rows(self.record).select_dtypes("number")
            written_rows = pd.read_csv(self.folder / CORRECTED_CSV)[expected_rows.columns[1:]]
            yield from self._apart(
                CORRECTED_CSV, written_rows.to_numpy(float), expected_rows.iloc[:, 1:].to_numpy()
            )
        same_pictures = self.record.provenance.versions.get("matplotlib") == metadata.version(
            "matplotlib"
        )
        if self._same_release and same_pictures and not self.manifest.own_templates:
            expected |= rendered(self.record, ".", None)
        else:
            self.notes.append(
                f"{PAGE} was made with other versions or templates, so it was not drawn again."
            )
        for name, content in expected.items():
            if hashlib.sha256(content).hexdigest() != self.manifest.outputs.get(name):
                yield f"{self.folder / name} is not what the stored result gives."

    def differences(self) -> list[str]:
        """Return every difference between the stored audit and its recomputation."""
        version = self.record.provenance.method_version
        if version > METHOD_VERSION:
            return [f"{self.folder} has method version {version}. Upgrade fairaudit to rerun it."]
        summary = todays_summary(read_json(self.folder / SUMMARY))
        problems = [
            *list(self._unequal(summary, self.record.stored_summary, "")),
            *list(self._recomputed())[:MOST_DIFFERENCES],
            *self._correction(),
            *self._written(),
        ]
        versions = self.record.provenance.versions
        if problems and versions != installed_versions():
            used = ", ".join(map(" ".join, versions.items()))
            problems.append(
                f"The audit was made with other versions, which may explain this: {used}."
            )
        return problems
