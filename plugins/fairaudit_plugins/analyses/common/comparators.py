"""A check on whom an analysis takes as the standard for everyone."""

import re

from fairaudit.contract import QuestionError
from fairaudit.contract.splits import Split

ABOUT_RECORDS = (
    r"(?i).*\b(data|info\w*|records?|file|blank|null|pending|tbd|unsure|entered|captured)\b.*|\W+"
)


def require_an_answer(split: Split, top: int) -> None:
    """Ask before people who may only lack a record become the comparator."""
    column, name = split.along, split.names[top]
    chosen = split.named_comparator is not None or column not in split.case.groups
    if not chosen and re.fullmatch(ABOUT_RECORDS, name.replace("_", " ")):
        raise QuestionError(
            f"In {column!r}, the category {name!r} would be the comparator. If it means that "
            f'there is no answer, give --missing "{name}". Otherwise name the comparator: '
            f'--comparator "{column}={name}".'
        )
