"""A first run that lacks its roles gets the file's columns, and a command to start from."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fairaudit.errors import InputError
from fairaudit.inputs.settings import Reading, validated

COMPARED_BY = ("attributes", "groups", "cuts", "group_probabilities", "analyses")
MOST_CATEGORIES = 12  # a column with more values is no likely group
MOST_LISTED = 40


class _Whole(Reading):
    @property
    def every_column(self) -> bool:
        return True


def _columns(data: Path, values: Mapping[str, Any]) -> dict[str, str]:
    """By name, what each column holds: numbers, categories, or other text."""
    from fairaudit.inputs.reader import read_table

    table = read_table(
        data, [], validated(_Whole, {k: values[k] for k in values.keys() & Reading.model_fields})
    )
    kinds = {}
    for name in list(filter(None, dict.fromkeys(table.headers)))[:MOST_LISTED]:
        distinct, numeric = table.texts(name).nunique(), table.is_numeric(name)
        kinds[name] = (
            f"{distinct} categories"
            if distinct <= MOST_CATEGORIES
            else "numbers"
            if numeric
            else "text"
        )
    return kinds


def require_roles(values: Mapping[str, Any]) -> None:
    data = values.get("data")
    if not isinstance(data, Path) or ("score" in values and any(map(values.get, COMPARED_BY))):
        return
    try:
        kinds = _columns(data, values)
    except InputError:  # the audit's own checks say what is wrong
        return
    numbers = [name for name, kind in kinds.items() if kind == "numbers" and name.lower() != "id"]
    score = values.get("score") or next(
        (n for n in kinds if "score" in n.lower()), (numbers or [*kinds])[-1]
    )
    fair = [name for name in kinds if name.lower() in ("fair", "label", "outcome")]
    roles = {
        "--score": [score],
        "--attribute": [name for name in numbers if name not in (score, *fair)][:1],
        "--group": [
            n for n, kind in kinds.items() if "categories" in kind and n not in (score, *fair)
        ][:1],
        "--fair": fair[:1],
    }
    command = [
        "fairaudit",
        "audit",
        str(data),
        *(word for flag, own in roles.items() for n in own for word in (flag, n)),
    ]
    lacking = ["The setting 'score' is required: name the model's score with --score."] * (
        "score" not in values
    )
    lacking += [
        "Name what to compare by: --attribute for numbers such as age, --group for categories."
    ] * (not any(map(values.get, COMPARED_BY)))
    listing = "\n".join(f"  {name} ({kind})" for name, kind in kinds.items())
    raise InputError(
        f"{' '.join(lacking)}\n\n{data.name} has these columns:\n{listing}\n\nHere is a command "
        f"to start from. Its roles are only guesses, so check each:\n  {shlex.join(command)}"
    )
