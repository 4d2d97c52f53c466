"""Recompute a stored audit from its own rows, and hold every one of its files against that."""

import hashlib
import math
from collections.abc import Iterator
from dataclasses import replace
from importlib import metadata
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import JsonValue

from fairaudit.contract import Array
from fairaudit.correction.correction import corrected_case, works_row_by_row
from fairaudit.evidence import method_1
from fairaudit.evidence.population import Population
from fairaudit.evidence.windows import listing
from fairaudit.fitting.outcome import CORRECTED
from fairaudit.inputs.people import usable
from fairaudit.inputs.settings import Settings
from fairaudit.registry import BUILT_IN
from fairaudit.reports.files import PAGE
from fairaudit.results.frames import metrics_frame
from fairaudit.results.manifest import Manifest, read_json
from fairaudit.results.store import CORRECTED_CSV, METRICS_CSV, SUMMARY, TREE, read_record
from fairaudit.results.tables import csv_bytes
from fairaudit.version import METHOD_VERSION, __version__
from fairaudit.workflows.job import checked
from fairaudit.workflows.pipeline import Inherited, audit_people, installed_versions
from fairaudit.workflows.result import rendered, stored_rows

AGREEMENT = 1e-6  # relative; the same versions on the same kind of processor agree far better
ACROSS_DEVICES = 1e-2  # training on a GPU rounds otherwise at every step
SHOWN = 10
OF_EVERY_ROW = {"analyses", "scoring_rates", "decisions", "findings", "dependence"}


class Rerun:
    """`notes` say what could not be recomputed."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.folder, self.manifest, self.record = folder, manifest, read_record(folder)
        self.people = self.record.people()
        self.notes: list[str] = []
        self.agreement = AGREEMENT if self.record.settings.device == "cpu" else ACROSS_DEVICES
        spread = np.ptp(self.record.node("distributions")["edges"].values)
        self.floor = self.agreement * min(
            float(spread), 10 * self.record.summary.tolerance.value or 1
        )
        self.sampled = "sampled" in self.record.summary.rows

    def _unequal(self, stored: JsonValue, fresh: JsonValue, path: str) -> Iterator[str]:
        """Where two JSON values differ. Another release may add keys and reword sentences."""
        if isinstance(stored, dict) and isinstance(fresh, dict):
            keys = stored.keys() | fresh.keys() if self._same_release else stored.keys()
            reworded = (
                set()
                if self._same_release and self.agreement == AGREEMENT
                else {"message", "headline"}
            )
            for key in sorted(keys - reworded - (OF_EVERY_ROW if self.sampled else set())):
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
        if stored.shape != fresh.shape or not np.allclose(
            stored, fresh, self.agreement, self.floor, True
        ):
            yield f"{self.folder}: the numbers in {name} recompute differently."

    def _by_todays_method(self) -> Iterator[str]:
        record, context = self.record, self.record.context
        inherited = Inherited(correction=record.earlier, stamp=context.review)
        if context.review:
            windows = record.windows() if context.inherited else None
            inherited = replace(inherited, windows=windows, tolerance=record.summary.tolerance)
        job = checked(record.provenance.config | {"device": "cpu"}, Settings)
        # An analysis that was installed later is no part of this audit.
        job = replace(
            job,
            analyses=[
                a
                for a in job.analyses
                if a.name in record.summary.analyses or a.component.entry.distribution == BUILT_IN
            ],
        )
        fresh = audit_people(self.people, job, [], inherited)
        yield from self._unequal(record.stored_summary, fresh.stored_summary, "")
        for node in record.tree.subtree:
            if node.path.split("/")[1] in ("estimates", "heldout", "bias", "distributions"):
                for name, values in node.data_vars.items():
                    theirs = np.asarray(fresh.tree[f"{node.path}/{name}"])
                    yield from self._apart(f"{TREE}{node.path}/{name}", values.values, theirs)

    def _by_method_1(self) -> Iterator[str]:
        """Its verdicts. Its fitting is not kept, so the stored correction is taken as given."""
        summary, case = self.record.summary, self.people.case
        self.notes.append(
            "Of audits by method version 1, the verdicts and the corrected scores were recomputed, "
            "but the correction was not fitted again."
        )
        rows = case.take(method_1.canonical_order(case, np.flatnonzero(usable(case))))
        if not rows.labelled.any() or self.sampled:
            return
        groups = [
            listing("group", (name,), group.names)
            for name, group in rows.groups.items()
            if group.names
        ]
        population, labelled = (
            Population(rows, self.record.windows() + groups),
            rows.take(rows.labelled),
        )
        bias = method_1.bias_of(population, labelled, labelled.score, self.record.provenance.seed)
        tolerance, stored = summary.tolerance.value, self.record.stored_summary
        yield from self._unequal(summary.verdict, bias.verdict(tolerance), "verdict")
        yield from self._unequal(stored["offset"], bias.offset.model_dump(), "offset")
        for kind in ("attributes", "pairs", "groups"):
            for name, along in stored[kind].items():
                fresh = bias.judged(name, tolerance).model_dump(mode="json")
                ours = {key: along[key] for key in ("verdict", "highest", "lowest", "reach")}
                yield from self._unequal(ours, fresh, f"{kind}.{name}")

    def _correction(self) -> Iterator[str]:
        """The stored correction must give the stored scores."""
        if correction := self.record.correction:
            case = self.people.case
            used = usable(case)
            scores = corrected_case(correction, case.take(used), not works_row_by_row(correction))
            stored = self.record.node("estimates")["estimate"].loc[CORRECTED].values[used]
            yield from self._apart("the stored correction", stored, scores["corrected"])

    def _written(self) -> Iterator[str]:
        """The tables and pages must be what the result gives."""
        expected = (
            {METRICS_CSV: csv_bytes(metrics_frame(self.record.summary))}
            if self._same_release
            else {}
        )
        if self.sampled:
            self.notes.append(
                f"Of a sampled table, {CORRECTED_CSV} and the analyses of every row cannot "
                "be recomputed."
            )
        elif self._same_release:
            expected[CORRECTED_CSV] = csv_bytes(stored_rows(self.record))
        else:
            ours = stored_rows(self.record).select_dtypes("number")
            theirs = pd.read_csv(self.folder / CORRECTED_CSV).iloc[:, -5:-1]
            yield from self._apart(CORRECTED_CSV, theirs.to_numpy(float), ours.to_numpy())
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
        version = self.record.provenance.method_version
        recompute = {1: self._by_method_1, METHOD_VERSION: self._by_todays_method}.get(version)
        if recompute is None:
            return [f"{self.folder} has method version {version}. Upgrade fairaudit to rerun it."]
        problems = [
            *list(recompute())[:SHOWN],
            *self._unequal(read_json(self.folder / SUMMARY), self.record.stored_summary, ""),
            *self._correction(),
            *self._written(),
        ]
        if problems and version == 1:
            problems.append(
                "If this audit was made before release 0.1.0, that is why: its bands were others "
                "then. `verify` without --rerun still checks its files."
            )
        versions = self.record.provenance.versions
        if problems and versions != installed_versions():
            used = ", ".join(map(" ".join, versions.items()))
            problems.append(
                f"The audit was made with other versions, which may explain this: {used}."
            )
        return problems
