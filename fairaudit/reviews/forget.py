"""`fairaudit forget`: remove people's rows from an audit, or from a history's older periods.

What is kept is written first, then the history's entry that says so, and only then do the rows
go. So a killed run loses nothing, and the next one finishes its work.
"""

from datetime import UTC, datetime
from pathlib import Path

from fairaudit import atomic
from fairaudit.errors import InputError, listed
from fairaudit.inputs.dates import span_of
from fairaudit.inputs.files import sha256
from fairaudit.results.manifest import MANIFEST, read_manifest, sealed, write_manifest
from fairaudit.results.netcdf import netcdf_bytes
from fairaudit.results.rows import without_rows
from fairaudit.results.store import (
    KEPT_TREE,
    RECEIPT,
    WITH_ROWS,
    Receipt,
    is_forgotten,
    read_record,
    require_audit_folder,
)
from fairaudit.reviews import seal
from fairaudit.reviews.calendar import is_before
from fairaudit.reviews.change import kept_of
from fairaudit.reviews.history import FORGETTING, Entry, History, histories_in
from fairaudit.reviews.layout import LOCK, PAGE, RECORDS, SEAL


def _write_receipt(folder: Path) -> None:
    record = read_record(folder)
    atomic.write_if_changed(
        folder / KEPT_TREE, netcdf_bytes(without_rows(record.tree, record.summary.tolerance.value))
    )
    receipt = Receipt(
        audit=read_manifest(folder).digest,
        date=datetime.now(UTC).date().isoformat(),
        outputs={KEPT_TREE: sha256(folder / KEPT_TREE)},
        kept=kept_of(record.cohort).model_dump(mode="json"),
    )
    atomic.write_if_changed(folder / RECEIPT, sealed(receipt.model_dump()))


def forget_records(history: History, entries: list[Entry]) -> int:
    """Remove these records' rows, and return how many still had them. The caller holds the lock."""
    forgotten = history.forgotten()
    if entries := [entry for entry in entries if entry.name not in forgotten]:
        for entry in entries:
            _write_receipt(entry.folder)
        head = history.head()
        note = {
            "created": datetime.now(UTC).isoformat(timespec="seconds"),
            "previous": head and dict(head),
            "forgot": {entry.name: sha256(entry.folder / RECEIPT) for entry in entries},
        }
        with atomic.whole_folder(history.next_folder(FORGETTING), False, MANIFEST) as staged:
            write_manifest(staged, note)
    history.tidy()
    return len(entries)


def _periods_before(history: History, before: str) -> list[str]:
    periods = list(history.current())
    if before in periods:
        return periods[: periods.index(before)]
    return [period for period in periods if is_before(period, before)]


def _reseal(top: Path) -> None:
    """Update the seal, so that it covers the new entries too."""
    if (top / SEAL).exists():
        with atomic.writing(top), atomic.locked(top / LOCK):
            seal.move_on(top)


def _forget_in(history: History, before: str | None, record: str | None = None) -> int:
    top = history.folder.resolve().parent
    with atomic.writing(history.folder), atomic.locked(history.folder / LOCK):
        if problems := history.broken_links():
            raise InputError(f"{' '.join(problems)} Restore the history first.")
        if not (top / SEAL).exists() and (top / PAGE).exists():
            with atomic.locked(top / LOCK):
                seal.write_seal(top, seal.read_seal(top) or seal.Seal())
        history.tidy()
        periods = _periods_before(history, before) if before else []
        chosen = [e for e in history.audits() if e.period in periods or e.name == record]
        count = forget_records(history, chosen)
    _reseal(top)
    return count


def forget(folder: Path, before: str | None = None) -> int:
    """Remove the rows of an audit, or of the periods of a history `before` this one.

    Return how many audits lost their rows.
    """
    if histories := histories_in(folder):
        known = [period for history in histories for period in history.current()]
        if before is None:
            raise InputError(f"{folder} is a history. Say which periods with --before PERIOD.")
        if before not in known and not (span_of(before) and any(map(span_of, known))):
            raise InputError(f"This history has no period {before!r}. It has {listed(known)}.")
        return sum(_forget_in(history, before) for history in histories)
    require_audit_folder(folder)
    if before is not None:
        raise InputError(f"--before is for a history, and {folder} is one audit.")
    real = folder.resolve()
    if real.parent.name == RECORDS and Entry(real) in History(real.parent.parent).entries():
        return _forget_in(History(real.parent.parent), None, real.name)
    with atomic.writing(folder):
        had_rows = not is_forgotten(folder)
        if not (folder / RECEIPT).exists():
            _write_receipt(folder)
        atomic.recover(real.parent)  # a killed run may have left a copy of the rows beside it
        for name in WITH_ROWS:
            (folder / name).unlink(missing_ok=True)
    return int(had_rows)
