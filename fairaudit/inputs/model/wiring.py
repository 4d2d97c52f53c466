"""Which of the data's columns are a model's inputs, and which of its outputs the user named."""

import re
from collections.abc import Sequence

from fairaudit.errors import InputError, QuestionError, suggestion
from fairaudit.inputs.model.calling import OpenModel, Output
from fairaudit.inputs.settings import Settings
from fairaudit.inputs.table import InputTable

PLACEHOLDER = r"(?:x|f|Column_)\d+"  # what libraries call the columns of an array


def _identifier(name: str) -> str:
    """Return a name as exporters rewrite it, with an underscore for any other sign."""
    return re.sub(r"[^0-9a-z]+", "_", name.casefold()).strip("_")


def matching_name(name: str, columns: Sequence[str]) -> str | None:
    """Return the column that a model's input stands for, if exactly one fits."""
    if name in columns:
        return name
    alike = {column for column in columns if _identifier(column) == _identifier(name)}
    return alike.pop() if len(alike) == 1 and _identifier(name) else None


def _header(data: InputTable, name: str) -> str | None:
    return (
        data.headers[data.position(name)] if data.has(name) else matching_name(name, data.headers)
    )


def _headers(data: InputTable, names: Sequence[str | None]) -> list[str]:
    """Return the headers of those of these columns that the data has."""
    return [data.headers[data.position(name)] for name in names if name and data.has(name)]


def free_columns(data: InputTable, settings: Settings) -> list[str]:
    """Return every column but the score, the labels, the id and the challenger."""
    taken = [settings.score, *settings.fair_columns, settings.id, settings.challenger]
    excluded = {"", *_headers(data, taken)}
    return [name for name in dict.fromkeys(data.headers) if name not in excluded]


def _unnamed_inputs(model: OpenModel, data: InputTable, settings: Settings) -> list[list[str]]:
    """Return the likely inputs of a model that names none. Only a score can confirm a guess."""
    free = free_columns(data, settings)
    choices = [_headers(data, settings.features)]
    if data.has(settings.score):
        design = _headers(data, [settings.weight, settings.count, settings.cluster])
        groups = _headers(data, [*settings.groups, settings.strata])
        attributes = _headers(data, settings.attributes)
        for left_out in ([], design, design + groups, design + groups + attributes):
            choices.append([name for name in free if name not in left_out])
        choices.append([name for name in free if data.is_numeric(name)])
        if model.width == 1:
            choices += [[name] for name in free]
    fitting = (tuple(names) for names in choices if names and model.width in (None, len(names)))
    if not (distinct := dict.fromkeys(fitting)):
        raise QuestionError(
            f"The model takes {model.width or 'any number of'} unnamed inputs. Name their columns "
            "in order with --model-input."
        )
    return list(map(list, distinct))


def input_choices(model: OpenModel, data: InputTable, settings: Settings) -> list[list[str]]:
    """Return each list of headers that may be the model's inputs, in the model's order."""
    if declared := settings.model_inputs:
        data.require(declared)
        if model.width not in (None, len(declared)):
            raise InputError(
                f"The model takes {model.width} inputs, but --model-input names {len(declared)}."
            )
        return [_headers(data, declared)]
    if model.picks_columns:
        return [free_columns(data, settings)]
    names = model.input_names or []
    headers = [_header(data, name) for name in names]
    lacking = [name for name, header in zip(names, headers, strict=True) if header is None]
    if names and not lacking:
        return [list(filter(None, headers))]
    if len(names) > 1 and not all(re.fullmatch(PLACEHOLDER, name) for name in lacking):
        raise InputError(
            f"{data.name} has no column for the model's input {lacking[0]!r}. "
            f"{suggestion(lacking[0], filter(None, data.headers))} If the columns have other "
            "names, give them in the model's order with --model-input."
        )
    return _unnamed_inputs(model, data, settings)


def named_outputs(outputs: Sequence[Output], name: str | None) -> list[Output]:
    """Return the output with this name or class, or all of them if there is no name."""
    if name is None or not outputs:
        return list(outputs)
    matching = [output for output in outputs if name in (output.name, output.label)]
    if not matching:
        known = [output.name for output in outputs]
        raise InputError(f"The model has no output {name!r}. It has {', '.join(known)}.")
    return matching[:1]  # A bare class means its probability, which comes first.
