"""The audit's correction as a scikit-learn estimator. It needs the extra `sklearn`."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fairaudit.contract import Array
from fairaudit.correction.description import WHY_NOT
from fairaudit.errors import InputError, listed, suggestion
from fairaudit.inputs.limits import FEWEST_ROWS
from fairaudit.metrics.arrays import label_column, number_column, weight_column
from fairaudit.workflows.audit import audit

try:
    from sklearn.base import BaseEstimator, OneToOneFeatureMixin, RegressorMixin, TransformerMixin
    from sklearn.metrics import r2_score
    from sklearn.utils import Tags, check_array, column_or_1d
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        "fairaudit.sklearn needs scikit-learn 1.6 or later, which is the extra `sklearn`: "
        "pip install 'fairaudit-toolkit[sklearn]'"
    ) from error

__all__ = ["Debiaser", "NotRecommendedWarning", "UncorrectedWarning"]

Column = str | int
LABEL, WEIGHT = "(y)", "(sample_weight)"  # the audit's names for the two columns beside X
SET_BY_ESTIMATOR = {"score", "attributes", "groups", "reference", "tolerance", "fair", "correct"}
CALIBRATE_FIRST = "map it to the labels' unit before the Debiaser, as IsotonicRegression does"
# The audit's advice on a score in another unit, and what a user of the estimator can do instead.
REWORDED = {
    "give --calibrate to map it to the labels' unit": CALIBRATE_FIRST,
    "--no-calibrate (calibrate=False)": "settings={'calibrate': False}",
}


class NotRecommendedWarning(UserWarning):
    """The audit in `Debiaser.fit` does not recommend its correction."""


class UncorrectedWarning(UserWarning):
    """Some rows keep their score, since the correction does not reach them."""


def _why_not(summary: Mapping[str, Any], kind_unknown: bool) -> str:
    """Return the reason against the correction, in sentences that name any doubt's remedy."""
    reason = summary["correction"]["reason"]
    if reason == "labels-in-doubt":
        doubts = [d for d in summary["scope"]["reasons"] if "recommendation" in d["bars"]]
        if doubts:
            return " Also, ".join(f"{d['reason']}. {d['advice']}".strip() for d in doubts)
    if reason == "widens-gap" and kind_unknown:
        return (
            f"{WHY_NOT[reason]}. If y is what happened later, such as counts or sales, give "
            "settings={'label_kind': 'outcome'}, since equal outcomes are not equal merit."
        )
    return f"{WHY_NOT[reason]}."


class Debiaser(OneToOneFeatureMixin, TransformerMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Audit a column of scores against labels, and correct it if the audit recommends that.

    `X` holds the score and the columns to compare people by. `predict` gives the corrected scores,
    and `transform` gives `X` with them in the score's place. Fit it on rows that the scoring model
    was not trained on.

    A correction that the audit does not recommend is not applied: `fit` warns with the reason, and
    the scores pass through unchanged. So does, with a warning, the score of a row that lacks an
    attribute, is of a category that the fit never saw, or lies where no label did. The fitted
    estimator holds none of the rows of `X`.

    Args:
        score_column: The score's column in `X`, by name or by position.
        attributes: Continuous columns to compare by, such as age.
        groups: Categorical columns to compare by, such as sex.
        reference: Fair scores of a like population, as for `fairaudit.audit`.
        tolerance: The acceptable bias, in the score's unit. By default it is the audit's.
        unrecommended: Whether to apply a correction that is not recommended. Without labels none
            is, since nothing can verify it.
        pos_label: If `y` has two classes, the one whose probability the score is. By default it is
            the last in sorted order.
        settings: Further settings of `fairaudit.audit`, such as `{"scale": "ratio"}`.

    Attributes:
        recommended_ (bool): Whether the audit recommends the correction.
        correction_ (Correction | None): The correction in use, or None if scores pass through.
        summary_ (dict): The audit's summary, with its `status` and its `findings`.

    Examples:
        >>> from fairaudit.sklearn import Debiaser
        >>> rng = np.random.default_rng(0)
        >>> age, fair = rng.uniform(20, 70, 400), rng.normal(50, 10, 400)
        >>> X = pd.DataFrame({"score": rng.normal(fair + 0.3 * (age - 45), 2), "age": age})
        >>> y = np.where(np.arange(400) < 200, fair, np.nan)  # Half of the rows have no label.
        >>> debiaser = Debiaser(score_column="score", attributes=["age"], tolerance=2).fit(X, y)
        >>> debiaser.recommended_
        True
        >>> round(np.std(X["score"] - fair)), round(np.std(debiaser.predict(X) - fair))
        (5, 2)
    """

    def __init__(
        self,
        score_column: Column = "score",
        *,
        attributes: Sequence[Column] | Column = (),
        groups: Sequence[Column] | Column = (),
        reference: Any = None,
        tolerance: float | str | None = None,
        unrecommended: bool = False,
        pos_label: Any = None,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        self.score_column = score_column
        self.attributes = attributes
        self.groups = groups
        self.reference = reference
        self.tolerance = tolerance
        self.unrecommended = unrecommended
        self.pos_label = pos_label
        self.settings = settings

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.target_tags.required = self.reference is None
        tags.regressor_tags.poor_score = True  # It mends a given score, and builds no model of y.
        return tags

    def _table(self, X: Any, reset: bool = False) -> pd.DataFrame:
        """Return `X` as a frame with the column names of the fit, and its columns' own types."""
        if not reset:
            check_is_fitted(self)
        if isinstance(X, pd.DataFrame):
            table = X
        else:
            array = check_array(X, dtype=None, ensure_all_finite=False, estimator=self)
            table = pd.DataFrame(array).infer_objects()
        validate_data(self, X, reset=reset, skip_check_array=True)
        return table.set_axis(self._column_names(), axis="columns")

    def _column_names(self) -> list[str]:
        unnamed = [f"x{position}" for position in range(self.n_features_in_)]
        return list(getattr(self, "feature_names_in_", unnamed))

    def _named(self, columns: Sequence[Column] | Column | None) -> list[str]:
        """Return the names of columns that are given by name or by position."""
        names = self._column_names()
        if columns is None:
            return []
        if not isinstance(columns, str | int | np.integer):
            return [name for column in columns for name in self._named(column)]
        if not isinstance(columns, str):
            if not -len(names) <= columns < len(names):
                raise InputError(f"X has {len(names)} feature(s), so none at position {columns}.")
            return [names[columns]]
        if columns in names:
            return [columns]
        if hasattr(self, "feature_names_in_"):
            raise InputError(f"X has no column {columns!r}. {suggestion(columns, names)}")
        raise InputError(
            f"X has no column names, so give the position of {columns!r}. In a Pipeline, "
            "set_output(transform='pandas') keeps the names."
        )

    def _audit_settings(self) -> dict[str, Any]:
        settings = dict(self.settings or {})
        if taken := sorted(settings.keys() & SET_BY_ESTIMATOR):
            raise InputError(f"Debiaser sets {listed(taken)} itself, so leave it out of settings.")
        if settings.get("calibrate"):
            raise InputError(f"A Debiaser keeps the score's unit, so {CALIBRATE_FIRST}.")
        attributes, groups = self._named(self.attributes), self._named(self.groups)
        if not (attributes or groups):
            raise InputError("Debiaser needs attributes or groups to compare people by.")
        return {
            "baselines": [],  # They only fill a table of the report.
            **settings,
            "attributes": attributes,
            "groups": groups,
            "reference": self.reference,
            "tolerance": self.tolerance,
        }

    def _labels(self, y: ArrayLike, scores: pd.Series) -> Array:
        return label_column(y, "y", number_column(scores, "The score"), self.pos_label)

    def fit(
        self, X: Any, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Audit the scores, and fit their correction.

        Args:
            X: A frame or an array with the score, the attributes and the groups.
            y: Fair scores, outcomes or two classes, with NaN for a row that has no label. With a
                reference it may be None.
            sample_weight: Each row's exposure or survey weight.

        Returns:
            The estimator itself.

        Raises:
            InputError: Where `fairaudit.audit` would, as when the labels seem to be in another
                unit than the score. Give the setting that it names in `settings`.

        Warns:
            NotRecommendedWarning: If the scores will pass through unchanged.
        """
        table = self._table(X, reset=True)
        if len(table) < FEWEST_ROWS:
            raise InputError(f"X has {len(table)} sample(s), but an audit needs {FEWEST_ROWS}.")
        if y is None and self.reference is None:
            raise InputError(
                "Without a reference, Debiaser requires y to be passed, but the target y is None."
            )
        (score,), settings = self._named(self.score_column), self._audit_settings()
        labels = None if y is None else self._labels(column_or_1d(y, warn=True), table[score])
        if labels is not None and not np.isnan(labels).all():
            table[LABEL], settings["fair"] = labels, LABEL
        elif self.reference is None:
            raise InputError("y has no label, and there is no reference to correct the score by.")
        if sample_weight is not None:
            table[WEIGHT] = weight_column(sample_weight, len(table))
            settings["weight"] = WEIGHT
        try:
            result = audit(table, score=score, **settings)
        except InputError as error:
            message = str(error)
            for advice, reworded in REWORDED.items():
                message = message.replace(advice, reworded)
            error.args = (message,)
            raise

        self._score_name, self.summary_ = score, result.summary
        self.recommended_ = bool(self.summary_["correction"]["recommended"])
        self.correction_ = result.correction if self.recommended_ or self.unrecommended else None
        if result.correction is None:
            message = "Debiaser leaves the scores unchanged, since no correction could be fitted."
            warnings.warn(message, NotRecommendedWarning, stacklevel=2)
        elif self.correction_ is None:
            kind_unknown = "label_kind" not in settings and pd.Series(labels).nunique() > 2
            message = (
                "Debiaser leaves the scores unchanged. The correction is not recommended: "
                f"{_why_not(self.summary_, kind_unknown)} "
                "To apply it all the same, set unrecommended=True."
            )
            warnings.warn(message, NotRecommendedWarning, stacklevel=2)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "correction_")

    def _corrected(self, table: pd.DataFrame) -> Array:
        scores = number_column(table[self._score_name], "The score")
        if self.correction_ is None:
            return scores
        outputs = self.correction_.predict(table, unrecommended=True)
        corrected = outputs["corrected"].to_numpy()
        left_alone = np.isnan(corrected) | (
            outputs["out_of_range"].to_numpy() & (corrected == scores)
        )
        if left_alone.any():
            message = (
                f"Debiaser leaves {left_alone.sum():,} of {len(scores):,} scores unchanged. Their "
                "rows lack a value, are of a category that fit never saw, or lie where no label "
                "did."
            )
            warnings.warn(message, UncorrectedWarning, stacklevel=3)
        return np.where(left_alone, scores, corrected)

    def predict(self, X: Any) -> Array:
        """Return each row's corrected score.

        Args:
            X: Rows with the columns that `fit` was given.
        """
        return self._corrected(self._table(X))

    def transform(self, X: Any) -> Any:
        """Return a copy of `X` in which the score's column holds the corrected scores.

        Args:
            X: Rows with the columns that `fit` was given.

        Returns:
            A pandas or polars frame for one, and otherwise an array, unless `set_output` is used.
        """
        table = self._table(X)
        table[self._score_name] = self._corrected(table)
        if isinstance(X, pd.DataFrame):
            return table.set_axis(X.columns, axis="columns")
        if hasattr(X, "with_columns"):  # This is a polars frame.
            return X.with_columns(**{self._score_name: table[self._score_name].to_numpy()})
        return table.to_numpy(copy=True)

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return R² of the corrected scores, over the rows that have a label.

        Args:
            X: Rows with the columns that `fit` was given.
            y: Their labels, with NaN for a row that has none.
            sample_weight: Each row's exposure or survey weight.
        """
        corrected = self.predict(X)
        labels = self._labels(y, self._table(X)[self._score_name])
        labelled = ~np.isnan(labels)
        if sample_weight is not None:
            sample_weight = weight_column(sample_weight, len(labels))[labelled]
        return float(r2_score(labels[labelled], corrected[labelled], sample_weight=sample_weight))
