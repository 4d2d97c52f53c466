"""One model's review history: numbered entries, each chained to the one before.

An entry appears by one rename. It is a period's audit folder, or the note that some were
forgotten. `head.json` names the newest one that is known to exist; it may lag after a crash.
"""

import os
import re
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import Any, cast

import pandas as pd

from fairaudit import atomic
from fairaudit.evidence.summary import Summary
from fairaudit.frozen import json_bytes
from fairaudit.inputs.files import sha256
from fairaudit.migration import migrated_review, migrated_summary
from fairaudit.results.manifest import (
    MANIFEST,
    ChainLink,
    DamagedError,
    Manifest,
    Stored,
    changed_files,
    is_intact,
    read_as,
    read_manifest,
    read_sealed,
)
from fairaudit.results.store import SUMMARY, WITH_ROWS, is_audit_folder, read_ids
from fairaudit.reviews.calendar import in_order
from fairaudit.reviews.layout import HEAD, RECORDS
from fairaudit.reviews.standing import Redrawn, Review, Standing
from fairaudit.version import FORMAT_VERSION

REVIEW = "review.json"
REDRAWN = "comparisons.json"
FORGETTING = "(forget)"  # which no period can be called


# What one run has read of a history's files, by each file's name and hash. A file is hashed
# whenever an entry needs it, and parsed only the first time.
Parsed = dict[tuple[str, str], Any]


@dataclass(frozen=True)
class Entry:
    """One link of a history's chain. Its files are checked against their hashes when read."""

    folder: Path
    parsed: Parsed = field(default_factory=dict, compare=False, repr=False)

    @cached_property
    def name(self) -> str:
        return self.folder.name

    @cached_property
    def number(self) -> int:
        return int(self.name.partition("-")[0])

    @cached_property
    def period(self) -> str:
        return self.name.partition("-")[2]

    @cached_property
    def _manifest_hash(self) -> str:
        return sha256(self.folder / MANIFEST)

    @cached_property
    def manifest(self) -> Manifest:
        path = self.folder / MANIFEST
        with suppress(OSError, KeyError):  # reading it names the fault
            return cast(Manifest, self.parsed[MANIFEST, self._manifest_hash])
        manifest = read_manifest(self.folder)
        if not is_intact(path):
            raise DamagedError(f"{path} has changed.")
        self.parsed[MANIFEST, self._manifest_hash] = manifest
        return manifest

    def _read(self, model: type[Stored], name: str, migrate: Callable[[Any], Any]) -> Stored:
        if problems := changed_files(self.folder, self.manifest.outputs, [name]):
            raise DamagedError(problems[0])
        if (key := (name, self.manifest.outputs[name])) not in self.parsed:
            self.parsed[key] = read_as(model, self.folder / name, migrate)
        return cast(Stored, self.parsed[key])

    @cached_property
    def summary(self) -> Summary:
        return self._read(Summary, SUMMARY, migrated_summary)

    @cached_property
    def review(self) -> Review:
        return self._read(Review, REVIEW, migrated_review)

    @cached_property
    def ids(self) -> pd.Series | None:
        """The ids of the record's people. Its rows must not have been forgotten."""
        return read_ids(self.folder, self.manifest)

    def link(self) -> ChainLink:
        """Return the name and hash by which the next entry refers to this one."""
        return ChainLink(record=self.name, sha256=self._manifest_hash)


@dataclass(frozen=True)
class History:
    """One model's folder in a review history.

    Entries never change, so each one's files are read once for as long as this object lives.
    """

    folder: Path
    parsed: Parsed = field(default_factory=dict, compare=False, repr=False)
    _known: dict[str, Entry] = field(default_factory=dict, compare=False, repr=False)

    def exists(self) -> bool:
        return bool(self.entries()) or (self.folder / HEAD).exists()

    def entries(self) -> list[Entry]:
        """Return the whole chain, oldest first."""
        records = self.folder / RECORDS
        if not records.is_dir():
            return []
        names = set(os.listdir(records))  # noqa: PTH208  (a Path for each name is slow)
        for name in names - self._known.keys():
            if re.match(r"\d+-", name) and (records / name).is_dir():
                self._known[name] = Entry(records / name, self.parsed)
        return sorted(
            map(self._known.__getitem__, names & self._known.keys()),
            key=attrgetter("number", "name"),
        )

    def audits(self) -> list[Entry]:
        """Return the entries that are audits, and not notes of forgetting."""
        return [entry for entry in self.entries() if entry.period != FORGETTING]

    def current(self) -> dict[str, Entry]:
        """Return each period's newest record: dates in order, and others as first reviewed."""
        newest = {entry.period: entry for entry in self.audits()}
        return {period: newest[period] for period in in_order(newest)}

    def forgotten(self) -> dict[str, str]:
        """Return the hash of the receipt of each forgotten record, by its name."""
        notes = (entry for entry in self.entries() if entry.period == FORGETTING)
        return {name: hash_ for entry in notes for name, hash_ in entry.manifest.forgot.items()}

    def redrawn(self) -> dict[str, Standing]:
        """Return the standings that replace outdated ones, by the name of their record."""
        path = self.folder / REDRAWN
        return read_sealed(Redrawn, path).standings if path.exists() else {}

    def next_folder(self, period: str) -> Path:
        return self.folder / RECORDS / f"{len(self.entries()) + 1:04}-{period}"

    def head(self) -> ChainLink | None:
        """Return the link to the newest entry, if there is one."""
        return next((entry.link() for entry in self.entries()[-1:]), None)

    def tidy(self) -> None:
        """Clear or finish what a killed run left, and update the head, under the lock."""
        with atomic.writing(self.folder):
            for folder in (self.folder, self.folder / RECORDS, *(e.folder for e in self.audits())):
                atomic.recover(folder)
            for partial in self.folder.glob(f"{RECORDS}/{atomic.PARTIAL}*/"):
                shutil.rmtree(partial)  # whatever its name, since it may hold rows
            if head := self.head():
                content = json_bytes({"format_version": FORMAT_VERSION, **dict(head)})
                atomic.write_if_changed(self.folder / HEAD, content)
            for record in self.forgotten():
                for name in WITH_ROWS:
                    (self.folder / RECORDS / record / name).unlink(missing_ok=True)

    def lacks(self, link: ChainLink) -> list[str]:
        """Return a problem unless the linked record is here, with the linked hash."""
        entry = Entry(self.folder / RECORDS / link.record)
        if (entry.folder / MANIFEST).is_file() and entry.link() == link:
            return []
        return [f"The record {link.record} of {self.folder} was changed or removed."]

    def broken_links(self) -> list[str]:
        """Return the problems that keep the chain, and the summaries in it, from being trusted."""
        problems: list[str] = []
        entries, previous = self.entries(), None
        try:
            for entry in entries:
                if entry.manifest.previous != previous:
                    problems.append(
                        f"The chain is broken before {entry.folder}: "
                        "an earlier record was changed or removed."
                    )
                previous = entry.link()
            for entry in self.audits():
                if entry.summary and entry.review.period != entry.period:
                    problems.append(f"{entry.folder} holds the period {entry.review.period}.")
            if (self.folder / HEAD).exists() or len(entries) > 1:
                problems += self.lacks(read_as(ChainLink, self.folder / HEAD))
            self.redrawn()
        except DamagedError as error:
            problems.append(str(error))
        return problems


def histories_in(folder: Path) -> list[History]:
    """Return the folder itself if it is one model's history, or else those directly inside it."""
    if is_audit_folder(folder):
        return []
    inside = [History(path) for path in [folder, *sorted(folder.glob("*/"))]]
    return inside[:1] if inside[0].exists() else [history for history in inside if history.exists()]
