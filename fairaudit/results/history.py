"""One model's review history: numbered audit folders, each chained to the one before.

A record appears by one rename and is never touched again. `head.json` names the newest one that
is known to exist, so that removing records from the end shows too; it may lag after a crash.
"""

import re
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from fairaudit import atomic
from fairaudit.frozen import json_bytes
from fairaudit.inputs.files import sha256
from fairaudit.results.manifest import MANIFEST, DamagedError, differences, read_json, read_manifest
from fairaudit.results.store import SUMMARY
from fairaudit.version import FORMAT_VERSION

HEAD = "head.json"
RECORDS = "records"
REVIEW = "review.json"


@dataclass(frozen=True)
class Entry:
    folder: Path

    @property
    def period(self) -> str:
        return self.folder.name.partition("-")[2]

    @cached_property
    def manifest(self) -> dict[str, Any]:
        return read_manifest(self.folder)

    @cached_property
    def summary(self) -> dict[str, Any]:
        return read_json(self.folder / SUMMARY)

    @cached_property
    def review(self) -> dict[str, Any]:
        return read_json(self.folder / REVIEW)

    def link(self) -> dict[str, str]:
        return {"record": self.folder.name, "sha256": sha256(self.folder / MANIFEST)}


@dataclass(frozen=True)
class History:
    folder: Path

    def exists(self) -> bool:
        return (self.folder / RECORDS).is_dir() or (self.folder / HEAD).exists()

    def entries(self) -> list[Entry]:
        """Every record, oldest first."""
        folders = [f for f in self.folder.glob(f"{RECORDS}/*/") if re.match(r"\d+-", f.name)]
        return [Entry(f) for f in sorted(folders, key=lambda f: int(f.name.partition("-")[0]))]

    def current(self) -> dict[str, Entry]:
        """Each period's newest record, in the order that the periods were first reviewed."""
        return {entry.period: entry for entry in self.entries()}

    def next_folder(self, period: str) -> Path:
        return self.folder / RECORDS / f"{len(self.entries()) + 1:04}-{period}"

    def tidy(self) -> None:
        """Clear what a killed run left, and bring the head up to date. Needs the lock."""
        with atomic.writing(self.folder):
            for partial in self.folder.glob(f"{RECORDS}/{atomic.PARTIAL}*"):
                shutil.rmtree(partial)
            for partial in self.folder.glob(f"{atomic.PARTIAL}*"):
                partial.unlink()
        if entries := self.entries():
            head = {"format_version": FORMAT_VERSION, **entries[-1].link()}
            atomic.write_if_changed(self.folder / HEAD, json_bytes(head))

    def broken_links(self) -> list[str]:
        problems: list[str] = []
        links: list[dict[str, str] | None] = [None]
        try:
            for entry in self.entries():
                if entry.manifest.get("previous") != links[-1]:
                    problems.append(
                        f"The chain is broken before {entry.folder}: "
                        "an earlier record was changed or removed."
                    )
                links.append(entry.link())
            if (self.folder / HEAD).exists() or len(links) > 2:
                head = read_json(self.folder / HEAD)
                if {key: head.get(key) for key in ("record", "sha256")} not in links:
                    problems.append(
                        f"The record {head.get('record')} of {self.folder} was changed or removed."
                    )
        except DamagedError as error:
            problems.append(str(error))
        return problems

    def differences(self) -> list[str]:
        files = [problem for entry in self.entries() for problem in differences(entry.folder)]
        return list(dict.fromkeys(files + self.broken_links()))


def histories_in(folder: Path) -> list[History]:
    """The folder itself if it is one model's history, or else those directly inside it."""
    inside = [History(path) for path in [folder, *sorted(folder.glob("*/"))]]
    return inside[:1] if inside[0].exists() else [history for history in inside if history.exists()]
