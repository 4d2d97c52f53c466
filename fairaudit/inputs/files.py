"""Input files as a record knows them: by name and hash, never by where they lay."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from fairaudit.frozen import Frozen
from fairaudit.inputs.labels import sources
from fairaudit.inputs.model.onnx_model import onnx_files
from fairaudit.inputs.partitions import parquet_files
from fairaudit.inputs.reader import existing, is_path
from fairaudit.inputs.settings import Settings


class InputFile(Frozen):
    """A file that was read: its role, its name and its hash.

    A folder's file is named from that folder down, since folders such as `sex=F` are columns.
    """

    role: str
    name: str
    sha256: str

    @property
    def folders(self) -> list[str]:
        """The folders that it lay in, within the folder that was read."""
        return self.name.split("/")[:-1]


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def files_at(path: Path) -> list[Path]:
    """Return a folder's Parquet files, or else the file itself."""
    return parquet_files(path) if path.is_dir() else [path]


def name_within(file: Path, source: Path) -> str:
    """Return the name of a file that was read as the `source`, or as a part of it."""
    return file.relative_to(source).as_posix() if source.is_dir() else file.name


def are_same(read: Sequence[InputFile], found: Sequence[InputFile]) -> bool:
    """Return whether the files that were read are those found now, each in the same folders."""
    were_placed = any(file.folders for file in read)  # Before format 4, no name had folders.
    return len(read) == len(found) and all(
        then.sha256 == now.sha256 and (then.folders == now.folders or not were_placed)
        for then, now in zip(read, found, strict=True)
    )


def input_files(settings: Settings) -> list[InputFile]:
    """Hash every file that the settings name, with the external weights of an ONNX model."""
    sources_by_role = {
        "data": [settings.data],
        "labels": sources(settings),
        "reference": [settings.reference],
        "model": [settings.model],
    }
    return [
        InputFile(role=role, name=name_within(file, source), sha256=sha256(file))
        for role, role_sources in sources_by_role.items()
        for source in (existing(str(source)) for source in filter(is_path, role_sources))
        for file in (onnx_files if role == "model" else files_at)(source)
    ]
