"""A first run that lacks its roles gets the file's columns, and a command to start from."""

import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fairaudit.errors import InputError
from fairaudit.inputs.settings import FileSettings, validated

if TYPE_CHECKING:
    from fairaudit.inputs.table import InputTable

COMPARED_BY = ("attributes", "groups", "cuts", "group_probabilities", "analyses")
MOST_CATEGORIES = 12  # a column with more values is no likely group
MOST_LISTED = 40
ID_NAME = r"(?i:(.*[\W_])?(id|no|nr|key|ref|index|unnamed: 0)\.?|.*(number|nummer|#))|.*[a-z]I[Dd]"


class _EveryColumn(FileSettings):
    @property
    def every_column(self) -> bool:
        return True


def _kind(table: "InputTable", name: str) -> str:
    """Return what a column holds.

    An id is known by its name, or as distinct whole numbers that are in order or dense.
    """
    texts = table.texts(name)
    if (distinct := texts.nunique()) <= MOST_CATEGORIES:
        return f"{distinct} categories"
    if re.fullmatch(ID_NAME, name):
        return "ids"
    if distinct == len(texts) and texts.str.fullmatch(r"\d+").all():
        values = texts.astype(float)
        dense = values.max() - values.min() < 2 * len(values)
        if dense or values.is_monotonic_increasing or texts.str.startswith("0").sum() > 1:
            return "ids"
    return "numbers" if table.is_numeric(name) else "text"


def _columns(data: Path, values: Mapping[str, Any]) -> dict[str, str]:
    """Return what each column holds, by name: numbers, categories, ids, or other text."""
    from fairaudit.inputs.partitions import is_partitioned, pieces_of
    from fairaudit.inputs.reader import read_table

    reading = validated(
        _EveryColumn, {key: values[key] for key in values.keys() & FileSettings.model_fields}
    )
    if is_partitioned(data):
        first = pieces_of(data)[0]
        table = first.read([], reading, first.read([], reading).unread)
    else:
        table = read_table(data, [], reading)
    names = list(filter(None, dict.fromkeys(table.headers)))[:MOST_LISTED]
    return {name: _kind(table, name) for name in names}


def _command(data: Path, kinds: Mapping[str, str], score: str | None) -> str:
    """Return an audit command with a guess for each role."""
    numbers = [name for name, kind in kinds.items() if kind == "numbers"]
    likely = [name for name, kind in kinds.items() if "score" in name.lower() and kind != "ids"]
    score = score or (likely or numbers[-1:] or [*kinds][-1:])[0]
    fair = [name for name in kinds if name.lower() in ("fair", "label", "outcome")]
    others = [name for name in kinds if name not in (score, *fair)]
    roles = {
        "--score": [score],
        "--attribute": [name for name in others if name in numbers],
        "--group": [name for name in others if "categories" in kinds[name]],
        "--fair": fair,
    }
    flags = [word for flag, names in roles.items() if names for word in (flag, names[0])]
    return shlex.join(["fairaudit", "audit", str(data), *flags])


def require_roles(values: Mapping[str, Any]) -> None:
    """Raise an error that lists the file's columns, if a required role has no column."""
    data, lacking = values.get("data"), []
    if "score" not in values and "model" not in values:
        lacking.append("The setting 'score' is required: name the model's score with --score.")
    if not any(map(values.get, COMPARED_BY)):
        lacking.append(
            "Name what to compare by: --attribute for numbers such as age, --group for categories."
        )
    if not (lacking and isinstance(data, Path)):
        return
    try:
        kinds = _columns(data, values)
    except InputError:  # the audit's own checks say what is wrong
        return
    listing = "\n".join(f"  {name} ({kind})" for name, kind in kinds.items())
    raise InputError(
        f"{' '.join(lacking)}\n\n{data.name} has these columns:\n{listing}\n\nHere is a command "
        "to start from. Its roles are only guesses, so check each:\n  "
        + _command(data, kinds, values.get("score"))
    )
