"""Where an input can be read in two ways with different results, fairaudit stops and asks."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from fairaudit.errors import BULLET, InputError, QuestionError

_open: ContextVar[list[str] | None] = ContextVar("questions", default=None)


def ask(question: str) -> None:
    """Raise a QuestionError, or inside the block, note the question so that others come up too."""
    if (questions := _open.get()) is None:
        raise QuestionError(question)
    if question not in questions:
        questions.append(question)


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
