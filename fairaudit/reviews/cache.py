"""Results that a review may reuse, each filed under a hash of all that it was computed from.

Hashes are of content and never of times or places, so a copied history keeps its cache. A cache
holds only hashes and what the pages show. One that is missing, damaged or written by other code
counts as empty. This module imports nothing heavy, so that a run with nothing due starts quickly.
"""

import hashlib
import json
import os
import sys
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from fairaudit import atomic
from fairaudit.reviews.layout import CACHE, LOCK

PACKAGES = ("fairaudit", "fairaudit_plugins", "fairaudit_templates")
# Of a record's files, these are the ones whose content no review reads.
UNREAD = ("report.html", "report.ipynb", "corrected.csv")


def digest(*parts: object) -> str:
    """Return a hash of JSON values. Anything else is hashed as its `repr`."""
    return hashlib.sha256(json.dumps(parts, default=repr).encode()).hexdigest()


def path_digest(path: Path, unread: Collection[str] = ()) -> str | None:
    """Return a hash of a file, or of a folder's names and files, or None if there is neither.

    Of the files and folders named in `unread`, only the name counts.
    """
    if path.is_dir():
        names = sorted(inner.name for inner in path.iterdir() if inner.name != LOCK)
        return digest([(n, None if n in unread else path_digest(path / n, unread)) for n in names])
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def records_digest(folder: Path) -> str | None:
    """Return a hash of all that a review reads of a model's folder, or of one record."""
    return path_digest(folder, UNREAD)


@cache
def code_digest() -> str:
    """Return a hash of fairaudit's own files, and of the version of every installed package."""
    specs = filter(None, map(find_spec, PACKAGES))
    folders = [Path(place) for spec in specs for place in spec.submodule_search_locations or ()]
    files = [_source_digests(folder) for folder in folders]
    installed = {info.name for place in sys.path for info in Path(place).glob("*.dist-info")}
    return digest(sys.version, files, sorted(installed))


def _source_digests(package: Path) -> list[tuple[str, str | None]]:
    files = []
    for folder, inner, names in os.walk(package):
        inner[:] = sorted(set(inner) - {"__pycache__"})
        files += [(name, path_digest(Path(folder, name))) for name in sorted(names)]
    return files


def load(history: Path, name: str) -> dict[str, Any]:
    """Return what this very code stored under the name, or nothing."""
    with suppress(OSError, ValueError, KeyError, TypeError, RecursionError):
        stored = json.loads((history / CACHE / f"{name}.json").read_bytes())
        if stored["digest"] == digest(code_digest(), name, stored["content"]):
            return dict(stored["content"])
    return {}


def store(history: Path, name: str, content: dict[str, Any]) -> None:
    stored = {"digest": digest(code_digest(), name, content), "content": content}
    atomic.write_if_changed(history / CACHE / f"{name}.json", json.dumps(stored).encode())


class Cache:
    """JSON values by key. Saving keeps only those that were used since it was loaded."""

    def __init__(self, history: Path, name: str) -> None:
        self.history, self.name = history, name
        self._stored = load(history, name)
        self._used: dict[str, Any] = {}

    def get(self, key: str) -> Any:
        if key in self._stored:
            self._used[key] = self._stored[key]
        return self._used.get(key)

    def put(self, key: str, value: object) -> None:
        self._used[key] = value

    def get_or_compute(self, key: str, compute: Callable[[], object]) -> Any:
        if self.get(key) is None:
            self.put(key, compute())
        return self._used[key]

    def save(self) -> None:
        if self._used != self._stored:
            store(self.history, self.name, dict(sorted(self._used.items())))
