"""Saving and loading, for components that keep all they learn in one dict of arrays."""

from typing import Generic, TypeVar

from fairaudit.contract import Options, State

OptionsType = TypeVar("OptionsType", bound=Options)


class Stateful(Generic[OptionsType]):
    def __init__(self, options: OptionsType) -> None:
        self.options = options
        self.learnt: State = {}

    def state(self) -> State:
        return self.learnt

    def restore(self, state: State) -> None:
        self.learnt = dict(state)
