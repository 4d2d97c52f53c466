"""Files and folders that appear whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fairaudit.errors import InputError

PARTIAL = ".partial-"  # starts the name of whatever is still being written


def _beside(path: Path, prefix: str = PARTIAL) -> Path:
    return path.with_name(f"{prefix}{secrets.token_hex(4)}-{path.name[-100:]}")


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn the system's refusal into a message that names the path."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror or error}.") from error


def _flush(path: Path) -> None:
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def require_writable(path: Path) -> None:
    """Try it, since permissions alone do not tell."""
    home = next(parent for parent in path.parents if parent.exists())
    probe = _beside(home / path.name)
    probe.mkdir()
    probe.rmdir()


def require_file(path: Path, force: bool) -> None:
    with writing(path):
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name a file to write.")
        if path.exists() and not force:
            raise InputError(f"{path} exists. Replace it with --force.")
        require_writable(path.resolve())


def require_folder(path: Path, force: bool, marker: str) -> None:
    """Refuse a folder that cannot be used. Only one that holds `marker` is ours to replace."""
    with writing(path):
        real = path.resolve()
        if real.exists() and not real.is_dir():
            raise InputError(f"{path} is a file. Name a folder to write.")
        if Path.cwd().is_relative_to(real) or os.path.ismount(real):
            raise InputError(f"{path} cannot be replaced whole. Name a new folder inside it.")
        if real.exists() and any(real.iterdir()):
            if not any(real.glob(marker)):
                raise InputError(f"{path} holds other files. Name a new or empty folder.")
            if not force:
                raise InputError(f"{path} holds an earlier result. Replace it with --force.")
        require_writable(real)


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yield a path to write, which then takes the place of `path`."""
    real = path.resolve()
    staged = _beside(real)
    with writing(path):
        try:
            real.parent.mkdir(parents=True, exist_ok=True)
            yield staged
            _flush(staged)
            staged.replace(real)
        finally:
            staged.unlink(missing_ok=True)


def write_if_changed(path: Path, content: bytes) -> None:
    if not (path.is_file() and path.read_bytes() == content):
        with whole_file(path) as staged:
            staged.write_bytes(content)


def _swap(staged: Path, real: Path, ours: str | None) -> None:
    earlier = _beside(real, ".replaced-")
    try:
        if real.exists():
            real.rename(earlier)
        staged.rename(real)
    finally:
        if earlier.exists() and not real.exists():
            earlier.rename(real)
        elif earlier.exists():
            for entry in earlier.iterdir():
                if not (real / entry.name).exists() and not (ours and entry.match(ours)):
                    entry.rename(real / entry.name)  # the user's own files stay
            shutil.rmtree(earlier)


@contextmanager
def whole_folder(path: Path, force: bool, marker: str, ours: str | None = None) -> Iterator[Path]:
    """Yield a folder to fill, which then takes the place of `path`.

    Of an earlier folder, only files that are written again or that match `ours` are dropped.
    """
    require_folder(path, force, marker)
    real = path.resolve()
    staged = _beside(real)
    with writing(path):
        try:
            staged.mkdir(parents=True)
            yield staged
            for file in filter(Path.is_file, staged.rglob("*")):
                _flush(file)
            require_folder(path, force, marker)  # another run may have finished meanwhile
            _swap(staged, real, ours)
        finally:
            shutil.rmtree(staged, ignore_errors=True)
