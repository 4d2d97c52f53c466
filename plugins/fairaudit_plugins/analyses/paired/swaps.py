"""One declared column changed, together with every input that restates or mentions it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairaudit.contract import Array, Case, InputError
from fairaudit.contract.analysis import ScoringModel
from fairaudit_plugins.analyses.paired.dependence import codes_of, functions_of
from fairaudit_plugins.analyses.paired.texts import Rewriting, is_text, rewritings

MOST_SIGNAL_WORDS = 6  # A longer cell is a whole text, and swapping it would swap the person.


@dataclass(frozen=True)
class Swap:
    """The inputs that a person takes from a donor, who is another row with the wanted value.

    The model so sees only values that exist, in the types that it was given.
    """

    column: str
    moved: list[str]
    rewritings: list[Rewriting]
    signals: Sequence[str] = ()
    signal: Array | None = None  # Each row's signal, numbered from zero, or −1 if it is blank.

    @property
    def changed(self) -> list[str]:
        """The model's inputs that the swap changes."""
        return list(dict.fromkeys([*self.moved, *(one.text_column for one in self.rewritings)]))

    def rows(self, inputs: pd.DataFrame, people: Array, donors: Array) -> pd.DataFrame:
        """Return the inputs of these people, each with their donor's values."""
        rows = inputs.iloc[people].reset_index(drop=True)
        for name in self.moved:
            rows[name] = inputs[name].iloc[donors].reset_index(drop=True)
        for rewriting in self.rewritings:
            texts = rows[rewriting.text_column]
            rewritten = map(rewriting.rewritten, texts, people, donors)
            rows[rewriting.text_column] = pd.Series(list(rewritten), dtype=texts.dtype)
        return rows


def _texts(inputs: pd.DataFrame, moved: Sequence[str]) -> pd.DataFrame:
    return inputs[[name for name in inputs if name not in moved and is_text(inputs[name])]]


def _headers(model: ScoringModel, names: Sequence[str]) -> list[str]:
    return [str(model.column(name).name) for name in names]


def direct_swap(case: Case, model: ScoringModel, column: str, signals: Sequence[str]) -> Swap:
    """Change the column itself, and not its `signals`. For a group of chances, change those."""
    inputs, headers = model.inputs, _headers(model, list(case.chances.get(column, [column])))
    if column in case.chances:
        return Swap(column, [name for name in headers if name in inputs], [])
    if column in case.groups:
        group = case.groups[column]
        values = pd.Series(np.array([*group.names, None], dtype=object)[group.codes])
    else:
        values = pd.Series(case.attribute(column))
    codes = np.where(values.isna(), -1, codes_of(values))
    following = functions_of(inputs, codes, ordered=column not in case.groups)
    moving = {*headers, *following} - set(_headers(model, signals))
    moved = [name for name in inputs if name in moving]
    texts = _texts(inputs, moved)
    mentions = rewritings(texts, column, values, name=False)
    for name in (name for name in moved if name not in headers and is_text(inputs[name])):
        mentions += rewritings(texts, name, inputs[name], name=False)  # It may be a title.
    return Swap(column, moved, mentions)


def _is_prose(column: pd.Series) -> bool:
    return is_text(column) and column.dropna().str.split().str.len().median() > MOST_SIGNAL_WORDS


def signal_swap(model: ScoringModel, direct: Swap, names: Sequence[str]) -> Swap | None:
    """Change the column's signals with it. Return None if the names are only texts that state it.

    Raises:
        InputError: If a signal is missing or cannot reach the model, or a text has no mention.
    """
    inputs, names = model.inputs, _headers(model, names)
    table = pd.DataFrame({name: model.column(name) for name in names})
    signals = [name for name in names if not _is_prose(table[name])]
    swap = direct
    if signals:
        by_signal = table[signals].astype(str).groupby(signals, sort=True, dropna=False)
        blank = table[signals].isna().all(axis=1) | (table[signals] == "").all(axis=1)
        signal = np.where(blank, -1, by_signal.ngroup())
        following = {*direct.moved, *signals, *functions_of(inputs, signal)}
        moved = [name for name in inputs if name in following and not _is_prose(inputs[name])]
        mentions = [
            rewriting
            for name in signals
            for rewriting in rewritings(
                _texts(inputs, moved), name, table[name], name=is_text(table[name].astype(object))
            )
        ]
        swap = Swap(direct.column, moved, [*direct.rewritings, *mentions], signals, signal)
    reached = {*swap.changed, *(rewriting.source for rewriting in swap.rewritings)}
    for name in (name for name in names if name not in reached):
        if name in signals:
            raise InputError(f"the model takes no {name!r}, and none of its texts mentions it.")
        raise InputError(
            f"{name!r} holds whole texts, and they do not state {direct.column}. As the signal, "
            "name a column with just the name or other word, which is then replaced in the texts."
        )
    return swap if signals else None
