"""history.json: what a whole history must hold, so that a lost model or an edited page shows."""

import re
from collections.abc import Mapping
from hashlib import sha256 as hash_of
from pathlib import Path
from urllib.parse import unquote

from pydantic import Field

from fairaudit import atomic
from fairaudit.frozen import Frozen
from fairaudit.inputs.files import sha256
from fairaudit.results.manifest import ChainLink, DamagedError, read_sealed, sealed
from fairaudit.reviews.history import History, histories_in
from fairaudit.reviews.layout import PAGE
from fairaudit.reviews.layout import SEAL as SEAL


class Seal(Frozen):
    """The newest record of each model, and the hash of each page.

    `notices` say, by model and period, why a review failed. While a page is being replaced, it may
    have either of two hashes. While a review is `running`, there may be records that the seal does
    not cover yet.
    """

    models: dict[str, ChainLink] = Field({})
    pages: dict[str, tuple[str, ...]] = Field({})
    notices: dict[str, dict[str, str]] = Field({})
    missing: dict[str, list[str]] = Field({})  # by model, the periods that never came
    retired: tuple[str, ...] = ()
    config_error: str | None = None
    running: bool = False
    digest: str = ""


def read_seal(folder: Path) -> Seal | None:
    """Return the seal, or None for a history that is empty or whose records need none."""
    if (folder / SEAL).exists():
        return read_sealed(Seal, folder / SEAL)
    entries = (entry for history in histories_in(folder) for entry in history.entries())
    if any(entry.manifest.needs_seal for entry in entries):
        raise DamagedError(f"{folder / SEAL} is missing.")
    return None


def write_seal(folder: Path, seal: Seal) -> None:
    atomic.write_if_changed(folder / SEAL, sealed(seal.model_dump()))


def _heads(folder: Path, seal: Seal) -> dict[str, ChainLink]:
    """Return each model's newest link. It moves on only if the chain still holds the old one."""
    models = dict(seal.models)
    for history in histories_in(folder):
        name, head = history.folder.name, history.head()
        if head and not (name in models and history.lacks(models[name])):
            models[name] = head
    return dict(sorted(models.items()))


def move_on(folder: Path) -> None:
    """Extend the seal to each model's newest entry."""
    seal = read_sealed(Seal, folder / SEAL)
    write_seal(folder, seal.model_copy(update={"models": _heads(folder, seal)}))


def seals_for(folder: Path, seal: Seal, pages: Mapping[str, bytes]) -> tuple[Seal, Seal]:
    """Return the seal that holds while the pages are replaced, and the one that holds after."""
    new = {name: (hash_of(content).hexdigest(),) for name, content in pages.items()}
    either = {n: tuple(dict.fromkeys(seal.pages[n] + new[n])) for n in new if n in seal.pages}
    after = {"models": _heads(folder, seal), "pages": new, "running": False}
    return seal.model_copy(update={"pages": either}), seal.model_copy(update=after)


def seal_pages(folder: Path, seal: Seal, pages: Mapping[str, bytes]) -> Seal:
    """Replace the pages and return their seal. A run that is killed midway still verifies."""
    during, after = seals_for(folder, seal, pages)
    write_seal(folder, during)
    for name, content in pages.items():
        atomic.write_if_changed(folder / name, content)
    write_seal(folder, after)
    return after


def model_differences(seal: Seal | None, history: History) -> list[str]:
    """Return the faults of one model's chain, and those that only the seal shows."""
    name, problems = history.folder.name, history.broken_links()
    if not problems and (other := {e.review.model for e in history.audits()} - {name}):
        problems.append(f"{history.folder} holds records of the model {min(other)!r}.")
    return problems + (history.lacks(seal.models[name]) if seal and name in seal.models else [])


def uncovered(seal: Seal | None, history: History) -> list[str]:
    """Return a problem if a record is newer than the seal: it was added, or the seal is old."""
    if seal is None or seal.running:
        return []
    link, names = seal.models.get(history.folder.name), [entry.name for entry in history.entries()]
    later = names[names.index(link.record) + 1 :] if link and link.record in names else names
    return [
        f"{SEAL} does not cover the record {entry.folder}: it was added, or the history's own "
        "files are from before it."
        for entry in history.audits()
        if entry.name in later
    ][:1]


def differences(folder: Path) -> list[str]:
    """Return all the faults of a history, except those in the content of its audit folders."""
    try:
        seal = read_seal(folder)
    except DamagedError as error:
        return [str(error)]
    names = {history.folder.name for history in histories_in(folder)} | set(
        seal.models if seal else ()
    )
    problems = [
        p for name in sorted(names) for p in model_differences(seal, History(folder / name))
    ]
    problems += [p for name in sorted(names) for p in uncovered(seal, History(folder / name))]
    if seal:
        for name, hashes in seal.pages.items():
            if not (folder / name).is_file():
                problems.append(f"{folder / name} is missing.")
            elif sha256(folder / name) not in hashes:
                problems.append(f"{folder / name} has changed.")
    if seal is None and (folder / PAGE).is_file():
        links = re.findall(
            r'href="([^"#]+)/report\.html"', (folder / PAGE).read_text("utf-8", "replace")
        )
        gone = [folder / unquote(link) for link in links if not (folder / unquote(link)).is_dir()]
        problems += [f"{record} is missing, though {PAGE} lists it." for record in gone]
    return problems
