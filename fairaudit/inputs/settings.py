"""The one validated model behind flags, config keys and Python arguments."""

import codecs
from collections.abc import Mapping
from contextlib import suppress
from datetime import date
from typing import Annotated, Any, Literal, TypeVar, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from fairaudit.errors import listed, raise_all, suggestion
from fairaudit.inputs import limits

Verdict = Literal["pass", "not-assessed", "inconclusive", "fail"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)  # from best to worst

DEFAULT_SCORE = "score"  # the name of the score if there is a model, and no other name

Model = TypeVar("Model", bound=BaseModel)


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


def _unwrapped(values: Any) -> Any:
    """Return a list's only item, None for an empty list, or else the value itself."""
    if not isinstance(values, list):
        return values
    return values[0] if len(values) == 1 else values or None


def _split_at_commas(value: Any) -> Any:
    """Split "Applied,Hired" into levels. A lone level is of no use, so nothing else is meant."""
    names = _as_list(value)
    is_lone = isinstance(names, list) and len(names) == 1
    return [name.strip() for name in str(names[0]).split(",")] if is_lone else names


def _level_values(levels: list[str]) -> list[float]:
    """Return each level's number. Words count from 0 up, and numbers stand for themselves."""
    try:
        return list(map(float, levels))
    except ValueError:
        return list(map(float, range(len(levels))))


def _ordered(levels: list[str]) -> list[str]:
    if len(levels) == 1:
        raise ValueError("should name two levels or more, from the lowest to the highest")
    if (values := _level_values(levels)) != sorted(set(values)):
        raise ValueError("numbers should rise; if a low one is good, give --favourable low")
    return levels


def _open_ends(ends: Any) -> Any:
    """Read bounds from "0,100" or from a list. An infinite or blank end is no bound."""
    listed = _as_list(ends)
    if not isinstance(listed, list | tuple):
        return ends
    parts = [p for end in listed for p in (end.split(",") if isinstance(end, str) else [end])]
    return [None if str(part).strip().lstrip("+-") in ("", "inf") else part for part in parts]


def _rising(ends: tuple[float | None, float | None]) -> tuple[float | None, float | None]:
    if ends[0] is not None and ends[1] is not None and ends[0] >= ends[1]:
        raise ValueError("should be the lowest possible score, then the highest")
    return ends


def _known_encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError(f"{name!r} is no text encoding; try cp1252 or utf-16") from None
    return codecs.lookup(name).name


def _distinct(names: list[str]) -> list[str]:
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise ValueError(f"{listed(repeated)} is given twice")
    return names


def _one_by_column(value: Any) -> Any:
    """Turn flags such as ["sex=M"] into a value by column."""
    if not isinstance(texts := _as_list(value), list):
        return value
    if not all(isinstance(text, str) and "=" in text for text in texts):
        raise ValueError("should look like column=value")
    pairs = [tuple(map(str.strip, text.partition("="))) for text in dict.fromkeys(texts)]
    _distinct([column for column, _, _ in pairs])
    return {column: name for column, _, name in pairs}


def _by_column(value: Any) -> Any:
    """Turn flags such as ["age=40,62"] into a list by column. A column may come twice."""
    if not isinstance(texts := _as_list(value), list):
        return value
    values: dict[str, list[str]] = {}
    for column, entries in (pair for text in texts for pair in _one_by_column([text]).items()):
        values.setdefault(column, []).extend(part.strip() for part in entries.split(","))
    return values


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number, not true or false")
    return value


Names = Annotated[list[str], BeforeValidator(_as_list), AfterValidator(_distinct)]
Number = Annotated[float, BeforeValidator(_not_boolean)]
Points = Annotated[
    list[Number],
    BeforeValidator(_as_list),
    AfterValidator(lambda points: sorted(set(points))),
    Field(min_length=1),
]
Category = Annotated[
    str, BeforeValidator(lambda name: str(name) if isinstance(name, bool) else name)
]
Levels = Annotated[Names, BeforeValidator(_split_at_commas), AfterValidator(_ordered)]
Percent = Annotated[str, Field(pattern=r"^ *(\d+\.?\d*|\.\d+) *% *$")]
Bounds = Annotated[
    tuple[Number | None, Number | None], BeforeValidator(_open_ends), AfterValidator(_rising)
]
Encoding = Annotated[str, AfterValidator(_known_encoding)]
Count = Annotated[int, BeforeValidator(_not_boolean)]
Seed = Annotated[Count, Field(ge=0, lt=2**63)]
Day = Annotated[str, BeforeValidator(lambda day: str(day) if isinstance(day, date) else day)]


class Strict(BaseModel):
    """Settings that cannot change, and that refuse unknown keys and infinite numbers."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        protected_namespaces=(),  # Before 2.10, pydantic warns of any name such as model_inputs.
    )


class FileSettings(Strict):
    """How to read files."""

    sheet: str | None = Field(None, description="The data's worksheet in an Excel file.")
    encoding: Encoding = Field("utf-8", description="Encoding of text files.")
    decimal: Literal[".", ","] | None = Field(None, description="Decimal mark, if ambiguous.")
    totals: Literal["drop", "keep"] | None = Field(
        None, description="What to do with a row that looks like totals."
    )
    missing: Names = Field([], description="More values that mean missing or unknown: -999.")
    real: Names = Field([], description="Values that look like codes, and are not: 99.")
    as_of: date | None = Field(None, description="The day at which birth dates become ages.")
    levels: Levels = Field([], description="A score in words, from the lowest to the highest.")

    @property
    def level_values(self) -> list[float]:
        return _level_values(self.levels)

    @property
    def score_column(self) -> str | None:
        return None

    @property
    def fair_columns(self) -> list[str]:
        """The columns whose filled cells count toward the limit on labels."""
        return []

    @property
    def every_column(self) -> bool:
        """Whether to read every column, and not only those that are named."""
        return False

    def reading(self, sheet: str | None, encoding: str | None) -> "FileSettings":
        """Return these settings for another file, with its sheet and any encoding."""
        shared = self.model_dump(include=FileSettings.model_fields.keys() - {"sheet", "encoding"})
        return FileSettings(**shared, sheet=sheet, encoding=encoding or self.encoding)


class LabelReading(FileSettings):
    """How to read a table of labels, whose labels are in `columns`."""

    columns: tuple[str, ...] = ()

    @property
    def fair_columns(self) -> list[str]:
        return list(self.columns)


class ColumnSettings(FileSettings):
    """Which columns describe the people, and where their labels are."""

    data: Any = Field(description="The table or grid of scored people.")
    score: str = Field(description="Column with the model's score, unless `model` computes it.")
    attributes: Names = Field(
        [], max_length=limits.ATTRIBUTES, description="Continuous attribute columns."
    )
    id: str | None = Field(None, description="Column that identifies each row.")
    fair: Annotated[Names | str | None, AfterValidator(_unwrapped)] = Field(
        None, description="Column of fair scores, empty where unlabelled; or one per rater."
    )
    rater: str | None = Field(
        None, description="Column of a long labels table that names the rater."
    )
    labels: Any = Field(None, description="Tables of fair scores, joined on the id.")
    labels_sheet: str | None = Field(None, description="The labels' worksheet.")
    labels_encoding: Encoding | None = Field(None, description="The labels' encoding, if another.")
    features: Names = Field(
        [], max_length=limits.FEATURES, description="Other columns the correction may use."
    )
    groups: Names = Field([], max_length=limits.GROUPS, description="Categorical attributes.")
    instruments: Names = Field(
        [], max_length=limits.INSTRUMENTS, description="Instruments for iv-landweber."
    )
    controls: Names = Field(
        [], max_length=limits.CONTROLS, description="Columns that may rightly move the score."
    )
    categorical: Names = Field(
        [], description="Controls, features or model inputs whose numbers are categories."
    )
    numeric: Names = Field(
        [], description="Controls, features or model inputs whose numbers are amounts."
    )
    cuts: Annotated[dict[str, Points], BeforeValidator(_by_column)] = Field(
        {}, description="Points at which a law or policy divides an attribute: age=40."
    )
    comparator: Annotated[dict[str, Category], BeforeValidator(_one_by_column)] = Field(
        {}, description="The category that the others are set against: sex=M."
    )
    strata: str | None = Field(None, description="Column within which people compete or are alike.")
    count: str | None = Field(None, description="Column with how many people a row stands for.")
    group_probabilities: Annotated[
        dict[str, Annotated[Names, Field(min_length=2)]], BeforeValidator(_by_column)
    ] = Field({}, description="A group known only as chances, by its columns: race=black,other.")
    weight: str | None = Field(
        None, description="Column of row weights: exposure or survey weights."
    )
    challenger: str | None = Field(None, description="Column with another model's score.")
    cluster: str | None = Field(None, description="Column shared by labels that err together.")
    inclusion_probability: str | None = Field(
        None, description="Column with each labelled row's chance of being drawn."
    )
    chosen_by: Names = Field([], description="Columns that alone decided who got a label.")
    label_kind: Literal["outcome", "fair-score"] | None = Field(
        None, description="Labels are what happened later, or what the score should have been."
    )
    independent_labels: bool = Field(
        False, description="The labels were made without sight of the score, so none is a copy."
    )
    smallest_share: Number = Field(
        0.1, ge=0.01, le=0.5, description="The smallest range of people that a pass covers."
    )
    scale: Literal["auto", "difference", "ratio", "probability"] = Field(
        "auto", description="How a score is compared with a fair score."
    )
    calibrate: bool | None = Field(
        None, description="First map the score to the labels' unit; or false: they share a unit."
    )
    bounds: Bounds | None = Field(None, description="The lowest and highest possible score: 0,100.")
    favourable: Literal["high", "low"] | None = Field(
        None, description="Which end of the score is good for the person."
    )
    unit: str | None = Field(None, description="What the report calls the score's unit.")
    tolerance: Annotated[Number, Field(ge=0)] | Percent | None = Field(
        None, description="Acceptable bias, in score units; for a ratio, a fraction or 5%."
    )
    seed: Seed = Field(0, description="Seed of every random choice.")

    @model_validator(mode="before")
    @classmethod
    def _cuts_are_attributes(cls, values: Any) -> Any:
        with suppress(TypeError, ValueError, AttributeError):  # each field reports its own faults
            named = list(_as_list(values.get("attributes", [])))
            if more := [name for name in _by_column(values.get("cuts", {})) if name not in named]:
                return {**values, "attributes": named + more}
        return values

    @property
    def score_column(self) -> str:
        return self.score

    @property
    def compares(self) -> bool:
        """Whether any column to compare people by is named."""
        return bool(self.attributes or self.groups or self.group_probabilities)

    @property
    def tolerance_value(self) -> float | None:
        """The tolerance as a number: "5%" is 0.05."""
        tolerance = self.tolerance
        return float(tolerance.strip(" %") + "e-2") if isinstance(tolerance, str) else tolerance

    @property
    def fair_columns(self) -> list[str]:
        return [self.fair] if isinstance(self.fair, str) else self.fair or []

    @property
    def chance_columns(self) -> list[str]:
        """The columns of chances, of all groups together."""
        return [name for names in self.group_probabilities.values() for name in names]


class PlanSettings(ColumnSettings):
    """The settings of `plan`."""

    budget: Count | None = Field(
        None, ge=1, description="Rows to choose; by default, as many as the tolerance needs."
    )
    rounds: Count | None = Field(
        None, ge=2, le=50, description="The most rounds of labelling; the budget is one round's."
    )
    second_rater: Number = Field(
        0, ge=0, le=1, description="Share of the chosen rows to mark for a second rater."
    )


class Method(Strict):
    """How to fit the correction."""

    estimator: str = Field("auto", description="Local estimator.")
    refiner: str = Field("auto", description="Refiner architecture.")
    distance: str = Field("exact-w1", description="Distance to the reference.")
    start: Literal["auto", "score", "estimate"] | None = Field(
        None, description="What the refiner starts from; by default a named estimator's estimate."
    )
    correction: str = Field("default", description="The method to store and apply, or a baseline.")
    blind: bool = Field(
        False, description="The correction may use only the score and the features."
    )
    baselines: Names | None = Field(None, description="Baselines; by default all that can run.")
    distance_weight: Annotated[Number, Field(ge=0)] | Literal["auto"] = Field(
        "auto", description="The distance's weight in the loss, in score units."
    )
    epochs: Count | None = Field(None, ge=1, description="Training steps.")
    learning_rate: Number | None = Field(None, gt=0, description="Adam's learning rate.")
    options: dict[str, dict[str, Any]] = Field({}, description="Options, per component.")
    device: Literal["cpu", "cuda"] = Field("cpu", description="Where to train.")


class Filing(Strict):
    """What only the auditor can say. A missing field reads "not supplied" in the report.

    An analysis may add keys of its own.
    """

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Day | None]

    system: str | None = None
    system_version: str | None = None
    purpose: str | None = None
    auditor: str | None = None
    data_source: str | None = None
    labelling_procedure: str | None = None
    tolerance_rationale: str | None = None
    monitoring: str | None = None
    changes: str | None = None
    deletion: str | None = None
    audit_date: Day | None = None


class Computing(Strict):
    """Where to run work that comes in independent pieces."""

    workers: Count | None = Field(None, ge=1, description="Local Dask workers to start.")
    scheduler: str | None = Field(None, description="Address of a Dask scheduler to use.")


class Settings(Computing, Method, ColumnSettings):
    """The settings of an audit."""

    reference: Any = Field(None, description="Sample or quantile table of fair scores.")
    reference_column: str | None = Field(None, description="The reference's column of values.")
    reference_weight: str | None = Field(None, description="The reference's column of weights.")
    reference_sheet: str | None = Field(None, description="The reference's worksheet.")
    reference_encoding: Encoding | None = Field(
        None, description="The reference's encoding, if another."
    )
    reference_by: Names = Field(
        [], description="Attributes or groups that the reference is broken down by."
    )
    reference_where: str | None = Field(
        None, description="Take the reference from these rows' scores: sex=Male, or age>=40."
    )
    threshold: Annotated[Points | Number | None, AfterValidator(_unwrapped)] = Field(
        None, description="The decision cut-off, or several, in score units."
    )
    model: Any = Field(
        None,
        description="The scoring model: an ONNX file; in Python, also an estimator or a function.",
    )
    model_inputs: Names = Field(
        [], description="The model's input columns in its order, if it does not name them."
    )
    model_output: Category | None = Field(
        None, description="The model's output or class that is the score, if it has several."
    )
    analyses: Names = Field([], description="Analyses that must run, and whose status counts.")
    correct: bool = Field(True, description="Fit the correction; off, only measure.")
    coverage: Number = Field(0.9, ge=0.5, lt=1, description="Coverage of each score's interval.")
    filing: Filing = Field(Filing(), description="Text for the report's filing section.")
    plugins: Names | None = Field(None, description="The only plugin distributions to load.")
    sample_rows: Count = Field(
        1_000_000,
        ge=100,
        le=limits.ROWS,
        description="People of a Parquet folder or a table of counts to fit on, and labels to use.",
    )

    @model_validator(mode="before")
    @classmethod
    def _model_names_the_score(cls, values: Any) -> Any:
        if isinstance(values, Mapping) and values.get("model") is not None:
            return {"score": DEFAULT_SCORE, **values}
        return values

    @property
    def thresholds(self) -> list[float]:
        """The declared cut-offs in rising order, or else each step of the levels."""
        return self.level_values[1:] if self.threshold is None else _as_list(self.threshold)

    @property
    def every_column(self) -> bool:
        """Whether there is a model, which may read any column."""
        return self.model is not None


def _field_names(model: type[BaseModel], path: tuple[int | str, ...]) -> list[str]:
    """Return the keys that are valid at `path`, looking through lists and tables of models."""
    for step in path:
        if step in model.model_fields:
            annotation = model.model_fields[str(step)].annotation
            inner = [annotation, *get_args(annotation)]
            model = next(
                (t for t in inner if isinstance(t, type) and issubclass(t, BaseModel)), model
            )
    return list(model.model_fields)


def problems_with(model: type[BaseModel], values: Mapping[str, Any]) -> list[str]:
    """Return a sentence for each mistake in these settings."""
    try:
        model.model_validate(values)
    except ValidationError as error:
        problems: dict[str, str] = {}
        for problem in error.errors():
            *parents, last = problem["loc"]
            # A union reports each of its arms; the key alone names the mistake.
            key = (
                ".".join(map(str, problem["loc"]))
                .partition(".function-")[0]
                .partition(".literal[")[0]
                .partition(".constrained-")[0]
                .removesuffix(".str")
            )
            if problem["type"] == "extra_forbidden":
                nearest = suggestion(str(last), _field_names(model, tuple(parents)))
                message = f"There is no setting {key!r}. {nearest}"
            elif problem["type"] == "missing":
                message = f"The setting {key!r} is required."
            else:
                reason = problem["msg"].removeprefix("Value error, ")
                message = f"{key}: {reason} (got {problem['input']!r:.80})."
            problems.setdefault(key, message)
        return list(problems.values())
    return []


def validated(model: type[Model], values: Mapping[str, Any]) -> Model:
    """Return the settings, or raise one error that lists every mistake."""
    raise_all(problems_with(model, values))
    return model.model_validate(values)
