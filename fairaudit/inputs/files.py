"""Input files as a record knows them: by name and hash, never by where they lay."""

import hashlib
from pathlib import Path

from fairaudit.frozen import Frozen
from fairaudit.inputs.labels import sources
from fairaudit.inputs.model.onnx_model import onnx_files
from fairaudit.inputs.partitions import parquet_files
from fairaudit.inputs.reader import existing, is_path
from fairaudit.inputs.settings import Settings


class InputFile(Frozen):
    """A file that was read: its role, its name and its hash."""

    role: str
    name: str
    sha256: str


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def files_at(path: Path) -> list[Path]:
    """Return a folder's Parquet files, or else the file itself."""
    return parquet_files(path) if path.is_dir() else [path]


def input_files(settings: Settings) -> list[InputFile]:
    """Hash every file that the settings name, with the external weights of an ONNX model."""
    sources_by_role = {
        "data": [settings.data],
        "labels": sources(settings),
        "reference": [settings.reference],
        "model": [settings.model],
    }
    return [
        InputFile(role=role, name=file.name, sha256=sha256(file))
        for role, role_sources in sources_by_role.items()
        for source in filter(is_path, role_sources)
        for file in (onnx_files if role == "model" else files_at)(existing(str(source)))
    ]
