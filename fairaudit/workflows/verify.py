"""Check audit folders against their hashes, a digest, and their inputs."""

from dataclasses import dataclass, field
from pathlib import Path

from fairaudit.inputs.files import files_at, sha256
from fairaudit.inputs.reader import existing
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
    read_receipt,
    read_record,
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
        receipt = read_receipt(folder)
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
