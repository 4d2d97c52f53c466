"""`--fail-on` and `--junit`: what a CI job makes of statuses."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from fairaudit.errors import InputError, QuestionError, RowError
from fairaudit.inputs.settings import VERDICTS, Verdict

if TYPE_CHECKING:
    from fairaudit.reports.junit import JUnitCase


def gate_of(fail_on: Verdict | None, default: Collection[str] = ()) -> Collection[str]:
    """Return the statuses that trip the gate: `fail_on` and all worse ones."""
    return VERDICTS[VERDICTS.index(fail_on) :] if fail_on else default


def require_junit(path: Path | None) -> None:
    """Refuse a JUnit path that cannot be written, or that holds another kind of file."""
    from fairaudit import atomic

    if path is not None:
        if path.is_file() and path.suffix.lower() != ".xml":
            raise InputError(f"--junit would replace {path}. Name a file that ends in .xml.")
        atomic.require_file(path, force=True)


def write_junit(path: Path | None, suites: Mapping[str, Sequence[JUnitCase]]) -> None:
    from fairaudit import atomic
    from fairaudit.reports.junit import junit

    if path is not None:
        atomic.write_if_changed(path, junit(suites))


@contextmanager
def reporting_errors(path: Path | None) -> Iterator[None]:
    """Write any error to the JUnit file, so that an earlier run's results do not stay there."""
    require_junit(path)
    try:
        yield
    except Exception as error:
        from fairaudit.reports.junit import JUnitCase

        private = isinstance(error, RowError | QuestionError) or not isinstance(error, InputError)
        reason = "The run stopped with an error. Its output says why." if private else str(error)
        write_junit(path, {"fairaudit": [JUnitCase("run", "error", reason)]})
        raise
