"""Where an input can be read in two ways with different results, fairaudit stops and asks."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from fairaudit.errors import BULLET, InputError, QuestionError

_open: ContextVar[list[str] | None] = ContextVar("questions", default=None)
_caveat: ContextVar[str] = ContextVar("caveat", default="")
COUNTS_ROWS = r"\d (row|worker)"


def ask(question: str) -> None:
    """Raise a QuestionError, or inside the block, note the question so that others come up too."""
    if re.search(COUNTS_ROWS, question):
        question = f"{question} {_caveat.get()}".strip()
    if (questions := _open.get()) is None:
        raise QuestionError(question)
    if question not in questions:
        questions.append(question)


@contextmanager
def qualified_counts(caveat: str) -> Iterator[None]:
    """Add a sentence to each question that counts rows."""
    token = _caveat.set(caveat)
    try:
        yield
    finally:
        _caveat.reset(token)


@contextmanager
def collecting_questions() -> Iterator[None]:
    """Raise one error for all that was asked inside. Nothing read meanwhile may be used then."""
    if _open.get() is not None:
        yield
        return
    questions: list[str] = []
    token = _open.set(questions)
    try:
        yield
    except InputError:
        if not questions:  # or it may only follow from a question's provisional answer
            raise
    finally:
        _open.reset(token)
    if len(questions) == 1:
        raise QuestionError(questions[0])
    if questions:
        raise QuestionError(BULLET.join([f"{len(questions)} questions:", *questions]))
