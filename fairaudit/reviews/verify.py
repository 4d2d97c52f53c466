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
from fairaudit.reviews.history import REDRAWN, Entry, History, histories_in
from fairaudit.reviews.layout import CACHE, HEAD, MARKDOWN, PAGE, RECORDS, SEAL
from fairaudit.workflows.verify import Verification

ALONE = "This is one model's folder alone. The check did not look at"


def _unexplained(forgotten: Path) -> str | None:
    """Return a problem if a record of a history lacks its rows and no entry says so."""
    real = forgotten.resolve()
    history = History(real.parent.parent)
    in_history = real.parent.name == RECORDS and Entry(real) in history.entries()
    if in_history and history.forgotten().get(real.name) != sha256(forgotten / RECEIPT):
        return f"{forgotten} lacks its rows, and no entry of its history says why."
    return None


def _check_histories(folder: Path, report: Verification) -> None:
    histories, top = histories_in(folder), folder.resolve().parent
    is_whole_history = [history.folder for history in histories] != [folder]
    if is_whole_history:
        report.problems += seal.differences(folder)
        if not report.problems and not (top_seal := seal.read_seal(folder)):
            report.notes.append("This history has no seal yet, so its own pages have no hashes.")
        elif not report.problems and top_seal:
            report.digests.append(top_seal.digest)
    elif (top / SEAL).exists():
        top_seal, history = seal.read_seal(top), History(folder.resolve())
        report.problems += seal.model_differences(top_seal, history) + seal.uncovered(
            top_seal, history
        )
        report.notes.append(f"{ALONE} other models, or at the history's own pages.")
    else:
        report.problems += histories[0].broken_links()
        report.notes.append(
            f"{ALONE} the seal of its history, so it cannot tell whether the latest records were "
            "removed."
        )
    if is_whole_history:
        report.list_others(
            folder,
            [
                SEAL,
                PAGE,
                MARKDOWN,
                METRICS_CSV,
                CACHE,
                *(history.folder.name for history in histories),
            ],
        )
    for history in histories:
        report.list_others(history.folder, [HEAD, RECORDS, REDRAWN])
        if (history.folder / RECORDS).is_dir():
            report.list_others(
                history.folder / RECORDS, [entry.name for entry in history.entries()]
            )
        for entry in history.audits():
            report.check_audit(
                entry.folder, may_be_forgetting=entry.name not in history.forgotten()
            )


def verify(
    folder: Path, rerun: bool = False, digest: str | None = None, inputs: Sequence[Path] = ()
) -> Verification:
    """Check an audit or a history against its hashes, and against a `digest` and `inputs`.

    With `rerun`, the audits are also computed again.
    """
    report = Verification()
    if not folder.exists():
        atomic.recover(folder.resolve().parent)
    is_history = (folder / SEAL).exists() or (folder / PAGE).exists()
    if not is_audit_folder(folder) and (is_history or histories_in(folder)):
        try:
            _check_histories(folder, report)
        except DamagedError as error:
            report.problems.append(str(error))
    else:
        require_audit_folder(folder)
        report.check_audit(folder)
        report.digests += [
            read_receipt(audit).digest if audit in report.forgotten else manifest.digest
            for audit, manifest in report.audits.items()
        ]
    report.problems += filter(None, map(_unexplained, report.forgotten))
    if not report.audits and not report.problems:
        raise InputError(f"{folder} holds no audit, so nothing could be verified.")
    if digest is not None:
        report.check_digest(digest)
    for path in inputs:
        report.check_input(path)
    if rerun and not report.problems:
        report.rerun(inputs)
    if report.forgotten:
        report.notes.append(
            f"The rows of {counted(len(report.forgotten), 'audit')} were forgotten, "
            f"so their numbers "
            f"can no longer be recomputed: {', '.join(f.resolve().name for f in report.forgotten)}."
        )
    report.notes = list(dict.fromkeys(report.notes))
    return report
