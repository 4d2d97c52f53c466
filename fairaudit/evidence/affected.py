"""Who is affected: the failing windows, with neighbours joined into one range."""

from collections.abc import Iterator

import numpy as np

from fairaudit.contract import Array
from fairaudit.evidence.bias import Bias
from fairaudit.evidence.summary import Affected
from fairaudit.evidence.windows import Family


def _runs(family: Family, failing: Array) -> list[list[int]]:
    """The failing windows of one side, in sets that are to be named together."""
    if family.kind == "pair":
        return [failing.tolist()]
    if not family.ends():  # categories have no neighbours
        return [[at] for at in failing.tolist()]
    runs: list[list[int]] = []
    reached = -1
    for at in sorted(failing.tolist(), key=lambda at: family.boxes[at, 0, 0]):
        first, past = family.boxes[at, 0]
        if first > reached:
            runs.append([])
        runs[-1].append(at)
        reached = max(reached, past)
    return runs


def _apart(family: Family, run: list[int], opposite: Array) -> list[int]:
    """Without the windows that reach into one that fails the other way, if others are left."""
    taken = family.membership[:, opposite].any(axis=1)
    return [at for at in run if not (family.membership[:, at] * taken).any()] or run


def affected(bias: Bias, tolerance: float, harmful: int) -> list[Affected]:
    """The harmed first if the sign of a `harmful` bias is known, and then the surest."""
    population, signs = bias.population, bias.fails(tolerance)
    sureness = np.fmax(bias.lower, -bias.upper)

    def repeats(family: Family, sign: int) -> bool:
        """Whether a pair, or a table's band, only says what one of its columns already does."""
        return (len(family.columns) > 1 or bool(family.strata)) and any(
            other.title in family.columns
            and (len(family.columns) > 1 or not other.strata)
            and (signs[span] == sign).any()
            for other, span in population.spans()
        )

    def found() -> Iterator[tuple[float, Affected]]:
        for family, span in population.spans():
            for sign in (side for side in (1, -1) if not repeats(family, side)):
                failing = np.flatnonzero(signs[span] == sign)
                for run in _runs(family, failing) if len(failing) else ():
                    windows = [span.start + at for at in _apart(family, run, signs[span] == -sign)]
                    clearest = max(windows, key=sureness.__getitem__)
                    yield (
                        sureness[clearest],
                        Affected(
                            where=population.where(windows),
                            share=population.share_of(windows),
                            direction="high" if sign > 0 else "low",
                            harmed=sign == harmful if harmful else None,
                            clearest=bias.window(clearest),
                        ),
                    )

    return [one for _, one in sorted(found(), key=lambda pair: (not pair[1].harmed, -pair[0]))]
