"""Answering a run with nothing due, without loading the libraries that an audit needs.

A run that ends without errors works out what the same command would say and write next, and
stores that with hashes of the config, the inputs, the templates and the history. While all of
those hold and no period can have ended, the next run only has to hash the files.
"""

import glob
import hashlib
import os
import pickle
import sys
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from datetime import date
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from fairaudit import atomic
from fairaudit.errors import InputError
from fairaudit.inputs.config import PATH_KEYS, read_toml, with_paths
from fairaudit.reviews import cache
from fairaudit.reviews.answer import Answer, Bulletin, Reviewed
from fairaudit.reviews.cache import digest, path_digest, records_digest
from fairaudit.reviews.calendar import today
from fairaudit.reviews.layout import (
    CACHE,
    DEFAULT_HISTORY,
    HEAD,
    LOCK,
    MARKDOWN,
    PAGE,
    RECORDS,
    SEAL,
)

REPLAY = "replay"


@dataclass(frozen=True)
class Forecast:
    """What the next run would report and write, if nothing changed before it.

    Attributes:
        answer: What it reports.
        summary: Its summary.md.
        seals: Its history.json while the summary is replaced, and afterwards.
        models: The `records_digest` of each model's folder, taken before it was read.
        pages: The hash of each page that it leaves as it is.
        daily: Whether a period is a week or a day, and so may end within a month.
    """

    answer: Answer
    summary: str
    seals: tuple[str, str]
    models: dict[str, str | None]
    pages: dict[str, str]
    daily: bool


@dataclass(frozen=True)
class Request:
    """A run's config, arguments and input files as one hash, and the `day` that it was taken."""

    history: Path
    digest: str
    day: date

    @classmethod
    def of(
        cls, config: Path, period: str | None, flags: Mapping[str, Any], data: Any = None
    ) -> "Request | None":
        """Hash the request, or return None if no hash tells all of it.

        A faulty request has none either, and the review itself will say what is wrong.
        """
        day, table = today(), None if data is None else _frame_digest(data)
        if (data is not None and table is None) or _has_registered_components():
            return None
        try:
            written = read_toml(config)
            folder, place = config.parent, written.get("history", DEFAULT_HISTORY)
            history = Path(with_paths({"history": place}, folder)["history"])
            tables = [with_paths(t, folder, period) for t in (written, *written.get("models", ()))]
            paths = sorted({path for table in (*tables, flags) for path in _inputs(table)})
            if any(history.resolve().is_relative_to(path.resolve()) for path in paths):
                return None  # the run would change its own input
            files = [(os.path.relpath(path, folder), path_digest(path)) for path in paths]
        except (InputError, OSError, TypeError, AttributeError, ValueError, RuntimeError):
            return None
        return cls(history, digest(written, period, dict(flags), files, table), day)


def _frame_digest(data: object) -> str | None:
    """Return a hash of a pandas frame's cells, types, names and index, or None for other data.

    Other kinds of table may stand for rows that lie elsewhere. The pickle is only hashed.
    """
    import pandas as pd

    if type(data) is not pd.DataFrame:
        return None
    hashed = hashlib.sha256()
    try:
        pickle.dump(data, SimpleNamespace(write=hashed.update), protocol=4)
    except (pickle.PicklingError, TypeError, AttributeError):
        return None
    return hashed.hexdigest()


def _has_registered_components() -> bool:
    """Return whether a script added components. It cannot have without importing the registry."""
    registry = sys.modules.get("fairaudit.registry")
    return bool(registry and registry.registered())


def _inputs(settings: Mapping[str, Any]) -> Iterator[Path]:
    """Yield the paths that the settings name, with every match of one that holds {period}."""
    for key in settings.keys() & set(PATH_KEYS) - {"history"}:
        values = settings[key] if isinstance(settings[key], list) else [settings[key]]
        for path in (value for value in values if isinstance(value, Path)):
            pattern = "*".join(map(glob.escape, str(path).split("{period}")))
            yield from map(Path, glob.glob(pattern))  # noqa: PTH207


def model_digests(history: Path, known: Mapping[str, str | None]) -> dict[str, str | None]:
    """Return the `records_digest` of each model's folder, computing those that are not `known`."""
    folders = [f for f in history.iterdir() if (f / RECORDS).exists() or (f / HEAD).exists()]
    return {f.name: known.get(f.name) or records_digest(f) for f in sorted(folders)} | dict(known)


def _names_in(history: Path) -> list[str]:
    return sorted({path.name for path in history.iterdir()} - {CACHE, LOCK})


def _state(history: Path) -> list[str | None]:
    """Return the hashes of the two files that a run with nothing due may replace."""
    return [path_digest(history / MARKDOWN), path_digest(history / SEAL)]


def remember(request: Request, forecast: Forecast) -> None:
    """Store the forecast for the next run. The caller holds the history's lock."""
    history, answer = request.history, forecast.answer
    content = {
        "request": request.digest,
        "valid": request.day.isoformat() if forecast.daily else f"{request.day:%Y-%m}",
        "names": _names_in(history),
        "models": forecast.models,
        "pages": forecast.pages,
        "before": _state(history),
        "summary": forecast.summary,
        "seals": forecast.seals,
        "reviewed": [asdict(r) | {"folder": r.folder and r.folder.name} for r in answer.reviewed],
        "bulletins": [asdict(bulletin) for bulletin in answer.bulletins],
        "junit": answer.junit,
        "digest": answer.digest,
    }
    cache.store(history, REPLAY, content)


def _is_as_left(history: Path, stored: Mapping[str, Any]) -> bool:
    """Return whether the history is as the last full run left it, or as a replay did."""
    if _names_in(history) != stored["names"]:
        return False
    models = {name: records_digest(history / name) for name in stored["models"]}
    pages = {name: path_digest(history / name) for name in stored["pages"]}
    if (model_digests(history, models), pages) != (stored["models"], stored["pages"]):
        return False
    if _state(history) == stored["before"]:
        return True
    replayed = {MARKDOWN: stored["summary"], SEAL: stored["seals"][-1]}
    return all((history / name).read_bytes() == text.encode() for name, text in replayed.items())


def replay(request: Request) -> Answer | None:
    """Do what the last run foresaw and return its answer, or None if anything has changed."""
    history = request.history
    stored = cache.load(history, REPLAY)
    if stored.get("request") != request.digest:
        return None
    if not request.day.isoformat().startswith(stored["valid"]):
        return None
    with atomic.writing(history), atomic.locked(history / LOCK):
        atomic.require_writable(history.resolve() / PAGE)
        try:
            if not _is_as_left(history, stored):
                return None
        except OSError:
            return None
        summary, (during, after) = stored["summary"].encode(), stored["seals"]
        if (history / MARKDOWN).read_bytes() != summary:
            atomic.write_if_changed(history / SEAL, during.encode())
            atomic.write_if_changed(history / MARKDOWN, summary)
        atomic.write_if_changed(history / SEAL, after.encode())
    bulletins = [Bulletin(**bulletin) for bulletin in stored["bulletins"]]
    top = history.resolve()
    reviewed = [
        Reviewed(**item | {"folder": top / item["model"] / RECORDS / item["folder"]})
        for item in stored["reviewed"]
    ]
    return Answer(history, reviewed, bulletins, stored["junit"], stored["digest"])
