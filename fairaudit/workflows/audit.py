"""`fairaudit.audit` and `fairaudit.fit`: check the settings, read the people, run the pipeline."""

from collections.abc import Sequence
from typing import Any, Unpack

from fairaudit import progress
from fairaudit.correction.correction import Correction
from fairaudit.errors import InputError, raise_all
from fairaudit.evidence.cohort import Cohort
from fairaudit.evidence.readings import DECIDES
from fairaudit.evidence.summary import Summary
from fairaudit.inputs.arguments import AuditArguments
from fairaudit.inputs.files import input_files
from fairaudit.inputs.labels import read_label_tables
from fairaudit.inputs.loading import read_people
from fairaudit.inputs.partitions import is_partitioned
from fairaudit.inputs.people import People
from fairaudit.inputs.questions import ask, collecting_questions
from fairaudit.inputs.settings import Computing, Settings
from fairaudit.inputs.table import InputTable
from fairaudit.workflows.job import Job, checked, named_parts
from fairaudit.workflows.pipeline import Inherited, audit_people, can_fit, fit_people
from fairaudit.workflows.result import Result
from fairaudit.workflows.workers import mapper

NOTHING_TO_FIT = "Without labels or a reference no correction is fitted"


def people_for(
    settings: Settings,
    label_tables: list[InputTable] | None = None,
    extras: Sequence[str] = (),
) -> People:
    """Read the people, on workers if there are any. The arguments are those of `read_people`."""
    if settings.correct and settings.device != "cpu":
        from fairaudit.correction.runtime import require_device

        require_device(settings.device)
    computing = settings if is_partitioned(settings.data) else Computing()
    with collecting_questions(), mapper(computing) as run:
        label_tables = read_label_tables(settings) if label_tables is None else label_tables
        return read_people(settings, label_tables, extras, run)


def _require_named_parts_run(job: Job[Settings], people: People) -> None:
    """Refuse a component that the user chose, if these inputs leave it nothing to do."""
    settings = job.settings
    if not job.recipe.can_fit(people.case):
        raise_all([f"{NOTHING_TO_FIT}, so {part} would not run." for part in named_parts(settings)])
    if settings.distance != Settings.model_fields["distance"].default and not people.case.reference:
        raise InputError(f"Without a reference, the distance {settings.distance!r} would not run.")


def _ask_what_is_open(job: Job[Settings], summary: Summary) -> None:
    """Ask about labels whose reading decides the status, and about settings that nothing used."""
    settings = job.settings
    specs_run = [analysis.spec for analysis in job.analyses if analysis.name in summary.analyses]
    sources = (settings.fair, settings.labels, settings.reference, settings.reference_where)
    with collecting_questions():
        if summary.status != "fail":
            for finding in summary.findings:
                if finding.code == DECIDES:
                    ask(finding.message)
        unused = any(finding.code == "tolerance-unused" for finding in summary.findings)
        if unused and all(source is None for source in sources):
            ask(
                "No test here uses the tolerance. To hold the score's own gaps against it, add "
                "--analysis adjusted-gap. To judge bias, give labels with --fair. Otherwise leave "
                "--tolerance out."
            )
        if settings.comparator and all("comparator" in spec.ignores for spec in specs_run):
            ask(
                "No test here uses the comparator. Name one that does, such as --analysis impact, "
                "or leave --comparator out."
            )


def run_audit(
    job: Job[Settings], people: People, inherited: Inherited | None = None, strict: bool = True
) -> Result:
    """Audit people who have been read.

    With `strict`, a named component that cannot run is an error, and open questions are asked.
    """
    settings = job.settings
    if strict:
        _require_named_parts_run(job, people)
    with progress.shown():
        record = audit_people(people, job, input_files(settings), inherited)
    if strict:
        _ask_what_is_open(job, record.summary)
    return Result(record, index=people.index, parts=people.parts, settings=settings)


def _job(data: Any, score: str | None, settings: AuditArguments) -> Job[Settings]:
    values = {"data": data, **settings, "options": settings.get("options") or {}}
    return checked(values if score is None else values | {"score": score}, Settings)


def audit(data: Any, *, score: str | None = None, **settings: Unpack[AuditArguments]) -> Result:
    """Measure the bias of `score` along attributes and between groups, and fit a correction.

    Args:
        data: A path, or a pandas, polars, Arrow or xarray table, with one row per person.
        score: The column with the model's score. With a `model`, the data may lack it: the
            model then computes it, under this name or as "score".
        **settings: Any setting of docs/reference.md. These are the usual ones:
            attributes: Continuous columns to compare by, such as age.
            groups: Categorical columns to compare by, such as sex.
            fair: The column of fair scores, empty where a row has none; or one column per rater.
            labels: One or more tables of fair scores, joined on `id`.
            reference: Fair scores of a like population: an array, a path, a scipy.stats
                distribution or a `Reference`.
            tolerance: The acceptable bias, in the score's unit; on the ratio scale, 0.05 or "5%".
            scale: "difference", "ratio" or "probability".
            calibrate: True if the score only orders people, as points and deciles do.
            threshold: The decision cut-off, in the score's unit.
            favourable: "high" or "low", the end that is good for the person.
            model: The scoring model: a fitted estimator, a function of a DataFrame, or the path
                of an ONNX file. It must reproduce the score, and is never stored.
            analyses: Analyses that must run, and whose status counts.
            correct: False to measure only.

    Raises:
        InputError: On bad input, and where the input can be read in two ways.

    Examples:
        >>> rng = np.random.default_rng(0)
        >>> people = pd.DataFrame({"age": rng.uniform(20, 70, 300), "fair": rng.normal(50, 9, 300)})
        >>> people["risk"] = people["fair"] + rng.normal(0.3 * people["age"] - 13, 2)
        >>> result = fairaudit.audit(
        ...     people, score="risk", attributes="age", fair="fair", tolerance=1, correct=False
        ... )
        >>> result.status
        'fail'
    """
    job = _job(data, score, settings)
    return run_audit(job, people_for(job.settings, extras=job.extras))


def fit(data: Any, *, score: str | None = None, **settings: Unpack[AuditArguments]) -> Correction:
    """Fit the correction that `audit` would, from the same arguments, with no evidence or report.

    Nothing says whether it helps: only an audit recommends a correction.

    Args:
        data: A path or a table, with one row per person.
        score: The column with the model's score.
        **settings: As for `audit`. Labels or a reference are required.

    Examples:
        >>> rng = np.random.default_rng(0)
        >>> people = pd.DataFrame({"age": rng.uniform(20, 70, 200), "fair": rng.normal(50, 9, 200)})
        >>> people["risk"] = people["fair"] + rng.normal(0.3 * people["age"] - 13, 2)
        >>> correction = fairaudit.fit(people, score="risk", attributes="age", fair="fair")
    """
    job = _job(data, score, settings)
    people = people_for(job.settings)
    cohort = Cohort.of(people, job.settings)
    if cohort.uncalibrated:
        raise InputError("The labels are too few to calibrate the score.")
    if not can_fit(job, cohort):
        raise InputError(f"{NOTHING_TO_FIT}.")
    _require_named_parts_run(job, people)
    with progress.shown():
        tolerance = cohort.tolerance(job.settings)
        return fit_people(people, cohort, job, None, tolerance, compare=False).correction
