"""Files and folders that appear whole or not at all.

A run writes beside its target under a hidden name, and holds a lock of that name meanwhile. So
the next run can tell what a killed one left behind, and restore or clear it.
"""

import errno
import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from fairaudit.errors import InputError

PARTIAL = ".partial-"  # starts the name of whatever is still being written
REPLACED = ".replaced-"  # and of an earlier folder, between the two renames of a swap
LOCK = ".writing-"
OURS = ".ours"  # lists the files of a replaced folder that are not the user's to keep
NO_LOCKS = (errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOSYS)
LEFTOVER = re.compile(r"\.(?:partial|replaced|writing)-([0-9a-f]{8})-(.+)")


def _beside(path: Path, prefix: str, token: str) -> Path:
    return path.with_name(f"{prefix}{token}-{path.name}")


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn the system's refusal into a message that names the path."""
    try:
        yield
    except (OSError, NotImplementedError) as error:
        if not isinstance(error, OSError) or error.errno in NO_LOCKS:
            raise InputError(
                f"{path} is on a drive that gives no file locks, so two runs could overwrite each "
                "other. Write to a local disk, or have locking turned on for that drive."
            ) from error
        raise InputError(f"{path} cannot be written: {error.strerror or error}.") from error


def locked(path: Path) -> BaseFileLock:
    """The system's own lock, which ends with its run. A mere file could be left behind for ever."""
    return FileLock(path, fallback_to_soft=False)


def private(path: Path) -> Path:
    """Create a file that only its owner can read, before people's rows go into it."""
    path.touch(0o600)
    return path


def sync(path: Path) -> None:
    """Have a file's content, or a folder's list of names, on the disk."""
    if path.is_dir() and os.name == "nt":  # which cannot open a folder
        return
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno != errno.EINVAL or not path.is_dir():  # as network drives say of a folder
            raise
    finally:
        os.close(descriptor)


def _settle(real: Path, token: str) -> None:
    """Finish or undo a swap, wherever it stopped, and clear what was staged."""
    earlier, staged = _beside(real, REPLACED, token), _beside(real, PARTIAL, token)
    if earlier.exists() and not real.exists():
        (earlier / OURS).unlink(missing_ok=True)
        earlier.rename(real)
    elif earlier.exists():
        ours = (earlier / OURS).read_text().split("\n") if (earlier / OURS).exists() else []
        for entry in earlier.iterdir():
            if not (real / entry.name).exists() and not any(
                map(entry.match, [OURS, *filter(None, ours)])
            ):
                entry.rename(real / entry.name)  # the user's own files stay
        sync(real)
        shutil.rmtree(earlier)
    if staged.is_dir():
        shutil.rmtree(staged)
    staged.unlink(missing_ok=True)


def recover(folder: Path) -> None:
    """Restore or clear what killed runs left in this folder."""
    left = (LEFTOVER.fullmatch(path.name) for path in folder.glob(".*"))
    for token, name in {found.groups() for found in left if found}:
        lock = _beside(folder / name, LOCK, token)
        with suppress(Timeout, PermissionError), FileLock(lock, timeout=0):  # or its run is alive
            _settle(folder / name, token)
            lock.unlink(missing_ok=True)


@contextmanager
def _staging(real: Path) -> Iterator[tuple[Path, str]]:
    token = secrets.token_hex(4)
    real.parent.mkdir(parents=True, exist_ok=True)
    recover(real.parent)
    lock = _beside(real, LOCK, token)
    try:
        with FileLock(lock):
            try:
                yield _beside(real, PARTIAL, token), token
            finally:
                _settle(real, token)
    finally:
        lock.unlink(missing_ok=True)


def require_writable(path: Path) -> None:
    """Try it, since permissions alone do not tell."""
    home = next(parent for parent in path.parents if parent.exists())
    probe = _beside(home / path.name, ".probe-", secrets.token_hex(4))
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
        recover(real.parent)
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
    with writing(path), _staging(real) as (staged, _):
        yield staged
        sync(staged)
        staged.replace(real)
        sync(real.parent)


def write_if_changed(path: Path, content: bytes) -> None:
    if not (path.is_file() and path.read_bytes() == content):
        with whole_file(path) as staged:
            staged.write_bytes(content)


def _swap(staged: Path, real: Path, token: str, ours: tuple[str, ...]) -> None:
    if real.exists():
        earlier = _beside(real, REPLACED, token)
        real.rename(earlier)
        (earlier / OURS).write_text("\n".join(ours))
    staged.rename(real)
    sync(real.parent)


@contextmanager
def whole_folder(path: Path, force: bool, marker: str, *ours: str) -> Iterator[Path]:
    """Yield a folder to fill, which then takes the place of `path`.

    Of an earlier folder, only files that are written again or that match `ours` are dropped.
    """
    require_folder(path, force, marker)
    real = path.resolve()
    with writing(path), _staging(real) as (staged, token):
        staged.mkdir()
        yield staged
        for written in (*staged.rglob("*"), staged):
            sync(written)
        require_folder(path, force, marker)  # another run may have finished meanwhile
        _swap(staged, real, token, ours)
