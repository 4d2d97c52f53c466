"""The parts of a population that do not overlap, and the wording that the analyses share."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fairaudit.contract import Array, Case, Categorical, QuestionError
from fairaudit.contract.roles import is_answer
from fairaudit.contract.wording import counted, joined

STAGES = {"before": "as scored", "after": "corrected"}
STATUS_RULE = (
    "Brackets give a 95% interval for each number on its own. A fail also allows for how many "
    "numbers were tested, so an interval may lie outside a limit that is not surely broken."
)
MOST_NAMED = 8  # in one sentence
ABOUT_RECORDS = (
    r"(?i).*\b(data|info\w*|records?|file|blank|null|pending|tbd|unsure|entered|captured)\b.*|\W+"
)


class Part(NamedTuple):
    along: str
    where: str
    rows: Array


def partitions(case: Case, slices: int) -> dict[str, Categorical]:
    """By column, its categories, cuts or ranges. Tiny ones are pooled, and the unknown are one."""
    ranges = {name: case.slices(name, slices) for name in case.attribute_names}
    return {
        name: cut.with_unknown().pooled()
        for name, cut in (case.groups | ranges | case.categories).items()
    }


def parts_of(case: Case, slices: int) -> Iterator[Part]:
    for along, cut in partitions(case, slices).items():
        yield from map(Part, [along] * len(cut.names), cut.names, cut.members())


def require_an_answer(column: str, comparator: str) -> None:
    """Ask before people who may only lack a record become the standard for everyone."""
    if re.fullmatch(ABOUT_RECORDS, comparator.replace("_", " ")):
        raise QuestionError(
            f"In {column!r}, the category {comparator!r} would be the comparator. If it means that "
            f'there is no answer, give --missing "{comparator}". Otherwise name the comparator: '
            f'--comparator "{column}={comparator}".'
        )


def comparator_of(case: Case, column: str, names: Sequence[str], merit: Array) -> int:
    """The position of the named comparator, or else of the answer with the greatest `merit`."""
    if (named := case.comparators.get(column)) is not None:
        pool = (
            case.categories[column].with_unknown().pools().get(named)
            if column in case.categories
            else named
        )
        if named in names or pool in names:
            return names.index(named if named in names else str(pool))
    best = int(np.where(list(map(is_answer, names)), merit, -np.inf).argmax())
    require_an_answer(column, names[best])
    return best


def several(names: Sequence[str]) -> str:
    rest = [counted(len(names) - MOST_NAMED, "other")] * (len(names) > MOST_NAMED)
    return joined([*names[:MOST_NAMED], *rest])
