"""Which of a history's corrections is the one to serve."""

from pathlib import Path

from fairaudit.errors import InputError, listed
from fairaudit.reviews.alarms import shown_stale
from fairaudit.reviews.history import RECORDS, History, histories_in
from fairaudit.reviews.timeline import Timeline


def _is_stale(history: History, record: str) -> bool:
    timeline = Timeline.of(history)
    tried = [
        at
        for at, one in enumerate(timeline.periods)
        if (in_use := one.standing.correction_in_use) and in_use.period == record.partition("-")[2]
    ]
    return bool(tried and shown_stale(timeline, tried[-1]))


def audit_to_serve(folder: Path) -> tuple[Path, bool]:
    """The folder itself, or in a history, the newest period whose correction was recommended.

    The flag says that a later period has shown that correction to be stale.
    """
    if not (histories := histories_in(folder)):
        real = folder.resolve()
        return folder, real.parent.name == RECORDS and _is_stale(
            History(real.parent.parent), real.name
        )
    if len(histories) > 1:
        raise InputError(f"Name one model's folder: {listed(one.folder for one in histories)}.")
    if problems := histories[0].broken_links():
        raise InputError(f"{' '.join(problems)} Restore the history first.")
    good = [e for e in histories[0].current().values() if e.summary.correction.recommended]
    if not good:
        raise InputError(
            f"No period of {folder} has a recommended correction. To export one all the same, "
            "name its record's folder."
        )
    return good[-1].folder, _is_stale(histories[0], good[-1].name)
