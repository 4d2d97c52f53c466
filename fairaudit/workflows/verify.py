"""Check an audit folder or a review history, and recompute an audit from its stored case."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fairaudit.inputs.settings import Settings
from fairaudit.results import manifest
from fairaudit.results.history import histories_in
from fairaudit.results.record import Record
from fairaudit.results.store import CORRECTED_CSV, SUMMARY, read_record, require_audit_folder
from fairaudit.workflows.job import checked
from fairaudit.workflows.pipeline import Inherited, audit_people

AGREEMENT = 1e-6  # relative; the same versions on the same kind of processor agree far better
SHOWN = 10


def _unequal(stored: Any, fresh: Any, path: str, floor: float) -> Iterator[str]:
    """Where two JSON values differ. A later release may add keys and reword messages."""
    if isinstance(stored, dict) and isinstance(fresh, dict):
        for key in stored.keys() - {"message"}:
            yield from _unequal(stored[key], fresh.get(key), f"{path}.{key}", floor)
    elif isinstance(stored, list) and isinstance(fresh, list) and len(stored) == len(fresh):
        for number, pair in enumerate(zip(stored, fresh, strict=True)):
            yield from _unequal(*pair, f"{path}.{number}", floor)
    elif stored != fresh and not (
        isinstance(stored, float)
        and isinstance(fresh, float)
        and math.isclose(stored, fresh, rel_tol=AGREEMENT, abs_tol=floor)
    ):
        yield f"{path} is {stored!r:.60}, but recomputes as {fresh!r:.60}."


def recomputed(record: Record) -> Record:
    inherited = Inherited(correction=record.earlier)
    if record.context.inherited:
        inherited = Inherited(record.windows(), record.summary.tolerance, record.earlier)
    return audit_people(record.people(), checked(record.provenance.config, Settings), [], inherited)


def _rerun_differences(folder: Path) -> list[str]:
    record = read_record(folder)
    fresh = recomputed(record)
    floor = AGREEMENT * float(np.ptp(record.node("distributions")["edges"].values))
    stored = manifest.read_json(folder / SUMMARY)
    problems = sorted(_unequal(stored, fresh.stored_summary, str(folder / SUMMARY) + ": ", floor))[
        :SHOWN
    ]
    arrays = {"the estimates": [r.node("estimates")["estimate"].values for r in (record, fresh)]}
    if "sampled" not in stored["rows"]:
        columns = ["corrected", "lower", "upper"]
        written = pd.read_csv(folder / CORRECTED_CSV, usecols=columns).to_numpy(dtype=float)
        arrays[CORRECTED_CSV] = [written, fresh.corrected(fresh.index())[columns].to_numpy()]
    for name, (before, now) in arrays.items():
        if before.shape != now.shape or not np.allclose(before, now, AGREEMENT, floor, True):
            problems.append(f"{folder}: the numbers in {name} recompute differently.")
    versions = record.stored_provenance["versions"]
    if problems and versions != fresh.stored_provenance["versions"]:
        used = ", ".join(f"{name} {version}" for name, version in versions.items())
        problems.append(f"The audit was made with other versions, which may explain this: {used}.")
    return [problem.replace(": .", ": ", 1) for problem in problems]


def verify(folder: Path, rerun: bool = False) -> tuple[int, list[str]]:
    """How many audits were checked, and a sentence for each difference found."""
    if histories := histories_in(folder):
        audits = [entry.folder for history in histories for entry in history.entries()]
        problems = [problem for history in histories for problem in history.differences()]
    else:
        require_audit_folder(folder)
        audits, problems = [folder], manifest.differences(folder)
    if rerun and not problems:
        problems = [problem for audit in audits for problem in _rerun_differences(audit)]
    return len(audits), problems
