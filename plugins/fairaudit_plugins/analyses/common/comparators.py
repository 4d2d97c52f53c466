"""A check on whom an analysis takes as the standard for everyone."""

import re

from fairaudit.contract import QuestionError
from fairaudit.contract.splits import Split

NO_RECORD_PATTERN = (
    r"(?i).*\b(data|info\w*|records?|file|blank|null|pending|tbd|unsure|entered|captured)\b.*|\W+"
)


def require_an_answer(split: Split, comparator: int) -> None:
    """Ask the user before people who may only lack a record become the comparator.

    `comparator` is the position of the window that the analysis would choose.
    """
    column, name = split.along, split.names[comparator]
    is_settled = split.named_comparator is not None or column not in split.case.groups
    if not is_settled and re.fullmatch(NO_RECORD_PATTERN, name.replace("_", " ")):
        raise QuestionError(
            f"In {column!r}, the category {name!r} would be the comparator. If it means that "
            f'there is no answer, give --missing "{name}". Otherwise name the comparator: '
            f'--comparator "{column}={name}".'
        )
