"""The rows of a table that a case does not hold in memory. They lie on disk, in pieces."""

from __future__ import annotations

import mmap
import tempfile
import threading
import weakref
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from fairaudit.errors import InputError
from fairaudit.stats.basics import Array

if TYPE_CHECKING:
    from fairaudit.contract.case import Case

Stored = Callable[[], Array]  # loads an array
RowFunction = Callable[["Case"], Array]  # gives a value for each row of the case that it is given


class Scratch:
    """Arrays in a temporary file. The file has no name, so it goes when the process does."""

    def __init__(self) -> None:
        self._file, self._lock = tempfile.TemporaryFile(), threading.Lock()  # noqa: SIM115
        self._end = 0
        weakref.finalize(self, self._file.close)

    def stored(self, array: Array) -> Stored:
        """Write an array that is not empty, and return the function that maps it into memory."""
        with self._lock:
            start = self._end
            self._end += array.nbytes + -array.nbytes % mmap.ALLOCATIONGRANULARITY
            try:
                self._file.seek(start)
                self._file.write(np.ascontiguousarray(array).data)
                self._file.flush()
            except OSError as error:
                raise InputError(
                    f"The table's numbers do not fit in {tempfile.gettempdir()}: {error.strerror}. "
                    "Name a folder with more room in the environment variable TMPDIR."
                ) from None
        return partial(self._mapped, start, array.dtype, array.shape)

    def _mapped(self, start: int, dtype: np.dtype[np.generic], shape: tuple[int, ...]) -> Array:
        size = dtype.itemsize * int(np.prod(shape))
        mapped = mmap.mmap(self._file.fileno(), size, access=mmap.ACCESS_READ, offset=start)
        return np.frombuffer(mapped, dtype).reshape(shape)


@dataclass(frozen=True, eq=False)
class Piece:
    """Some unlabelled rows, as the variables of a case's dataset."""

    rows: int
    variables: Mapping[str, Stored]
    scratch: Scratch
    _kept: dict[Hashable, Stored] = field(default_factory=dict)

    @classmethod
    def of(cls, variables: Mapping[str, Array], scratch: Scratch) -> Piece:
        stored = {name: scratch.stored(array) for name, array in variables.items() if array.size}
        return cls(len(variables["score"]), stored, scratch)

    def kept(self, key: Hashable, compute: Callable[[], Array]) -> Array:
        """Return an array that is computed once, and then lies on disk with the rows."""
        if key not in self._kept:
            self._kept[key] = self.scratch.stored(compute())
        return self._kept[key]()


@dataclass(frozen=True, eq=False)
class Rest:
    """The people of a table beyond the rows that its case holds.

    `rescorings` turn the score that a piece was stored with into the one that the case now has.
    """

    pieces: tuple[Piece, ...]
    people: int
    rescorings: tuple[RowFunction, ...] = ()
