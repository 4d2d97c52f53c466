"""The readings of a table that may be the one that a model was made for, the likeliest first."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from fairaudit.contract import Array
from fairaudit.errors import RowError
from fairaudit.inputs.model.calling import InputKind, ModelError, OpenModel
from fairaudit.inputs.model.forms import Blanks, Form, FormReader, Forms
from fairaudit.inputs.settings import Settings

TRIAL_ROWS = 200  # on which a candidate is tried, before the model is called on all rows


def spread(rows: Array) -> Array:
    """Return at most `TRIAL_ROWS` of these rows, evenly spaced."""
    return rows[:: -(-len(rows) // TRIAL_ROWS)]


@dataclass
class Candidates:
    """The ways to read the columns `names`, which are a model's inputs in its order."""

    model: OpenModel
    reader: FormReader
    settings: Settings
    names: Sequence[str]

    def _among(self, declared: Sequence[str]) -> list[str]:
        data = self.reader.data
        positions = {position for name in declared for position in data.positions(name)}
        return [name for name in self.names if data.position(name) in positions]

    @cached_property
    def categorical(self) -> list[str]:
        """The inputs that the user calls categorical."""
        return self._among(self.settings.categorical)

    @cached_property
    def numeric(self) -> list[str]:
        """The inputs that the user calls numeric."""
        return self._among(self.settings.numeric)

    @cached_property
    def kinds(self) -> dict[str, InputKind]:
        """The kind of each input, if the model declares them."""
        kinds = self.model.input_kinds
        return dict(zip(self.names, kinds, strict=True)) if len(kinds) == len(self.names) else {}

    @cached_property
    def codes(self) -> list[str]:
        """The inputs whose numbers may be text or categories, as the model, user or file says."""
        if self.kinds:
            return [name for name, kind in self.kinds.items() if kind != "number"]
        return [
            name
            for name in self.names
            if name in self.categorical
            or (name not in self.numeric and self.reader.is_padded(name))
        ]

    @cached_property
    def whole_numbers(self) -> list[str]:
        """The other inputs that might be codes, though nothing says so."""
        if self.kinds:
            return []
        return self.reader.whole_numbers([name for name in self.names if name not in self.codes])

    def _as_declared(self, name: str, form: Form) -> Form:
        kind = self.kinds.get(name)
        if kind is None:
            return form
        as_text = kind == "text" or (form.as_text and name not in self.numeric)
        return form._replace(as_text=as_text, as_category=kind == "category")

    def _readings(
        self, codes: Sequence[str], as_category: bool, blanks: Sequence[Blanks]
    ) -> Iterator[Forms]:
        seen: list[Forms] = []
        for choice in self.reader.choices(self.names, codes, as_category, blanks):
            forms = {name: self._as_declared(name, form) for name, form in choice.items()}
            if all(self.reader.differing(forms, earlier) for earlier in seen):
                seen.append(forms)
                yield forms

    def likely(self, as_category: bool, blanks: Sequence[Blanks]) -> Iterator[Forms]:
        """Yield the readings in which only the `codes` are in doubt."""
        if not (as_category and self.kinds):  # The model's own kinds leave one round to try.
            yield from self._readings(self.codes, as_category, blanks)

    def with_another_code(self, blanks: Sequence[Blanks]) -> Iterator[Forms]:
        """Yield the readings in which one more column of whole numbers is a code."""
        for code in self.whole_numbers:
            for as_category in (False, True):
                yield from self._readings([*self.codes, code], as_category, blanks)

    @property
    def advice(self) -> str:
        """What else to try if no reading works, as a sentence after a space, or else nothing."""
        if not self.whole_numbers:
            return ""
        if self.categorical:
            return (
                " If it takes other numbers as categories than those that you named, name exactly "
                "its own, or give a DataFrame with the types that it was trained on."
            )
        return " If it takes some numbers as categories, name those with --categorical."

    def refusal(self, error: ModelError) -> RowError:
        """Return the error for a model that takes no reading, given the first that it raised."""
        problem = f"The model could not score {self.reader.data.called}, however it was read."
        return RowError(f"{problem} {str(error).rstrip('.')}.{self.advice}", problem)
