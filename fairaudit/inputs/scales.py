"""The scale that a case is judged on, and whether its score and labels share a unit at all."""

import numpy as np

from fairaudit.contract import Array, Case, Scale, WeightedSample
from fairaudit.contract.scale import FEWEST_EVENTS, SCALES
from fairaudit.contract.wording import counted, number
from fairaudit.errors import InputError
from fairaudit.inputs.breakdown import is_distribution
from fairaudit.inputs.questions import ask
from fairaudit.inputs.settings import ColumnSettings
from fairaudit.stats import FEWEST_UNITS

SPREAD_RATIO = 8  # between two ranges; a biased, noisy score is seldom over four times as wide
TOTALS_RATIO = 8  # between the totals of a ratio; a year against a month is twelve
STANDARD_ERRORS = 4  # by which two means must differ


def _is_binary(values: Array) -> bool:
    return bool(len(values) and ((values == 0) | (values == 1)).all())


def _count_outside(values: Array, ends: tuple[float, float]) -> int:
    return int(np.sum((values < ends[0]) | (values > ends[1])))


def _check_percentages(score: Array, settings: ColumnSettings) -> None:
    """Ask about a setting that seems to be in points, where 45.3% was read as 0.453."""
    plausible = {
        "tolerance": (settings.tolerance, 2 * np.nanstd(score)),
        "threshold": (
            max(getattr(settings, "thresholds", ()), default=None),
            max(np.nanmax(score), 1),
        ),
        "bounds": ((settings.bounds or (None, None))[1], max(10 * np.nanmax(score), 1)),
    }
    for name, (value, most) in plausible.items():
        if isinstance(value, float) and value > most:
            ask(
                f"The scores have percent signs, so 45% is 0.45, and {value:g} for the {name} is "
                f"{value:.0%}. For {value:g}%, write {value / 100:g} in --{name}."
            )


def scale_of(case: Case, settings: ColumnSettings, in_percent: bool = False) -> Scale:
    """Return the case's scale, and refuse values and settings that do not fit it.

    `in_percent` says that the scores were written with percent signs.
    """
    labels, name = case.labels.value, settings.scale
    if name == "auto":
        outcomes = case.reference.values if case.reference and not len(labels) else labels
        fits = settings.calibrate or not _count_outside(case.score, (0, 1))
        name = "probability" if fits and _is_binary(outcomes) else "difference"
    kind, tolerance = SCALES[name], settings.tolerance
    if in_percent:
        _check_percentages(case.score, settings)
    elif isinstance(tolerance, str) and kind.linear and (len(labels) or case.reference):
        raise InputError(
            f"A tolerance of {tolerance} needs --scale ratio. Or give it in the score's unit."
        )
    if not kind.linear and not isinstance(tolerance, str) and (tolerance or 0) >= 1:
        raise InputError(
            f"On the {name} scale a tolerance is a fraction, so {tolerance:g} is {tolerance:.0%}. "
            f"Write {tolerance:g}% or {(tolerance or 0) / 100:g}."
        )
    if wrong := _count_outside(labels, kind.label_range):
        raise InputError(
            f"The {name} scale cannot take {counted(wrong, 'label')} {_beyond(kind.label_range)}."
        )
    if (
        kind.relative
        and not settings.calibrate
        and (wrong := _count_outside(case.score, kind.label_range))
    ):
        raise InputError(f"The ratio scale cannot take {counted(wrong, 'score')} below 0.")
    low, high = settings.bounds or (None, None)
    bounds = (-np.inf if low is None else low, np.inf if high is None else high)
    if settings.calibrate and _count_outside(labels, bounds):
        bounds = Scale.bounds  # they are the raw score's, and a corrected one is in another unit
    elif not settings.calibrate and (wrong := _count_outside(case.score, bounds)):
        raise InputError(
            f"The bounds say that no score is {_beyond(bounds)}, but {wrong:,} are. Mend the "
            "bounds, or name a code with --missing."
        )
    return kind(bounds, settings.unit, settings.favourable)


def _beyond(ends: tuple[float, float]) -> str:
    """Return the outside of a range in words, such as "below 0 or above 1"."""
    sides = zip(("below", "above"), ends, strict=True)
    return " or ".join(f"{side} {end:g}" for side, end in sides if np.isfinite(end))


def _central_range(sample: WeightedSample) -> Array:
    return sample.quantile([0.05, 0.95])


def _unlike_ranges(sample: WeightedSample, score: WeightedSample) -> str | None:
    """Return a clause on how two ranges differ, if they are too unlike to be in one unit."""
    (low, high), (start, end) = _central_range(sample), _central_range(score)
    narrow, wide = sorted([high - low, end - start])
    if max(low - end, start - high) > wide or 0 < narrow * SPREAD_RATIO < wide:
        return (
            f"mostly run from {number(low, 2)} to {number(high, 2)}, the scores from "
            f"{number(start, 2)} to {number(end, 2)}"
        )
    return None


def _labels_in_other_unit(case: Case) -> str | None:
    """Return why the labels are plainly in another unit than the score, if they are.

    A wide spread alone is not plain, since outcomes scatter far around their expected values.
    """
    labelled = case.take(case.labelled & np.isfinite(case.score) & (case.weight > 0))
    scale = case.scale
    if not len(labelled):
        return None
    binary = _is_binary(labelled.fair) and np.ptp(labelled.fair) + len(labelled) > FEWEST_UNITS
    if scale.known_variance or (binary and scale.linear):
        # A linear model of a probability may stray a little beyond it.
        stray = 0 if scale.known_variance else 0.5
        if len(labelled) and _count_outside(case.score, (-stray, 1 + stray)):
            return "are outcomes or probabilities, but the scores do not lie between 0 and 1"
        return None
    if len(labelled) < FEWEST_UNITS:
        return None
    labels, scores = (
        WeightedSample.of(values, labelled.label_weight)
        for values in (labelled.fair, labelled.score)
    )
    means_differ = (
        abs(labels.mean - scores.mean)
        > STANDARD_ERRORS * np.hypot(labels.std, scores.std) / len(labelled) ** 0.5
    )
    if scale.relative:
        low, high = sorted([labels.mean, scores.mean])
        enough = scale.events(labelled.fair) >= FEWEST_EVENTS  # a few claims may all be small
        plain = means_differ and enough and 0 < low * TOTALS_RATIO < high
        return (
            f"average {number(labels.mean, 2)}, the scores {number(scores.mean, 2)}"
            if plain
            else None
        )
    correlated = (
        labels.std and scores.std and abs(np.corrcoef(labelled.fair, labelled.score)[0, 1]) > 0.7
    )
    return _unlike_ranges(labels, scores) if means_differ or correlated else None


def _reference_in_other_unit(case: Case, reference: WeightedSample) -> str | None:
    """Return why the reference is plainly in another unit than the score, if it is."""
    known = case.score[np.isfinite(case.score)]
    scores = WeightedSample.of(known[:: len(known) // 100_000 + 1])
    low, high = sorted([reference.mean, scores.mean])
    if min(reference.values[0], _central_range(scores)[0]) > 0 and low * TOTALS_RATIO < high:
        wild = not _central_range(scores)[0] <= scores.mean <= _central_range(scores)[1]
        if not (wild or case.scale.known_variance):
            return f"average {number(reference.mean, 2)}, the scores {number(scores.mean, 2)}"
    return _unlike_ranges(reference, scores) if is_distribution(case) else None


def check_units(case: Case, settings: ColumnSettings) -> None:
    """Ask whether a score that is unlike the fair scores is in another unit, or very biased."""
    if settings.calibrate is not None or not settings.compares:
        return
    otherwise = (
        "If they share a unit, and the score is that far off, give --no-calibrate "
        "(calibrate=False)."
    )
    if reason := _labels_in_other_unit(case):
        ask(
            f"The labels {reason}. If the score only orders people, as points and deciles do, give "
            f"--calibrate to map it to the labels' unit. {otherwise}"
        )
    elif case.reference and (reason := _reference_in_other_unit(case, case.reference)):
        ask(f"The reference's values {reason}. If it is in another unit, convert it. {otherwise}")
