"""Saving and loading, for components that keep all they learn in one dict of arrays."""

from abc import ABC, abstractmethod
from typing import Generic, TypeVar

import numpy as np

from fairaudit.contract import Array, Case, Options, Rows, State
from fairaudit.contract.formula import Formula

OptionsType = TypeVar("OptionsType", bound=Options)
CHUNK = 16_384  # rows whose columns stay in the processor's cache through a whole formula


class Stateful(Generic[OptionsType]):
    """A component that keeps its options, and its fitted arrays in `learnt`."""

    def __init__(self, options: OptionsType) -> None:
        self.options = options
        self.learnt: State = {}

    def state(self) -> State:
        return self.learnt

    def restore(self, state: State) -> None:
        self.learnt = dict(state)


class ByFormula(Stateful[OptionsType], ABC):
    """A component whose estimate is its formula."""

    @abstractmethod
    def formula(self) -> Formula: ...

    def estimate(self, case: Case) -> Array:
        formula, rows = self.formula(), Rows.of(case)
        parts = (rows.at(slice(first, first + CHUNK)) for first in range(0, len(case), CHUNK))
        return np.concatenate([formula(part) for part in parts])
