"""manifest.json: the hash of every file in an audit folder, and where the audit came from."""

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from fairaudit.errors import InputError
from fairaudit.frozen import Frozen, json_bytes
from fairaudit.inputs.files import InputFile, sha256
from fairaudit.migration import migrated_manifest
from fairaudit.version import FORMAT_VERSION

MANIFEST = "manifest.json"
NOTEBOOK = "report.ipynb"

Stored = TypeVar("Stored", bound=BaseModel)


class DamagedError(InputError):
    """A stored file is missing, changed or unreadable."""


class ChainLink(Frozen):
    """The record that precedes this one in a history."""

    record: str
    sha256: str  # of its manifest


class Content(Frozen):
    """Hashes of what a period's audit read, whatever the files or the order of their rows."""

    rows: str
    settings: str
    labels: str


class Manifest(Frozen):
    """The keys of manifest.json that are read back.

    A history's entry that `forgot` rows lists their receipts.
    """

    digest: str
    outputs: dict[str, str]
    created: str = ""
    inputs: tuple[InputFile, ...] = ()
    config: dict[str, Any] = {}  # noqa: RUF012  (pydantic copies defaults)
    notebook_cells: str | None = None
    own_templates: bool = False
    previous: ChainLink | None = None
    fingerprint: str | None = None
    content: Content | None = None
    forgot: dict[str, str] = {}  # noqa: RUF012
    # These three are never stored. The migration sets them for records that lack a guarantee.
    needs_seal: bool = True  # its history must have a history.json
    clusters_comparable: bool = True  # the same labels would be read into the same clusters today
    keeps_comparisons: bool = False  # another rule chose the periods that it is compared with


def digest_of(content: object) -> str:
    """Return the SHA-256 of the content as JSON."""
    return hashlib.sha256(json_bytes(content)).hexdigest()


def sealed(content: Mapping[str, object]) -> bytes:
    """Return the content as JSON with its hash, so that an edit to the file itself shows too."""
    body = {"format_version": FORMAT_VERSION} | {k: v for k, v in content.items() if k != "digest"}
    return json_bytes(body | {"digest": digest_of(body)})


def _notebook_cells(path: Path) -> tuple[str | None, bool]:
    """Return the hash of a notebook's cell sources, and whether any cell was run."""
    try:
        cells = json.loads(path.read_bytes())["cells"]
        sources = [[cell["cell_type"], text] for cell in cells if (text := "".join(cell["source"]))]
        return digest_of(sources), any(cell.get("execution_count") for cell in cells)
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return None, False


def write_manifest(folder: Path, content: Mapping[str, object]) -> None:
    """Write the manifest, with the hash of every file that is in the folder."""
    outputs = {path.name: sha256(path) for path in sorted(folder.iterdir())}
    cells = _notebook_cells(folder / NOTEBOOK)[0]
    (folder / MANIFEST).write_bytes(
        sealed({**content, "notebook_cells": cells, "outputs": outputs})
    )


def read_json(path: Path) -> dict[str, Any]:
    """Read a stored JSON file, and refuse a format that is newer than this release."""
    try:
        content = json.loads(path.read_bytes())
        newer = content["format_version"] > FORMAT_VERSION
    except OSError as error:
        raise DamagedError(f"{path} is missing or cannot be read: {error.strerror}.") from None
    except (ValueError, KeyError, TypeError, RecursionError):
        raise DamagedError(f"{path} is damaged.") from None
    if newer:
        raise InputError(
            f"{path.parent} has format version {content['format_version']}, which is newer than "
            f"this fairaudit's ({FORMAT_VERSION}). Upgrade fairaudit to open it."
        )
    return dict(content)


def read_as(model: type[Stored], path: Path, migrate: Callable[[Any], Any] = dict) -> Stored:
    """Read a stored JSON file, migrate it, and validate it as this model."""
    try:
        return model.model_validate(migrate(read_json(path)))
    except (ValidationError, KeyError, TypeError):
        raise DamagedError(f"{path} is damaged.") from None


def is_intact(path: Path) -> bool:
    """Return whether a sealed file still ends in the hash of all that comes before it."""
    body, _, end = path.read_bytes().rpartition(b',\n  "digest": ')
    return end == b'"%s"\n}\n' % hashlib.sha256(body + b"\n}\n").hexdigest().encode()


def read_sealed(model: type[Stored], path: Path, migrate: Callable[[Any], Any] = dict) -> Stored:
    """Do as `read_as`, and refuse a file that no longer matches its hash."""
    content = read_as(model, path, migrate)
    if not is_intact(path):
        raise DamagedError(f"{path} has changed.")
    return content


def read_manifest(folder: Path) -> Manifest:
    manifest = read_as(Manifest, folder / MANIFEST, migrated_manifest)
    if any(Path(name).name != name for name in (*manifest.outputs, *manifest.forgot)):
        raise DamagedError(f"{folder / MANIFEST} is damaged.")
    return manifest


def changed_files(folder: Path, hashes: Mapping[str, str], names: Iterable[str]) -> list[str]:
    """Return a sentence for each of these files that is missing or has another hash."""
    problems = []
    for name in names:
        if not (folder / name).is_file():
            problems.append(f"{folder / name} is missing.")
        elif sha256(folder / name) != hashes.get(name):
            problems.append(f"{folder / name} has changed.")
    return problems


def was_only_run(folder: Path, manifest: Manifest) -> bool:
    """Whether the notebook was run and saved, with every cell still saying what it did."""
    cells, was_run = _notebook_cells(folder / NOTEBOOK)
    return was_run and cells == manifest.notebook_cells
