"""Flags made from the settings models, so that a flag, a key and an argument cannot drift apart."""

import inspect
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args, get_origin

import typer
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from fairaudit.inputs.config import parsed_options

Command = TypeVar("Command", bound=Callable[..., None])

SINGULAR = {
    name: name[:-1]
    for name in (
        "attributes",
        "features",
        "groups",
        "instruments",
        "baselines",
        "plugins",
        "controls",
        "model_inputs",
    )
} | {"analyses": "analysis", "cuts": "cut"}
REPEATED = {*SINGULAR, "labels", "fair", "missing", "reference_by", "bounds"}
REPEATED |= {"real", "categorical", "numeric", "comparator", "group_probabilities"}
REPEATED |= {"threshold", "levels", "chosen_by"}

# The parts of `--help`, in order. Any other setting is about the correction.
PANELS = {
    "Required: the score, and at least one column to compare by": (
        "score attributes groups cuts group_probabilities"
    ),
    "What a bias is judged by": (
        "fair labels id rater tolerance scale calibrate reference reference_by reference_where "
        "reference_column reference_weight label_kind independent_labels smallest_share"
    ),
    "What the score means": "favourable threshold levels unit bounds",
    "Further tests": (
        "analyses comparator strata controls challenger model model_inputs model_output options "
        "plugins"
    ),
    "How people were sampled": (
        "weight count cluster inclusion_probability chosen_by sample_rows seed"
    ),
    "The plan": "budget rounds second_rater",
    "Reading files": (
        "missing real categorical numeric decimal totals as_of sheet encoding labels_sheet "
        "labels_encoding reference_sheet reference_encoding"
    ),
    "Running": "fail_on templates workers scheduler",
}
PANEL_OF = {name: panel for panel, names in PANELS.items() for name in names.split()}
CORRECTION = "The correction"

Output = Annotated[Path, typer.Option("-o", "--output", help="Where to write.")]
Force = Annotated[bool, typer.Option("--force", help="Replace an earlier output.")]
Templates = Annotated[Path | None, typer.Option(help="Folder of templates that override ours.")]
Junit = Annotated[Path | None, typer.Option(help="Also write the verdicts as JUnit XML.")]
SET: dict[str, Any] = {"metavar": "NAME.OPTION=VALUE", "help": "A component's option. Repeatable."}
Assignments = Annotated[list[str] | None, typer.Option("--set", **SET)]


def flag_of(name: str) -> str:
    """Return the flag of a setting, such as --attribute for `attributes`."""
    return "--set" if name == "options" else "--" + SINGULAR.get(name, name).replace("_", "-")


def _choices(annotation: Any) -> list[str]:
    """Return the texts of every Literal within a type."""
    if get_origin(annotation) is None:
        return [annotation] if isinstance(annotation, str) else []
    return [choice for inner in get_args(annotation) for choice in _choices(inner)]


def _annotation(name: str, field: FieldInfo) -> Any:
    """Return a setting's typer annotation. Values stay text, for pydantic to check together."""
    flag, text = flag_of(name), field.description or ""
    option = partial(typer.Option, rich_help_panel=PANEL_OF.get(name, CORRECTION))
    if name == "options":
        return Annotated[list[str] | None, option(flag, **SET)]
    if field.annotation in (bool, bool | None):
        return Annotated[bool | None, option(f"{flag}/--no-{flag[2:]}", help=text)]
    if name in REPEATED:
        return Annotated[
            list[str] | None, option(flag, metavar="VALUE", help=f"{text} Repeatable.")
        ]
    if field.is_required():
        text += " Required."
    elif field.default is not None:
        text += f" Default: {field.default}."
    choices = _choices(field.annotation)
    metavar = f"[{'|'.join(choices)}]" if len(choices) > 1 else "VALUE"
    return Annotated[str | None, option(flag, metavar=metavar, help=text)]


def with_flags(
    *models: type[BaseModel], only: Collection[str] = ()
) -> Callable[[Command], Command]:
    """Give a command that takes `**flags` one flag for each of the models' settings."""

    def decorate(command: Command) -> Command:
        declared = [
            p for p in inspect.signature(command).parameters.values() if p.kind != p.VAR_KEYWORD
        ]
        fields = {name: field for model in models for name, field in model.model_fields.items()}
        generated = [
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=None,
                annotation=_annotation(name, fields[name]),
            )
            for name in dict.fromkeys([*PANEL_OF, *fields])
            if name in fields and name not in ("data", "filing") and (not only or name in only)
        ]
        command.__signature__ = inspect.Signature(declared + generated)  # type: ignore[attr-defined]
        command.__annotations__ = {
            parameter.name: parameter.annotation for parameter in declared + generated
        }
        return command

    return decorate


def given(flags: dict[str, Any]) -> dict[str, Any]:
    """Return the flags that were used, as settings."""
    values = {name: value for name, value in flags.items() if value not in (None, [])}
    if "options" in values:
        values["options"] = parsed_options(values["options"])
    return values
