"""`fairaudit verify`: a history's chain and seal, and each audit in it or on its own."""

from collections.abc import Sequence
from pathlib import Path

from fairaudit import atomic
from fairaudit.contract.wording import counted
from fairaudit.errors import InputError
from fairaudit.inputs.files import sha256
from fairaudit.results.manifest import DamagedError
from fairaudit.results.store import (
    METRICS_CSV,
    RECEIPT,
    is_audit_folder,
    read_receipt,
    require_audit_folder,
)
from fairaudit.reviews import seal
from fairaudit.reviews.history import HEAD, RECORDS, REDRAWN, Entry, History, histories_in
from fairaudit.workflows.verify import Verification

ALONE = "This is one model's folder alone. The check did not look at"


def _unexplained(forgotten: Path) -> str | None:
    """In a history, rows may be gone only if an entry of the chain says so."""
    real = forgotten.resolve()
    history = History(real.parent.parent)
    in_history = real.parent.name == RECORDS and Entry(real) in history.entries()
    if in_history and history.forgotten().get(real.name) != sha256(forgotten / RECEIPT):
        return f"{forgotten} lacks its rows, and no entry of its history says why."
    return None


def _check_histories(folder: Path, found: Verification) -> None:
    histories, top = histories_in(folder), folder.resolve().parent
    if [one.folder for one in histories] != [folder]:
        found.problems += seal.differences(folder)
        if not found.problems and not (whole := seal.read_seal(folder)):
            found.notes.append("This history has no seal yet, so its own pages have no hashes.")
        elif not found.problems and whole:
            found.digests.append(whole.digest)
    elif (top / seal.SEAL).exists():
        own = seal.read_seal(top), History(folder.resolve())
        found.problems += seal.model_differences(*own) + seal.uncovered(*own)
        found.notes.append(f"{ALONE} other models, or at the history's own pages.")
    else:
        found.problems += histories[0].broken_links()
        found.notes.append(
            f"{ALONE} the seal of its history, so it cannot tell whether the latest records were "
            "removed."
        )
    if [one.folder for one in histories] != [folder]:
        found.list_others(
            folder,
            [
                seal.SEAL,
                seal.PAGE,
                seal.MARKDOWN,
                METRICS_CSV,
                *(one.folder.name for one in histories),
            ],
        )
    for history in histories:
        found.list_others(history.folder, [HEAD, RECORDS, REDRAWN])
        if (history.folder / RECORDS).is_dir():
            found.list_others(history.folder / RECORDS, [entry.name for entry in history.entries()])
        for entry in history.audits():
            found.check_audit(entry.folder, may_be_forgetting=entry.name not in history.forgotten())


def verify(
    folder: Path, rerun: bool = False, digest: str | None = None, inputs: Sequence[Path] = ()
) -> Verification:
    found = Verification()
    if not folder.exists():
        atomic.recover(folder.resolve().parent)
    is_history = (folder / seal.SEAL).exists() or (folder / seal.PAGE).exists()
    if not is_audit_folder(folder) and (is_history or histories_in(folder)):
        try:
            _check_histories(folder, found)
        except DamagedError as error:
            found.problems.append(str(error))
    else:
        require_audit_folder(folder)
        found.check_audit(folder)
        found.digests += [
            read_receipt(own).digest if own in found.forgotten else m.digest
            for own, m in found.audits.items()
        ]
    found.problems += filter(None, map(_unexplained, found.forgotten))
    if not found.audits and not found.problems:
        raise InputError(f"{folder} holds no audit, so nothing could be verified.")
    if digest is not None:
        found.check_digest(digest)
    for path in inputs:
        found.check_input(path)
    if rerun and not found.problems:
        found.rerun()
    if found.forgotten:
        found.notes.append(
            f"The rows of {counted(len(found.forgotten), 'audit')} were forgotten, "
            f"so their numbers "
            f"can no longer be recomputed: {', '.join(f.resolve().name for f in found.forgotten)}."
        )
    found.notes = list(dict.fromkeys(found.notes))
    return found
