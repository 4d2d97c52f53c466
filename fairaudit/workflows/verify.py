"""Check audit folders against their hashes, a digest, and their inputs."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import product
from pathlib import Path

from fairaudit.errors import listed
from fairaudit.inputs.files import InputFile, are_same, files_at, name_within, sha256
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
from fairaudit.workflows.rerun import SOURCES, Rerun

REQUIRED_FILES = (
    SUMMARY,
    MODEL,
    "report.html",
    *WITH_ROWS,
)  # even if a resealed manifest omits them


def _whole_tables(inputs: Sequence[InputFile]) -> Iterator[InputFile]:
    """Yield an audit's files that were no part of a larger table."""
    files_by_role = Counter(file.role for file in inputs)
    for file in inputs:
        if not file.folders and (files_by_role[file.role] == 1 or file.role == "labels"):
            yield file


@dataclass
class Verification:
    """The outcome of checking a folder.

    `problems` are what differs, `notes` what could not be checked, and `digests` name the folder.
    """

    audits: dict[Path, Manifest] = field(default_factory=dict)
    recomputed: int = 0
    forgotten: list[Path] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    digests: list[str] = field(default_factory=list)

    def _check_forgotten(self, folder: Path, gone: set[str]) -> None:
        """Check an audit whose rows were forgotten against its receipt."""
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
        """Note the files in the folder that are not `known`."""
        if others := sorted(
            path.name
            for path in folder.iterdir()
            if path.name not in known and path.name != ".lock"
        ):
            self.notes.append(
                f"In {folder}, these were added and are not vouched for: {listed(others, 20)}."
            )

    def _check_added(self, folder: Path, known: set[str]) -> None:
        """Report an added file that has a name of fairaudit's, as it would pass for genuine."""
        analyses = [
            entry.spec.name for entry in discover().entries if entry.spec.kind == "analysis"
        ]
        reserved = {
            KEPT_TREE,
            METRICS_CSV,
            NOTEBOOK,
            "review.json",
            *map(page_name, analyses),
        } - known
        self.problems += [
            f"{folder / name} was added." for name in sorted(reserved) if (folder / name).exists()
        ]
        self.list_others(folder, known | reserved)

    def check_audit(self, folder: Path, may_be_forgetting: bool = False) -> None:
        """Check an audit's files against its manifest.

        In a history, a receipt is written before the entry that says the rows are to go. With
        `may_be_forgetting`, such a receipt is no problem.
        """
        try:
            manifest = self.audits[folder] = read_manifest(folder)
            names = {*manifest.outputs, *REQUIRED_FILES}
            gone = {name for name in WITH_ROWS if not (folder / name).exists()}
            forgetting = (
                {RECEIPT, KEPT_TREE} if (folder / RECEIPT).exists() or may_be_forgetting else set()
            )
            self._check_added(folder, {MANIFEST, *names, *forgetting})
            if (folder / RECEIPT).exists() and (gone or not may_be_forgetting):
                self._check_forgotten(folder, gone)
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
        """Check a digest that was kept elsewhere. A record's covers the chain before it too."""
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

    def _is_audited_table(self, folder: Path, hashes: dict[Path, str]) -> bool:
        """Return whether a folder's files are just those that some audit read as one table."""
        found = [
            InputFile(role="", name=name_within(file, folder), sha256=digest)
            for file, digest in hashes.items()
            if file.is_relative_to(folder)
        ]
        return any(
            are_same([file for file in manifest.inputs if file.role == role], found)
            for manifest, role in product(self.audits.values(), SOURCES)
        )

    def check_input(self, path: Path) -> None:
        """Check that a file is one that was audited, or that a folder holds only audited tables."""
        path, inputs = existing(path), [manifest.inputs for manifest in self.audits.values()]
        hashes = {file: sha256(file) for file in files_at(path)}
        known = {file.sha256 for files in inputs for file in files}
        unknown = [file for file, digest in hashes.items() if digest not in known]
        self.problems += [
            f"{file} is not a file that was audited, or has changed since." for file in unknown
        ]
        if unknown or not path.is_dir():
            return
        whole = {file.sha256 for files in inputs for file in _whole_tables(files)}
        is_table = cache(partial(self._is_audited_table, hashes=hashes))
        if not all(
            digest in whole or any(is_table(f) for f in file.parents if f.is_relative_to(path))
            for file, digest in hashes.items()
        ):
            self.problems.append(
                f"{path} is not the table that was audited: some of its files are missing, or were "
                "moved or copied. The report lists those that were read."
            )

    def rerun(self, inputs: Sequence[Path] = ()) -> None:
        """Recompute every audit that still has its rows, or whose table is among the `inputs`."""
        for folder, manifest in self.audits.items():
            if folder not in self.forgotten:
                try:
                    rerun = Rerun(folder, manifest, inputs)
                    self.problems += rerun.differences()
                    self.notes += rerun.notes
                    self.recomputed += rerun.recomputed
                except DamagedError as error:
                    self.problems.append(str(error))
