"""What a run of reviews gives back: to a program, and to the terminal."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fairaudit.workflows.result import Result


@dataclass(frozen=True)
class Reviewed:
    """One model's review of one period.

    Attributes:
        model: The model's name.
        period: The period's name.
        folder: The period's record, or None if an error stopped the review.
        status: The status of the period's audit.
        verdict: The verdict on the period's bias.
        unchanged: Whether the period already had this record.
        shrunk: Whether the record was kept because the data now has less of the period.
        error: The message of the error that stopped the review.
        notice: That message without anybody's id or value.
        bad_input: Whether the error lies in the input, and not in a plugin or in fairaudit.
    """

    model: str
    period: str
    folder: Path | None = None
    status: str | None = None
    verdict: str | None = None
    unchanged: bool = False
    shrunk: bool = False
    error: str | None = None
    notice: str | None = None
    bad_input: bool = False

    @property
    def result(self) -> "Result | None":
        """The period's whole audit, loaded from its record."""
        from fairaudit.workflows.result import load

        return load(self.folder) if self.folder else None


@dataclass(frozen=True)
class Bulletin:
    """What the terminal says about one period of one model."""

    model: str
    period: str
    standing: str
    trips: bool
    details: list[str]


@dataclass(frozen=True)
class Answer:
    """What a run reports. `digest` is that of the history's seal."""

    history: Path
    reviewed: list[Reviewed]
    bulletins: list[Bulletin]
    junit: str
    digest: str
