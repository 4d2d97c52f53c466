"""Labels that equal their row's score, as it is or rounded.

Nothing in the data tells an exact copy from an exact label. Rounded copies do leave a trace: the
labels jump where the rounded score does. Counts and ratings, which often equal the rounded score by
chance, rise smoothly there.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import ndtri, pdtr

from fairaudit.contract import Array, Case
from fairaudit.stats import ALPHA

FLOAT32_PRECISION = 1e-7  # the relative precision of a copy that was saved as float32
DIGITS = range(6, -4, -1)  # a copy may have been rounded to any of these
EXACT = 7  # stands for the digits of a number that is not rounded
FEWEST_SCORES = 100  # distinct ones: with fewer, honest labels may well be in their order
LEAST_COPIED = 0.05  # of the labels: fewer copies hide under a twentieth of a bias
FEWEST_TELLING = 60  # rows, of which a twentieth being copied would almost surely hit one
MOST_HIDDEN = 1 / 3  # of the labels: a jump that may be larger than this rules out too little
SIGN_ALPHA = 0.01  # the chance that honest labels show a sign of copying for some people
FEW_MISSES = 1 / 4  # of those expected at the same scores: so few are a sign of copying
STRETCHES = 6  # of the score, each with its own line through the labels
MOST_ROWS = 100_000  # that the jump is estimated from


@dataclass(frozen=True)
class Copies:
    """What may be copied. `rows` marks the suspect labels, which equal the score, `rounded` or not.

    If none is suspect, `hidden` is an upper confidence bound on the share of rounded copies.
    """

    rows: Array
    rounded: bool = False
    hidden: float = 0


def _equal(first: Array, second: Array) -> Array:
    return np.isclose(first, second, FLOAT32_PRECISION, 0)


def _rounded(values: Array, digits: int) -> Array:
    return values if digits == EXACT else values.round(digits)


def _are_steps(score: Array, label: Array) -> bool:
    """Whether the labels are the score made coarse in any way, such as cut off or truncated."""
    scores, first, inverse = np.unique(score, return_index=True, return_inverse=True)
    rises = np.diff(label[first])
    is_coarser = len(scores) >= FEWEST_SCORES and 0 < np.count_nonzero(rises) < len(scores) / 2
    return bool(is_coarser and (label == label[first][inverse]).all() and (rises >= 0).all())


def _ranges(values: Array, count: int) -> Array:
    return np.digitize(values, np.nanquantile(values, np.arange(1, count) / count))


def _partitions(case: Case) -> Iterator[Array]:
    """Yield codes that divide the people: not at all, by each column, and by each pair."""
    attributes = [values for values in case.attributes.T if np.isfinite(values).any()]
    columns = [group.codes + 1 for group in case.groups.values()]
    columns += [_ranges(values, 3) for values in attributes]
    yield np.zeros(len(case), dtype=int)
    yield from columns
    yield from (_ranges(values, 10) for values in attributes)
    yield from (first * (second.max() + 1) + second for first, second in combinations(columns, 2))


@np.errstate(invalid="ignore", divide="ignore")
def _jumps(case: Case, digits: int, part: Array) -> tuple[Array, Array]:
    """Estimate each part's share of rounded copies, with its standard error.

    It is a regression discontinuity: the jump in the chance that a label is above the nearest
    rounding boundary, as the score crosses that boundary. It is NaN where the scores are too few.
    """
    step = 10.0**-digits
    boundary = (np.floor(case.score / step) + 0.5) * step
    rank, boundaries = pd.factorize(boundary, sort=True)
    line = part * STRETCHES + rank * STRETCHES // len(boundaries)

    def residual(values: Array, on: Array) -> Array:
        slope = np.bincount(line, on * values) / np.maximum(np.bincount(line, on**2), 1e-12)
        return np.asarray(values - slope[line] * on)

    ones = np.ones(len(case))
    distance = residual((case.score - boundary) / step, ones)
    score_above, label_above = (
        residual(residual(1.0 * (values > boundary), ones), distance)
        for values in (case.score.round(digits), case.fair)
    )
    information = np.bincount(part, score_above**2)
    information[information < 1e-6] = np.nan
    products = score_above * label_above
    # Labels that all lie on one side of the boundary must not make the jump look certain.
    variance = np.bincount(part, products**2) + np.bincount(part, score_above**4) / np.bincount(
        part
    )
    return np.bincount(part, products) / information, np.sqrt(variance) / information


def _most_copied(case: Case, digits: int) -> float:
    """Return an upper bound on the share of rounded copies, or 1 if anybody's labels show some."""
    case = case.take(np.arange(0, len(case), len(case) // MOST_ROWS + 1))
    partitions = [pd.factorize(part)[0] for part in _partitions(case)]
    misses, tenth = ~_equal(case.score.round(digits), case.fair), _ranges(case.score, 10)
    miss_rate = pd.Series(misses).groupby(tenth).transform("mean").to_numpy()
    for part in partitions:
        alpha = SIGN_ALPHA / len(partitions) / (part.max() + 1)
        jump, error = _jumps(case, digits, part)
        # A part that is too small to show a jump may still hardly ever miss the rounded score.
        seen, expected = np.bincount(part, misses), np.bincount(part, miss_rate)
        hardly_misses = (seen <= FEW_MISSES * expected) & (pdtr(seen, expected) < alpha)
        if (hardly_misses | (jump + ndtri(alpha) * error > LEAST_COPIED)).any():
            return 1
    (jump,), (error,) = _jumps(case, digits, partitions[0])
    return float(np.nan_to_num(jump - ndtri(ALPHA) * error, nan=1))


def _matches(score: Array, label: Array, digits: int, label_digits: int) -> Array:
    """Mark the labels that equal the score at these digits, if copying could explain them."""
    form = _rounded(score, digits)
    equal = counted = _equal(form, label)
    if digits > label_digits:
        # Copies would have brought these digits into the labels, but no label has them.
        if np.count_nonzero(~_equal(form.round(label_digits), form)) >= FEWEST_TELLING:
            return np.zeros_like(equal)
    elif digits < label_digits and equal.any():
        # A heap, such as zero or the top rating, is what many scores come to if rounded enough.
        values, counts = np.unique(form[equal], return_counts=True)
        counted = equal & (form != values[counts.argmax()])
    return np.asarray(equal & (counted.sum() >= LEAST_COPIED * len(label)))


def find_copies(case: Case, rounded: bool = True) -> Copies:
    """Find the labels that may be copies of the score, `rounded` or not, if they are many."""
    labelled, suspect = case.take(case.labelled), np.zeros(len(case), dtype=bool)
    score, label = labelled.score, labelled.fair
    if _equal(score, label).all() or _are_steps(score, label):
        return Copies(case.labelled, rounded=not _equal(score, label).all())
    label_digits = min((d for d in DIGITS if _equal(label.round(d), label).all()), default=EXACT)
    matches = {
        digits: _matches(score, label, digits, label_digits)
        for digits in (EXACT, *(DIGITS if rounded else ()))
    }
    hidden = 0.0
    for digits, equal in sorted(matches.items(), key=lambda match: -match[1].sum()):
        if not equal.any():
            break
        # Chance does not explain a match with labels that have two more digits.
        may_be_chance = digits != EXACT and digits >= label_digits - 1 and not equal.all()
        most = _most_copied(labelled, digits) if may_be_chance else 1
        if most > MOST_HIDDEN:
            suspect[case.labelled] = equal
            return Copies(suspect, rounded=not _equal(score, label)[equal].all())
        hidden = max(hidden, min(most, equal.mean()))
    return Copies(suspect, hidden=hidden if hidden >= LEAST_COPIED else 0)


def possible_copies(case: Case, rounded: bool = True) -> Array:
    """Mark the rows whose label `find_copies` suspects."""
    return find_copies(case, rounded).rows


def without(case: Case, rows: Array) -> Case:
    """Return the case with no labels on these rows."""
    return case.with_labels(np.where(rows, np.nan, case.fair))
