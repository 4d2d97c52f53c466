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
DROP_LIST = ".ours"  # lists the files of a replaced folder that are dropped with it
NO_LOCKS = (errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOSYS)
LEFTOVER = re.compile(r"\.(?:partial|replaced|writing)-([0-9a-f]{8})-(.+)")


def _hidden_sibling(path: Path, prefix: str, token: str) -> Path:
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
    """Return an operating-system lock, which ends with its process.

    A lock that is only a file could be left behind for ever.
    """
    return FileLock(path, fallback_to_soft=False)


def private(path: Path) -> Path:
    """Create a file that only its owner can read, before people's rows go into it."""
    path.touch(0o600)
    return path


def sync(path: Path) -> None:
    """Flush a file's content, or a folder's list of names, to the disk."""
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


def _finish_or_undo(target: Path, token: str) -> None:
    """Finish or undo a swap, wherever it stopped, and clear what was staged."""
    earlier, staged = (
        _hidden_sibling(target, REPLACED, token),
        _hidden_sibling(target, PARTIAL, token),
    )
    if earlier.exists() and not target.exists():
        (earlier / DROP_LIST).unlink(missing_ok=True)
        earlier.rename(target)
    elif earlier.exists():
        drop_list = earlier / DROP_LIST
        listed_patterns = drop_list.read_text().split("\n") if drop_list.exists() else []
        patterns = [DROP_LIST, *filter(None, listed_patterns)]
        for entry in earlier.iterdir():
            if not (target / entry.name).exists() and not any(map(entry.match, patterns)):
                entry.rename(target / entry.name)  # files that the user added stay
        sync(target)
        shutil.rmtree(earlier)
    if staged.is_dir():
        shutil.rmtree(staged)
    staged.unlink(missing_ok=True)


def recover(folder: Path) -> None:
    """Restore or clear what killed runs left in this folder."""
    matches = (LEFTOVER.fullmatch(path.name) for path in folder.glob(".*"))
    for token, name in {match.groups() for match in matches if match}:
        lock = _hidden_sibling(folder / name, LOCK, token)
        with suppress(Timeout, PermissionError), FileLock(lock, timeout=0):  # or its run is alive
            _finish_or_undo(folder / name, token)
            lock.unlink(missing_ok=True)


@contextmanager
def _staging(target: Path) -> Iterator[tuple[Path, str]]:
    """Yield a hidden path beside the target and its token, under a lock, and clean up after."""
    token = secrets.token_hex(4)
    target.parent.mkdir(parents=True, exist_ok=True)
    recover(target.parent)
    lock = _hidden_sibling(target, LOCK, token)
    try:
        with FileLock(lock):
            try:
                yield _hidden_sibling(target, PARTIAL, token), token
            finally:
                _finish_or_undo(target, token)
    finally:
        lock.unlink(missing_ok=True)


def require_writable(path: Path) -> None:
    """Raise OSError unless writing near the path works, since permissions alone do not tell."""
    nearest_folder = next(parent for parent in path.parents if parent.exists())
    probe = _hidden_sibling(nearest_folder / path.name, ".probe-", secrets.token_hex(4))
    probe.mkdir()
    probe.rmdir()


def require_file(path: Path, force: bool) -> None:
    """Refuse a path that cannot be written as a file, or that exists unless `force` is set."""
    with writing(path):
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name a file to write.")
        if path.exists() and not force:
            raise InputError(f"{path} exists. Replace it with --force.")
        require_writable(path.resolve())


def require_folder(path: Path, force: bool, marker: str) -> None:
    """Refuse a folder that cannot be written. Only one that holds `marker` may be replaced."""
    with writing(path):
        target = path.resolve()
        recover(target.parent)
        if target.exists() and not target.is_dir():
            raise InputError(f"{path} is a file. Name a folder to write.")
        if Path.cwd().is_relative_to(target) or os.path.ismount(target):
            raise InputError(f"{path} cannot be replaced whole. Name a new folder inside it.")
        if target.exists() and any(target.iterdir()):
            if not any(target.glob(marker)):
                raise InputError(f"{path} holds other files. Name a new or empty folder.")
            if not force:
                raise InputError(f"{path} holds an earlier result. Replace it with --force.")
        require_writable(target)


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yield a path to write, which then takes the place of `path`."""
    target = path.resolve()
    with writing(path), _staging(target) as (staged, _):
        yield staged
        sync(staged)
        staged.replace(target)
        sync(target.parent)


def write_if_changed(path: Path, content: bytes) -> None:
    """Write the file whole, unless it already has this content."""
    if not (path.is_file() and path.read_bytes() == content):
        with whole_file(path) as staged:
            staged.write_bytes(content)


def _swap(staged: Path, target: Path, token: str, dropped: tuple[str, ...]) -> None:
    """Move an earlier folder aside, and put the staged one in its place."""
    if target.exists():
        earlier = _hidden_sibling(target, REPLACED, token)
        target.rename(earlier)
        (earlier / DROP_LIST).write_text("\n".join(dropped))
    staged.rename(target)
    sync(target.parent)


@contextmanager
def whole_folder(path: Path, force: bool, marker: str, *dropped: str) -> Iterator[Path]:
    """Yield a folder to fill, which then takes the place of `path`.

    Of an earlier folder, only the files that are written again, or that match a pattern in
    `dropped`, are removed.
    """
    require_folder(path, force, marker)
    target = path.resolve()
    with writing(path), _staging(target) as (staged, token):
        staged.mkdir()
        yield staged
        for written in (*staged.rglob("*"), staged):
            sync(written)
        require_folder(path, force, marker)  # another run may have finished meanwhile
        _swap(staged, target, token, dropped)
