"""Where a review starts, from Python and from the command line.

This module imports nothing heavy, so that a run with nothing due ends quickly.
"""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fairaudit.errors import InputError, PluginError
from fairaudit.reviews.answer import Answer, Reviewed
from fairaudit.reviews.replay import Request, replay


def run_review(
    config: Path, period: str | None, force: bool, flags: Mapping[str, Any], data: Any = None
) -> Answer:
    """Answer as the last run foresaw if nothing has changed since, and otherwise run in full."""
    request = None if force else Request.of(config, period, flags, data)
    if request and (answer := replay(request)):
        return answer
    from fairaudit.reviews.full_run import run_in_full

    return run_in_full(config, period, force, flags, data, request)


def review(
    config: str | os.PathLike[str],
    period: str | None = None,
    data: Any = None,
    *,
    force: bool = False,
) -> list[Reviewed]:
    r"""Review one period as `fairaudit review` does, or without one, all that are due.

    Args:
        config: The review's TOML file.
        period: The one period to review, such as "2026-Q4".
        data: A table in memory that takes the place of the config's.
        force: Whether to review a period again although its inputs or settings have changed.

    Returns:
        An item for each model and period. It has a `model`, a `period`, a `status`, a `verdict`
        and a `result`.

    Raises:
        InputError: If a model's input is at fault. The other models are reviewed first.
        PluginError: If anything else stopped a model. The other models are reviewed first.

    Examples:
        >>> from pathlib import Path
        >>> settings = ['score = "score"', 'attributes = ["age"]', 'fair = "fair"']
        >>> settings += ["tolerance = 2", "correct = false"]
        >>> _ = Path("review.toml").write_text("\n".join(settings))
        >>> rng = np.random.default_rng(0)
        >>> rows = pd.DataFrame({"age": rng.uniform(20, 70, 200), "fair": rng.normal(50, 10, 200)})
        >>> rows["score"] = rows["fair"] + 0.5 * (rows["age"] - 45) + rng.normal(size=200)
        >>> [(r.period, r.status) for r in fairaudit.review("review.toml", "2025-Q4", rows)]
        [('2025-Q4', 'fail')]
    """
    name = None if period is None else str(period)
    reviewed = run_review(Path(config), name, force, {}, data).reviewed
    if failed := [outcome for outcome in reviewed if outcome.error]:
        kind = InputError if all(outcome.bad_input for outcome in failed) else PluginError
        raise kind(
            "\n".join(f"{outcome.model}, {outcome.period}: {outcome.error}" for outcome in failed)
        )
    return reviewed
