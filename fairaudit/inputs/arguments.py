"""The settings as keyword arguments, so that an editor completes and checks them.

settings.py validates and describes them, and a test holds the two to the same names.
"""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any, Literal, TypedDict

Names = Sequence[str] | str
Values = Sequence[str | float] | str | float


class ColumnArguments(TypedDict, total=False):
    """The keyword arguments that `audit` and `plan` share."""

    attributes: Names
    groups: Names
    id: str | None
    fair: Names | None
    rater: str | None
    labels: Any
    labels_sheet: str | None
    labels_encoding: str | None
    features: Names
    instruments: Names
    controls: Names
    categorical: Names
    numeric: Names
    cuts: Mapping[str, Sequence[float] | float]
    comparator: Mapping[str, str | float]
    strata: str | None
    count: str | None
    group_probabilities: Mapping[str, Sequence[str]]
    weight: str | None
    challenger: str | None
    cluster: str | None
    inclusion_probability: str | None
    chosen_by: Names
    label_kind: Literal["outcome", "fair-score"] | None
    independent_labels: bool
    smallest_share: float
    scale: Literal["auto", "difference", "ratio", "probability"]
    calibrate: bool | None
    bounds: Sequence[float | None] | None
    favourable: Literal["high", "low"] | None
    unit: str | None
    tolerance: float | str | None
    seed: int
    sheet: str | None
    encoding: str
    decimal: Literal[".", ","] | None
    totals: Literal["drop", "keep"] | None
    missing: Values
    real: Values
    as_of: date | str | None
    levels: Values


class PlanArguments(ColumnArguments, total=False):
    """The keyword arguments of `plan`."""

    budget: int | None
    rounds: int | None
    second_rater: float


class AuditArguments(ColumnArguments, total=False):
    """The keyword arguments of `audit` and `fit`."""

    reference: Any
    reference_column: str | None
    reference_weight: str | None
    reference_sheet: str | None
    reference_encoding: str | None
    reference_by: Names
    reference_where: str | None
    threshold: Sequence[float] | float | None
    model: Any
    model_inputs: Names
    model_output: str | int | None
    analyses: Names
    correct: bool
    coverage: float
    filing: Mapping[str, str | date | None]
    plugins: Names | None
    sample_rows: int
    estimator: str
    refiner: str
    distance: str
    start: Literal["auto", "score", "estimate"] | None
    correction: str
    blind: bool
    baselines: Names | None
    distance_weight: float | Literal["auto"]
    epochs: int | None
    learning_rate: float | None
    options: Mapping[str, Mapping[str, Any]] | None
    device: Literal["cpu", "cuda"]
    workers: int | None
    scheduler: str | None
