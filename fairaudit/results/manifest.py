"""manifest.json: the hash of every file in an audit folder, and where the audit came from."""

import hashlib
import json
from pathlib import Path
from typing import Any

from fairaudit.errors import InputError
from fairaudit.frozen import json_bytes
from fairaudit.inputs.files import sha256
from fairaudit.version import FORMAT_VERSION

MANIFEST = "manifest.json"


class DamagedError(InputError):
    """A stored file is missing, changed or unreadable."""


def _sealed(content: dict[str, Any]) -> bytes:
    """The content with its own hash, so that an edit to the manifest itself shows too."""
    body = {key: value for key, value in content.items() if key != "digest"}
    return json_bytes(body | {"digest": hashlib.sha256(json_bytes(body)).hexdigest()})


def write_manifest(folder: Path, content: dict[str, Any]) -> None:
    outputs = {path.name: sha256(path) for path in sorted(folder.iterdir())}
    sealed = _sealed({"format_version": FORMAT_VERSION, **content, "outputs": outputs})
    (folder / MANIFEST).write_bytes(sealed)


def read_json(path: Path) -> dict[str, Any]:
    """A stored JSON file, provided that its format is one we know."""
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


def read_manifest(folder: Path) -> dict[str, Any]:
    manifest = read_json(folder / MANIFEST)
    outputs = manifest.get("outputs")
    if not isinstance(outputs, dict) or any(Path(name).name != name for name in outputs):
        raise DamagedError(f"{folder / MANIFEST} is damaged.")
    return manifest


def changed_files(folder: Path, manifest: dict[str, Any], names: list[str]) -> list[str]:
    """A sentence for each of these files that is not as the manifest has it."""
    problems = []
    for name in names:
        if not (folder / name).is_file():
            problems.append(f"{folder / name} is missing.")
        elif sha256(folder / name) != manifest["outputs"].get(name):
            problems.append(f"{folder / name} has changed.")
    return problems


def differences(folder: Path) -> list[str]:
    try:
        manifest = read_manifest(folder)
    except DamagedError as error:
        return [str(error)]
    problems = changed_files(folder, manifest, list(manifest["outputs"]))
    if (folder / MANIFEST).read_bytes() != _sealed(manifest):
        problems.append(f"{folder / MANIFEST} has changed.")
    return problems
