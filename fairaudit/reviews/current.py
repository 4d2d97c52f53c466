"""Which of a history's corrections is the one to serve."""

from pathlib import Path

from fairaudit.errors import InputError, listed
from fairaudit.reviews.alarms import shown_stale
from fairaudit.reviews.history import History, histories_in
from fairaudit.reviews.layout import RECORDS
from fairaudit.reviews.timeline import Timeline


def _is_stale(history: History, record: str) -> bool:
    """Return whether the last period that tried the record's correction finds it stale."""
    timeline = Timeline.of(history)
    tried = [
        index
        for index, recorded in enumerate(timeline.periods)
        if (in_use := recorded.standing.correction_in_use)
        and in_use.period == record.partition("-")[2]
    ]
    return bool(tried and shown_stale(timeline, tried[-1]))


def audit_to_serve(folder: Path) -> tuple[Path, bool]:
    """Return the audit whose correction to serve, and whether a later period showed it stale.

    That is the folder itself, or in a history, the newest period with a recommended correction.
    """
    if not (histories := histories_in(folder)):
        real = folder.resolve()
        return folder, real.parent.name == RECORDS and _is_stale(
            History(real.parent.parent), real.name
        )
    if len(histories) > 1:
        raise InputError(
            f"Name one model's folder: {listed(history.folder for history in histories)}."
        )
    if problems := histories[0].broken_links():
        raise InputError(f"{' '.join(problems)} Restore the history first.")
    recommended = [
        entry for entry in histories[0].current().values() if entry.summary.correction.recommended
    ]
    if not recommended:
        raise InputError(
            f"No period of {folder} has a recommended correction. To export one all the same, "
            "name its record's folder."
        )
    return recommended[-1].folder, _is_stale(histories[0], recommended[-1].name)
