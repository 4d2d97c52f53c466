"""Rows that a table has twice, as when a file was appended again. They would narrow every band.

Of a large table, the rows are looked at whose hash is small. A row and its copies share a hash, so
they are chosen together, in whichever parts of the table they lie.
"""

import numpy as np
import pandas as pd

from fairaudit.contract import Array, Case, Categorical
from fairaudit.contract.robust import MANY_VALUES
from fairaudit.contract.wording import counted
from fairaudit.inputs.questions import ask
from fairaudit.inputs.settings import ColumnSettings

MOST_COMPARED = 100_000  # rows, among which repeats are looked for
COPIED_RUN = 10  # different rows that come again in the same order, as chance never has it


def could_repeat(settings: ColumnSettings) -> bool:
    """Return whether nothing says what equal rows are."""
    return not (settings.id or settings.cluster or settings.count)


def is_told_by_labels(case: Case) -> bool:
    """Return whether repeats are looked for among the labelled rows, which are all at hand."""
    return bool(case.labelled.any() and not case.design.labelling.sampled_from)


def _covariates(case: Case) -> list[Array]:
    coded = [*case.groups.values(), *case.controls.values(), *case.extras.values(), case.strata]
    columns = [c.codes if isinstance(c, Categorical) else c for c in coded if c is not None]
    columns += [*case.attributes.T, *case.features.T, *case.instruments.T, case.weight]
    return columns + [chance for chances in case.chances.values() for chance in chances.values()]


def _hashes(columns: list[Array]) -> Array:
    frame = pd.DataFrame(dict(enumerate(columns)), copy=False)
    return np.asarray(pd.util.hash_pandas_object(frame, index=False))


def chosen_hashes(case: Case, rows: int) -> Array:
    """Return the hashes to look at, in order, of some scored rows of a table with so many."""
    hashes = _hashes([case.score, case.fair, *_covariates(case)])
    highest = np.uint64((2**64 - 1) * min(MOST_COMPARED, rows) // rows)
    return np.asarray(hashes[(hashes <= highest) & np.isfinite(case.score)])


def _copies_among(hashes: Array) -> int:
    """Return how many rows repeat an earlier one, if they do so in order or every row does."""
    codes = pd.factorize(hashes)[0]
    if len(counts := np.bincount(codes)) <= MANY_VALUES:
        return 0
    is_copy = codes <= np.maximum.accumulate(np.append(-1, codes[:-1]))
    breaks = np.flatnonzero(~(is_copy[1:] & is_copy[:-1] & (np.diff(codes) == 1)))
    in_order = np.diff(breaks, prepend=-1, append=len(codes) - 1).max() >= COPIED_RUN
    return int(is_copy.sum()) if in_order or np.gcd.reduce(counts) > 1 else 0


def _copies_beyond_chance(case: Case) -> int:
    """Return how many rows repeat, if labels are fine. Two raters seldom agree exactly."""
    if len(np.unique(case.fair[case.labelled])) <= MANY_VALUES:
        return 0

    def repeats(covariates: list[Array]) -> int:
        return len(case) - len(pd.unique(_hashes([case.score, case.fair, *covariates])))

    if (copies := repeats(_covariates(case))) <= 0.2 * len(case):
        return 0
    by_chance = repeats(list(map(np.random.default_rng(0).permutation, _covariates(case))))
    return copies if copies > 4 * by_chance else 0


def check_repeats(called: str, case: Case, of_all: tuple[Array, int] | None = None) -> None:
    """Ask about copies, among the labelled rows or else among all.

    `of_all` has the `chosen_hashes` and the rows of a table of which the case holds only some.
    """
    labelled = is_told_by_labels(case)
    case = case.take(case.labelled) if labelled else case.with_labels(None)
    first = case.take(slice(None, None, len(case) // MOST_COMPARED + 1))
    if len(pd.unique(first.score)) <= MANY_VALUES:  # A table of decisions rightly has equal rows.
        return
    hashes, rows = of_all or (chosen_hashes(case, len(case)), len(case))
    if pd.Index(hashes).is_unique:
        return
    copies, looked_at = _copies_among(hashes), len(hashes)
    if not copies and labelled:
        first = case.take(slice(MOST_COMPARED))
        copies, looked_at = _copies_beyond_chance(first), len(first)
    if copies:
        which = counted(copies, "row")
        if rows > MOST_COMPARED:
            which = f"About {float(f'{copies / looked_at * rows:.2g}'):,.0f} rows"
        ask(
            f"{which} of {called} repeat an earlier one exactly. If they are repeats, remove them, "
            "or name the column that they share with --cluster. If they are different people, "
            "name the column that tells them apart with --id."
        )
