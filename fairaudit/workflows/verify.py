"""Check audit folders against their hashes, a digest, and their inputs."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from fairaudit.errors import listed
from fairaudit.inputs.files import files_at, sha256
from fairaudit.inputs.reader import existing
from fairaudit.registry import discover
from fairaudit.reports.audit import page_name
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
    KEPT_TREE,
    METRICS_CSV,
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
    recomputed: int = 0
    forgotten: list[Path] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    digests: list[str] = field(default_factory=list)

    def _lost_rows(self, folder: Path, gone: set[str]) -> None:
        receipt = read_receipt(folder)
        self.problems += changed_files(folder, receipt.outputs, receipt.outputs)
        if len(gone) == len(WITH_ROWS):
            read_record(folder)
        self.problems += [
            f"{folder / name} holds rows that were forgotten. It was put back, or `forget` was "
            "cut short: run that again."
            for name in WITH_ROWS
            if name not in gone
        ]
        self.forgotten.append(folder)

    def list_others(self, folder: Path, known: Collection[str]) -> None:
        if others := sorted(
            path.name
            for path in folder.iterdir()
            if path.name not in known and path.name != ".lock"
        ):
            self.notes.append(
                f"In {folder}, these were added and are not vouched for: {listed(others, 20)}."
            )

    def _added(self, folder: Path, known: set[str]) -> None:
        """A file under a name of ours would be taken for ours."""
        analyses = [
            entry.spec.name for entry in discover().entries if entry.spec.kind == "analysis"
        ]
        ours = {KEPT_TREE, METRICS_CSV, NOTEBOOK, "review.json", *map(page_name, analyses)} - known
        self.problems += [
            f"{folder / name} was added." for name in sorted(ours) if (folder / name).exists()
        ]
        self.list_others(folder, known | ours)

    def check_audit(self, folder: Path, may_be_forgetting: bool = False) -> None:
        """In a history, a receipt comes before the entry that says the rows are to go."""
        try:
            manifest = self.audits[folder] = read_manifest(folder)
            names = {*manifest.outputs, *ALWAYS}
            gone = {name for name in WITH_ROWS if not (folder / name).exists()}
            forgetting = (
                {RECEIPT, KEPT_TREE} if (folder / RECEIPT).exists() or may_be_forgetting else set()
            )
            self._added(folder, {MANIFEST, *names, *forgetting})
            if (folder / RECEIPT).exists() and (gone or not may_be_forgetting):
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
        if lost := [folder for folder in named if folder in self.forgotten]:
            self.problems.append(
                f"That is the digest of {lost[0]} from before its rows were forgotten. It cannot "
                f"vouch for {KEPT_TREE}, which came later. Give the digest that `forget` printed."
            )
        elif wanted not in self.digests and not named:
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
                    self.recomputed += again.recomputed
                except DamagedError as error:
                    self.problems.append(str(error))
