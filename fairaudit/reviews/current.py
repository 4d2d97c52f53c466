"""Which of a history's corrections is the one to serve."""

from pathlib import Path

from fairaudit.errors import InputError, listed
from fairaudit.reviews.history import histories_in


def audit_to_serve(folder: Path) -> Path:
    """The folder itself, or in a history, the newest period whose correction was recommended."""
    if not (histories := histories_in(folder)):
        return folder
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
    return good[-1].folder
