"""Check an audit folder or a review history against its hashes, a digest, and its inputs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fairaudit import atomic
from fairaudit.contract.wording import counted
from fairaudit.errors import InputError
from fairaudit.inputs.files import files_at, sha256
from fairaudit.inputs.reader import existing
from fairaudit.results import seal
from fairaudit.results.history import RECORDS, Entry, History, histories_in
from fairaudit.results.manifest import (
    MANIFEST,
    NOTEBOOK,
    DamagedError,
    Manifest,
    changed_files,
    is_intact,
    read_manifest,
    was_only_run,
)
from fairaudit.results.store import (
    MODEL,
    RECEIPT,
    SUMMARY,
    WITH_ROWS,
    is_audit_folder,
    read_receipt,
    read_record,
    require_audit_folder,
)
from fairaudit.workflows.rerun import Rerun

ALWAYS = (SUMMARY, MODEL, "report.html", *WITH_ROWS)  # even if a resealed manifest omits them


@dataclass
class Verification:
    """`notes` say what could not be checked, and `digests` are those that name this folder."""

    audits: dict[Path, Manifest] = field(default_factory=dict)
    forgotten: list[Path] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    digests: list[str] = field(default_factory=list)

    def _lost_rows(self, folder: Path, gone: set[str]) -> None:
        receipt, real = read_receipt(folder), folder.resolve()
        history = History(real.parent.parent)
        in_history = real.parent.name == RECORDS and Entry(real) in history.entries()
        if in_history and history.forgotten().get(real.name) != sha256(folder / RECEIPT):
            self.problems.append(f"{folder} lacks its rows, and no entry of its history says why.")
        self.problems += changed_files(folder, receipt.outputs, receipt.outputs)
        if len(gone) == len(WITH_ROWS):
            read_record(folder)
        self.forgotten.append(folder)

    def check_audit(self, folder: Path) -> None:
        try:
            manifest = self.audits[folder] = read_manifest(folder)
            names = {*manifest.outputs, *ALWAYS}
            gone = {name for name in WITH_ROWS if not (folder / name).exists()}
            if gone and (folder / RECEIPT).exists():
                self._lost_rows(folder, gone)
                names -= gone
            if changed_files(folder, manifest.outputs, names & {NOTEBOOK}) and was_only_run(
                folder, manifest
            ):
                names.remove(NOTEBOOK)
                self.notes.append(
                    f"{folder / NOTEBOOK} was run and saved. Its cells are unchanged; its outputs "
                    "are not vouched for."
                )
            self.problems += changed_files(folder, manifest.outputs, sorted(names))
            if not is_intact(folder / MANIFEST):
                self.problems.append(f"{folder / MANIFEST} has changed.")
        except DamagedError as error:
            self.problems.append(str(error))

    def check_histories(self, folder: Path) -> None:
        histories, top = histories_in(folder), folder.resolve().parent
        if [one.folder for one in histories] != [folder]:
            self.problems += seal.differences(folder)
            if not self.problems and not (whole := seal.read_seal(folder)):
                self.notes.append("This history has format 1, so its own pages have no hashes.")
            elif not self.problems and whole:
                self.digests.append(whole.digest)
        elif (top / seal.SEAL).exists():
            self.problems += seal.model_differences(seal.read_seal(top), History(folder.resolve()))
        else:
            self.problems += histories[0].broken_links()
        for history in histories:
            for entry in history.audits():
                self.check_audit(entry.folder)

    def check_digest(self, digest: str) -> None:
        """That of a record vouches for it and for the chain before it."""
        wanted = digest.strip().lower().removeprefix("sha256:")
        named = [folder for folder, manifest in self.audits.items() if manifest.digest == wanted]
        if wanted not in self.digests and not named:
            self.problems.append(
                f"The digest is not {digest}: this is another state, or was resealed."
            )
        elif wanted not in self.digests:
            self.notes.append(f"The digest is that of {named[0]}, and covers no later record.")

    def check_input(self, path: Path) -> None:
        known = {file.sha256 for manifest in self.audits.values() for file in manifest.inputs}
        for file in files_at(existing(path)):
            if sha256(file) not in known:
                self.problems.append(
                    f"{file} is not a file that was audited, or has changed since."
                )

    def rerun(self) -> None:
        for folder, manifest in self.audits.items():
            if folder not in self.forgotten:
                try:
                    again = Rerun(folder, manifest)
                    self.problems += again.differences()
                    self.notes += again.notes
                except DamagedError as error:
                    self.problems.append(str(error))


def verify(
    folder: Path, rerun: bool = False, digest: str | None = None, inputs: Sequence[Path] = ()
) -> Verification:
    found = Verification()
    if not folder.exists():
        atomic.recover(folder.resolve().parent)
    is_history = (folder / seal.SEAL).exists() or (folder / seal.PAGE).exists()
    if not is_audit_folder(folder) and (is_history or histories_in(folder)):
        try:
            found.check_histories(folder)
        except DamagedError as error:
            found.problems.append(str(error))
    else:
        require_audit_folder(folder)
        found.check_audit(folder)
        found.digests += [manifest.digest for manifest in found.audits.values()]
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
