"""`--fail-on` and `--junit`: what a CI job makes of verdicts."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from fairaudit.errors import InputError
from fairaudit.inputs.settings import VERDICTS, Verdict

if TYPE_CHECKING:
    from fairaudit.evidence.summary import Summary


def gate_of(fail_on: Verdict | None, default: Collection[str] = ()) -> Collection[str]:
    return VERDICTS[VERDICTS.index(fail_on) :] if fail_on else default


def trips(summary: Summary, gate: Collection[str]) -> bool:
    return any(verdict in gate for verdict in summary.gated().values())


def require_junit(path: Path | None) -> None:
    from fairaudit import atomic

    if path is not None:
        if path.is_file() and path.suffix.lower() != ".xml":
            raise InputError(f"--junit would replace {path}. Name a file that ends in .xml.")
        atomic.require_file(path, force=True)


def write_junit(
    path: Path | None, audits: Mapping[str, Summary | str], gate: Collection[str]
) -> None:
    from fairaudit import atomic
    from fairaudit.reports.junit import junit

    if path is not None:
        atomic.write_if_changed(path, junit(audits, gate or ("fail",)))
