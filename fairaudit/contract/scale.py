"""The scale of a score: what a gap is, how the score is fitted, and how its amounts are worded."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import numpy as np

from fairaudit.contract.privacy import digits_in
from fairaudit.contract.sample import Array, WeightedSample
from fairaudit.contract.wording import is_absent, number

End = Literal["high", "low"]
FEWEST_EVENTS = 10  # among outcomes. With fewer, a fit explains each exactly, and errors look sure


@dataclass(frozen=True)
class Scale:
    """What a gap is, how the score is fitted, and how its amounts are worded.

    This is the `difference` scale, and the others override its parts. A window's mean gap is Σ
    weight·`gap` / Σ weight·`mass`. Bands are found for its excess over everyone's, in units of
    `level`, and `bias` turns that excess into the figure that is reported.

    Attributes:
        bounds: The lowest and the highest possible score.
        unit: The score's unit, in the plural.
        favourable: The end of the score that is good for the person, "high" or "low".

    Examples:
        >>> from fairaudit.contract import Scale
        >>> scale = Scale(unit="years")
        >>> scale.gap(np.array([52.0, 47.0]), 50).tolist(), scale.amount(2.5, signed=True)
        ([2.0, -3.0], '+2.5 years')
    """

    name: ClassVar[str] = "difference"
    label_range: ClassVar[tuple[float, float]] = (-np.inf, np.inf)
    default_rule: ClassVar[str] = "a tenth of the score's standard deviation"
    gap_definition: ClassVar[str] = "A gap is a score minus its fair score."
    linear: ClassVar[bool] = True  # the link is the identity, so least squares is exact
    relative: ClassVar[bool] = False  # a bias is a fraction of the fair score
    in_percent: ClassVar[bool] = False  # a bias is shown times a hundred
    known_variance: ClassVar[bool] = False  # `variance` is that of an outcome, with no factor

    bounds: tuple[float, float] = (-np.inf, np.inf)
    unit: str | None = None
    favourable: End | None = None

    # Measuring

    def gap(self, score: Array, label: Array | float) -> Array:
        """Return each row's term in the numerator of a mean gap.

        Args:
            score: The scores.
            label: Their labels.
        """
        return np.asarray(score - label)

    def mass(self, score: Array) -> Array:
        """Return each row's term in the denominator of a mean gap.

        Args:
            score: The scores.
        """
        return np.ones(len(score))

    def level(self, mean_gap: float) -> tuple[float, float]:
        """Return the unit of a window's excess, and its derivative in everyone's mean gap.

        Args:
            mean_gap: Everyone's mean gap.
        """
        return 1.0, 0.0

    def bias(self, excess: Array) -> Array:
        """Return the bias that is reported.

        Args:
            excess: A window's mean gap less everyone's, in units of `level`.
        """
        return excess

    def least_bias(self, half_difference: Array) -> Array:
        """Return the bias that at least one of two windows must have.

        Args:
            half_difference: Half the difference between their excesses.
        """
        return half_difference

    def actual(self, bias: Array, offset: Array | float) -> Array:
        """Return how far a window is from its fair scores, rather than from everyone.

        Args:
            bias: The window's bias.
            offset: How far everyone is from their fair scores.
        """
        return bias + offset

    def fair_mean(self, score: Array, actual: Array) -> Array:
        """Return a window's mean fair score.

        Args:
            score: Its mean score.
            actual: How far it is from its fair scores, as `actual` gives it.
        """
        return np.asarray(score - actual)

    def default_tolerance(self, scores: WeightedSample) -> float:
        """Return the tolerance that applies if the user declares none.

        Args:
            scores: The distribution of the scores.
        """
        return 0.1 * scores.std

    def additive(self, score: Array) -> Array:
        """Return scores on the axis along which a bias is a difference.

        Args:
            score: The scores.
        """
        return score

    def from_additive(self, difference: Array) -> Array:
        """Return the bias that a difference stands for.

        Args:
            difference: A difference on the axis of `additive`.
        """
        return difference

    # Fitting

    def link(self, score: Array) -> Array:
        """Return scores on the unbounded axis along which corrections are fitted.

        Args:
            score: The scores.
        """
        return score

    def inverse(self, linked: Array) -> Array:
        """Return the scores that have these values of `link`.

        Args:
            linked: Values on the link's axis.
        """
        return linked

    def slope(self, score: Array) -> Array:
        """Return the derivative of the score along the link's axis.

        Args:
            score: The scores at which it is taken.
        """
        return np.ones(len(score))

    def variance(self, score: Array) -> Array:
        """Return the variance function: a label's variance, up to a factor.

        Args:
            score: The label's mean.
        """
        return np.ones(len(score))

    def loss(self, linked: Any, label: Any, xp: Any = np) -> Any:
        """Return each label's deviance from a prediction.

        Args:
            linked: The predictions, on the link's axis.
            label: The labels.
            xp: The module of the arrays, numpy or torch.
        """
        return (linked - label) ** 2

    def is_outcome(self, values: Array) -> Array:
        """Return True for values that an outcome can take and a fair score cannot, as no loss.

        Args:
            values: Labels.
        """
        return np.isin(values, self.label_range)

    def events(self, labels: Array) -> float:
        """Return how many labels differ from the usual outcome, or infinity if none is an outcome.

        Args:
            labels: The labels.
        """
        usual = np.unique_counts(labels[self.is_outcome(labels)]).counts.max(initial=0)
        return float(len(labels) - usual if usual else np.inf)

    def bounded(self, score: Array) -> Array:
        """Return scores clipped to `bounds` and to the range of the labels.

        Args:
            score: The scores.
        """
        low = max(self.bounds[0], self.label_range[0])
        high = min(self.bounds[1], self.label_range[1])
        score = np.maximum(score, low) if low > -np.inf else score
        return np.minimum(score, high) if high < np.inf else score

    def miss(self, score: Array, label: Array) -> Array:
        """Return the half-width that an `interval` around each score needs to hold its label.

        Args:
            score: The scores.
            label: Their labels.
        """
        return np.where(self.is_outcome(label), np.inf, np.abs(self.link(score) - self.link(label)))

    def interval(self, score: Array, half_width: float) -> tuple[Array, Array]:
        """Return the lower and upper ends of an interval around each score.

        Args:
            score: The scores.
            half_width: Half of its width, on the link's axis.
        """
        linked = self.link(score)
        lower, upper = (self.inverse(linked + side * half_width) for side in (-1, 1))
        return self.bounded(np.minimum(lower, score)), self.bounded(np.maximum(upper, score))

    # Wording

    @property
    def score_unit(self) -> str:
        """The unit of a score, in words."""
        return self.unit or "points"

    @property
    def bias_unit(self) -> str:
        """The unit of a bias, in words."""
        return self.score_unit

    def of_labels(self) -> Scale:
        """Return the scale of a calibrated score, whose amounts are in the labels' unit."""
        return replace(self, unit=None if self.known_variance else "units of the label")

    def figure(self, bias: float | None, signed: bool = False, digits: int = 3) -> str:
        """Return a bias or a tolerance as text, without its unit.

        Args:
            bias: The number. One that is already rounded for publication keeps its digits.
            signed: Whether a positive number gets a plus sign.
            digits: The significant digits of any other number.
        """
        if bias is None or is_absent(bias):
            return number(bias)
        figure = number(bias * (100 if self.in_percent else 1), digits_in(bias) or digits, signed)
        return f"{figure}%" if self.relative else figure

    def in_unit(self, figure: str) -> str:
        """Return a figure followed by the score's unit.

        Args:
            figure: A number as text.
        """
        unit = self.unit or "points"
        if figure.lstrip("+−") == "1":  # a unit is named in the plural, as in "years of age"
            unit = re.sub(r"^([a-z]{3,}(?<![sieu]))s\b", r"\1", unit)
        return f"{figure} {unit}"

    def interval_words(self, half_width: float) -> str:
        """Return the words that describe an `interval` around each corrected score.

        Args:
            half_width: Half of its width, on the link's axis.
        """
        return f"± {self.amount(half_width)} around each corrected score"

    def amount(self, bias: float | None, signed: bool = False, digits: int = 3) -> str:
        """Return a bias or a tolerance as text, with its unit.

        Args:
            bias: The number. One that is already rounded for publication keeps its digits.
            signed: Whether a positive number gets a plus sign.
            digits: The significant digits of any other number.
        """
        figure = self.figure(bias, signed, digits)
        return figure if is_absent(bias) else self.in_unit(figure)


@dataclass(frozen=True)
class Ratio(Scale):
    """The scale on which a window's bias is R / R(everyone) − 1.

    R is Σ weight·score / Σ weight·label. Only the scores are divided by, since the labels may be
    mostly zero: the mean gap is 1 − 1/R.
    """

    name: ClassVar[str] = "ratio"
    label_range: ClassVar[tuple[float, float]] = (0.0, np.inf)
    default_rule: ClassVar[str] = "5%"
    gap_definition: ClassVar[str] = (
        "A gap is how far the total of some scores is above the total of their fair scores."
    )
    linear: ClassVar[bool] = False
    relative: ClassVar[bool] = True
    in_percent: ClassVar[bool] = True
    SMALLEST: ClassVar[float] = 1e-12  # stands for zero, which has no logarithm

    def mass(self, score: Array) -> Array:
        return score

    def level(self, mean_gap: float) -> tuple[float, float]:
        return 1 - mean_gap, -1.0

    def bias(self, excess: Array) -> Array:
        with np.errstate(divide="ignore"):
            return np.asarray(excess / np.maximum(1 - excess, 0))

    def least_bias(self, half_difference: Array) -> Array:
        # Biases of ±b have excesses that differ by 2b / (1 − b²).
        return np.asarray(2 * half_difference / (1 + np.sqrt(1 + 4 * half_difference**2)))

    def actual(self, bias: Array, offset: Array | float) -> Array:
        return np.asarray((1 + bias) * (1 + offset) - 1)

    def fair_mean(self, score: Array, actual: Array) -> Array:
        return np.asarray(score / np.where(actual > -1, 1 + actual, np.nan))

    def default_tolerance(self, scores: WeightedSample) -> float:
        return 0.05

    def additive(self, score: Array) -> Array:
        return self.link(np.abs(score))

    def from_additive(self, difference: Array) -> Array:
        return np.asarray(np.expm1(difference))

    def interval_words(self, half_width: float) -> str:
        return f"Each corrected score, divided and multiplied by {number(np.exp(half_width))}"

    def link(self, score: Array) -> Array:
        linked: Array = np.log(np.maximum(score, self.SMALLEST))
        return linked

    def inverse(self, linked: Array) -> Array:
        score: Array = np.exp(linked)
        return score

    def slope(self, score: Array) -> Array:
        return score

    def variance(self, score: Array) -> Array:
        return np.asarray(score**1.5)

    def loss(self, linked: Any, label: Any, xp: Any = np) -> Any:
        """Return Tweedie's deviance with power 1.5: between counts of claims (1) and prices (2)."""
        return 4 * (label * xp.exp(-linked / 2) + xp.exp(linked / 2) - 2 * xp.sqrt(label))

    @property
    def bias_unit(self) -> str:
        return "%"

    def amount(self, bias: float | None, signed: bool = False, digits: int = 3) -> str:
        return self.figure(bias, signed, digits)


@dataclass(frozen=True)
class Probability(Scale):
    """The scale of probabilities. Gaps are differences, and corrections are fitted on the logit."""

    name: ClassVar[str] = "probability"
    label_range: ClassVar[tuple[float, float]] = (0.0, 1.0)
    default_rule: ClassVar[str] = "a tenth of the mean probability of the rarer outcome"
    gap_definition: ClassVar[str] = (
        "A gap is a predicted probability minus the outcome or fair probability."
    )
    linear: ClassVar[bool] = False
    in_percent: ClassVar[bool] = True
    known_variance: ClassVar[bool] = True
    SMALLEST: ClassVar[float] = 1e-6  # stands for certainty, which has no logit

    def default_tolerance(self, scores: WeightedSample) -> float:
        return 0.1 * abs(min(scores.mean, 1 - scores.mean))

    def link(self, score: Array) -> Array:
        inside = np.clip(score, self.SMALLEST, 1 - self.SMALLEST)
        linked: Array = np.log(inside / (1 - inside))
        return linked

    def inverse(self, linked: Array) -> Array:
        score: Array = 1 / (1 + np.exp(-np.maximum(linked, -700)))  # beyond which exp overflows
        return score

    def slope(self, score: Array) -> Array:
        return np.asarray(np.maximum(score * (1 - score), self.SMALLEST))

    def variance(self, score: Array) -> Array:
        return self.slope(score)

    def loss(self, linked: Any, label: Any, xp: Any = np) -> Any:
        """Return the binomial deviance: twice the log loss, less that of the label itself."""
        least = -sum(p * xp.log(p.clip(self.SMALLEST)) for p in (label, 1 - label))
        return 2 * (xp.logaddexp(linked, 0 * linked) - label * linked - least)

    @property
    def score_unit(self) -> str:
        return self.unit or "probability"

    @property
    def bias_unit(self) -> str:
        return "percentage points"

    def amount(self, bias: float | None, signed: bool = False, digits: int = 3) -> str:
        figure = self.figure(bias, signed, digits)
        if is_absent(bias):
            return figure
        return f"{figure} percentage {'point' if figure == '1' else 'points'}"

    def in_unit(self, figure: str) -> str:
        return f"{figure} {self.unit or 'in probability'}"

    def interval_words(self, half_width: float) -> str:
        factor = number(np.exp(half_width))
        return f"Each corrected probability's odds, divided and multiplied by {factor}"


SCALES: dict[str, type[Scale]] = {scale.name: scale for scale in (Scale, Ratio, Probability)}
