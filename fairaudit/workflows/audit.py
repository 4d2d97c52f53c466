"""`fairaudit.audit` and `fairaudit.fit`: check the settings, read the people, run the pipeline."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from fairaudit import progress
from fairaudit.correction.correction import Correction
from fairaudit.errors import InputError, raise_all
from fairaudit.evidence.question import Question
from fairaudit.inputs.files import input_files
from fairaudit.inputs.labels import read_label_tables
from fairaudit.inputs.partitions import is_partitioned
from fairaudit.inputs.people import People, read_people
from fairaudit.inputs.settings import Settings
from fairaudit.inputs.table import InputTable
from fairaudit.workflows.every_row import counts_every_row, every_row_of
from fairaudit.workflows.job import Job, checked, named_parts
from fairaudit.workflows.pipeline import Inherited, audit_people, fit_people
from fairaudit.workflows.result import Result
from fairaudit.workflows.sampling import sample_people
from fairaudit.workflows.workers import mapper

NOTHING_TO_FIT = "Without labels or a reference no correction is fitted"


def people_for(settings: Settings, label_tables: list[InputTable] | None = None) -> People:
    if settings.correct and settings.device != "cpu":
        from fairaudit.correction.runtime import require_device

        require_device(settings.device)
    label_tables = read_label_tables(settings) if label_tables is None else label_tables
    if not is_partitioned(settings.data):
        return read_people(settings, label_tables)
    with mapper(settings) as run:
        return sample_people(settings, label_tables, run)


def _require_named_parts_run(job: Job[Settings], people: People) -> None:
    settings = job.settings
    if not job.recipe.can_fit(people.case):
        raise_all([f"{NOTHING_TO_FIT}, so {part} would not run." for part in named_parts(settings)])
    if settings.distance != Settings.model_fields["distance"].default and not people.case.reference:
        raise InputError(f"Without a reference, the distance {settings.distance!r} would not run.")


def run_audit(
    job: Job[Settings], people: People, inherited: Inherited | None = None, strict: bool = True
) -> Result:
    """Unless it is `strict`, components that were named may have nothing to run on."""
    settings = job.settings
    if strict:
        _require_named_parts_run(job, people)
    every_row = None
    if people.places is not None and counts_every_row(settings, people):
        every_row = every_row_of(settings, people.places)
    with progress.shown():
        record = audit_people(people, job, input_files(settings), inherited, every_row)
    partitions = Path(settings.data).resolve() if people.totals else None
    return Result(record, index=people.index, partitions=partitions, computing=settings)


def audit(
    data: Any,
    *,
    score: str,
    attributes: Sequence[str] | str = (),
    fair: Sequence[str] | str | None = None,
    labels: Any = None,
    reference: Any = None,
    id: str | None = None,
    features: Sequence[str] = (),
    groups: Sequence[str] = (),
    instruments: Sequence[str] = (),
    cluster: str | None = None,
    inclusion_probability: str | None = None,
    tolerance: float | str | None = None,
    threshold: float | None = None,
    correct: bool = True,
    seed: int = 0,
    estimator: str = "auto",
    refiner: str = "auto",
    distance: str = "exact-w1",
    baselines: Sequence[str] | None = None,
    distance_weight: float | Literal["auto"] = "auto",
    epochs: int | None = None,
    learning_rate: float | None = None,
    options: Mapping[str, Mapping[str, Any]] | None = None,
    **other_settings: Any,
) -> Result:
    """Measure the bias of `score` along `attributes`, and fit a correction.

    Args:
        data: A path, or a pandas, polars, Arrow or xarray table, with one row per person.
        score: The column with the model's score.
        attributes: Continuous columns to compare by. They may be left out if there are `groups`.
        fair: The column of fair scores, empty where a row has none; or one column per rater.
        labels: One or more tables of fair scores, joined on `id`.
        reference: Fair scores of a like population: an array, a path, a scipy.stats distribution
            or a `Reference`.
        id: The column that identifies each row.
        features: Other columns that the correction may use.
        groups: Categorical columns to compare by.
        instruments: Columns for the baseline iv-landweber.
        cluster: A column that is shared by labels that err together.
        inclusion_probability: The column with each labelled row's chance of being drawn.
        tolerance: The acceptable bias, in the score's unit; on the ratio scale, 0.05 or "5%".
        threshold: The decision cut-off, in the score's unit.
        correct: False to measure only.
        seed: The seed of every random choice.
        estimator: The local estimator. `fairaudit plugins list` names the components.
        refiner: The refiner's architecture.
        distance: The distance to the reference.
        baselines: The methods to compare with; by default all that can run.
        distance_weight: The distance's weight in the loss.
        epochs: Training steps.
        learning_rate: Adam's learning rate.
        options: Options by component, such as {"gaussian": {"sigma": 5}}.
        **other_settings: Any other setting of docs/reference.md, among them:
            scale: "difference", "ratio" or "probability".
            calibrate: True if the score only orders people, as points and deciles do.
            bounds: The lowest and the highest possible score.
            weight: The column of row weights.
            favourable: "high" or "low", the end that is good for the person.
            unit: What the report calls the score's unit.
            missing: More values that mean missing or unknown.
            controls: Columns that may rightly move the score.
            rater: The column of a long labels table that names the rater.
            reference_by: Attributes or groups that the reference is broken down by.
            blind: True for a correction that reads no attribute or group.
            correction: The method to store and apply: "default", or a baseline's name.
            challenger: The column with another model's score.
            analyses: Analyses that must run.
            filing: Text for the report's filing section.

    Raises `InputError` on bad input.
    """
    given = {name: value for name, value in locals().items() if name != "other_settings"}
    job = checked(given | other_settings | {"options": options or {}}, Settings)
    return run_audit(job, people_for(job.settings))


def fit(
    data: Any, *, score: str, attributes: Sequence[str] | str = (), **settings: Any
) -> Correction:
    """Fit the correction that `audit` would, from the same arguments, with no evidence or report.

    Nothing says whether it helps: only an audit recommends a correction.
    """
    job = checked({"data": data, "score": score, "attributes": attributes} | settings, Settings)
    people = people_for(job.settings)
    question = Question.of(people, job.settings.calibrate)
    if question.other_unit:
        raise InputError(
            f"The labels {question.other_unit}. `calibrate` maps a score to the labels' unit."
        )
    if not job.recipe.can_fit(question.raw):
        raise InputError(f"{NOTHING_TO_FIT}.")
    _require_named_parts_run(job, people)
    with progress.shown():
        return fit_people(people, question, job, None, compare=False).correction
