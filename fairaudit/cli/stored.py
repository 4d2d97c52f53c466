"""Commands on a stored audit: `report`, `verify`, `forget`, `export` and `apply`."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fairaudit import progress
from fairaudit.cli import terminal
from fairaudit.cli.flags import Force, Output, Templates, given, with_flags
from fairaudit.contract.wording import counted
from fairaudit.errors import InputError
from fairaudit.inputs.settings import Computing, FileSettings, Method, validated

if TYPE_CHECKING:
    import pandas as pd

    from fairaudit.results.record import Record

Writer = Callable[[Iterable["pd.DataFrame"], str], Counter[str]]
Folder = Annotated[Path, typer.Argument(help="The audit folder.")]

AuditOrHistory = Annotated[Path, typer.Argument(help="An audit folder or a review history.")]


Unrecommended = Annotated[
    bool,
    typer.Option("--unrecommended", help="Use a correction that its audit does not recommend."),
]


class ApplyCommand(FileSettings, Computing, Method):
    """The settings of `apply`. Of `Method`, only the device matters here."""


def report(
    folder: Folder,
    output: Output,
    pdf: Annotated[
        bool, typer.Option("--pdf", help="Also write report.pdf, a PDF/A to sign.")
    ] = False,
    force: Force = False,
    templates: Templates = None,
) -> None:
    from fairaudit.workflows.result import render_again

    render_again(folder, output, force, templates, pdf)
    terminal.say(f"Report: {output / 'report.html'}")
    if pdf:
        terminal.say(f"PDF: {output / 'report.pdf'}")


def verify(
    folder: AuditOrHistory,
    rerun: Annotated[bool, typer.Option("--rerun", help="Recompute the numbers too.")] = False,
    digest: Annotated[
        str | None, typer.Option(metavar="HEX", help="A digest that was kept elsewhere.")
    ] = None,
    inputs: Annotated[
        list[Path] | None,
        typer.Option(
            *("--input", "--data", "--labels", "--reference"),
            help="A file that must be one that was audited. Repeatable.",
        ),
    ] = None,
) -> None:
    from fairaudit.reviews.verify import verify as verification_of

    with progress.shown():
        verification = verification_of(folder, rerun, digest, inputs or ())
    for problem in dict.fromkeys(verification.problems):
        terminal.say(problem)
    if verification.problems:
        raise typer.Exit(terminal.TRIPPED)
    checked = ["every file matches its manifest"]
    if digest:
        checked.append("the digest is the given one")
    if inputs:
        checked.append("the inputs match")
    if verification.recomputed:
        some = (
            f" of {verification.recomputed:,}"
            if verification.recomputed < len(verification.audits)
            else ""
        )
        checked.append(f"the numbers{some} recompute")
    caveat = " But note:" if verification.notes else ""
    terminal.say(
        f"Verified {counted(len(verification.audits), 'audit')}: {', and '.join(checked)}.{caveat}"
    )
    for note in verification.notes:
        terminal.say(f"- {note}")
    for folder_digest in verification.digests:
        print(f"Digest: {folder_digest}")


def forget(
    folder: AuditOrHistory,
    before: Annotated[
        str | None, typer.Option(metavar="PERIOD", help="In a history, the first period to keep.")
    ] = None,
) -> None:
    from fairaudit.results.store import RECEIPT, read_receipt
    from fairaudit.reviews import seal
    from fairaudit.reviews.forget import forget as forget_rows

    audits = forget_rows(folder, before)
    terminal.say(
        f"Removed the rows of {counted(audits, 'audit')}. Reports, verdicts and corrections stay. "
        "Input files and backups are yours to delete."
    )
    if (folder / seal.SEAL).exists() and (whole := seal.read_seal(folder)):
        print(f"Digest: {whole.digest}")
    elif (folder / RECEIPT).exists():
        print(f"Digest: {read_receipt(folder).digest}")
    terminal.say(
        "Keep this new digest. An earlier one does not cover what was kept in place of the rows."
    )


def export(
    folder: Annotated[Path, typer.Argument(help="An audit folder, or a model's history.")],
    output: Output,
    force: Force = False,
    unrecommended: Unrecommended = False,
) -> None:
    from fairaudit.reports.audit.advice import correction_advice
    from fairaudit.reviews.current import audit_to_serve
    from fairaudit.workflows.export import export as export_correction

    source, stale = audit_to_serve(folder)
    summary = export_correction(source, output, force, unrecommended, stale)
    advice = "A later period has shown it to be stale." if stale else correction_advice(summary)
    terminal.say(f"Wrote the correction of {source} to {output}.\n{advice}")


@contextmanager
def _warnings_printed() -> Iterator[None]:
    """Show progress bars inside, and print each distinct warning once they have gone."""
    with progress.shown(), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        yield
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        terminal.complain(f"Warning: {message}")


def _apply_alternative(
    record: "Record", model: Path, data: Path, reading: FileSettings, write: Writer
) -> str:
    """Write the alternative's scores, and return what to say of them."""
    from fairaudit.workflows.alternative import ALTERNATIVE, AlternativeModel, selected_side

    with _warnings_printed():
        alternative = AlternativeModel(record, model)
        counts = write(alternative._written(data, reading), ALTERNATIVE)
    lines = [f"{counts['rows']:,} rows, with {counts['left_out']:,} left empty by the model."]
    assert record.context.alternative is not None
    if alternative.thresholds:
        cuts = ", ".join(map(repr, alternative.thresholds))
        side = selected_side(record.context.alternative.selects_low)
        lines.append(f"For about the audit's share, select those who score {side} {cuts}.")
    lines.append(f"The audit's bias verdict on it is {record.context.alternative.verdict}.")
    return "\n".join(lines)


@with_flags(ApplyCommand, only=[*FileSettings.model_fields, *Computing.model_fields, "device"])
def apply(
    folder: Folder,
    data: Annotated[
        Path, typer.Argument(help="The new rows: a file, or a folder of Parquet files.")
    ],
    output: Output,
    model: Annotated[
        Path | None,
        typer.Option(help="The audited ONNX model: score with the alternative that was found."),
    ] = None,
    reestimate: Annotated[
        bool, typer.Option("--reestimate", help="Refit the local estimator on these rows.")
    ] = False,
    force: Force = False,
    unrecommended: Unrecommended = False,
    **flags: Any,
) -> None:
    from fairaudit.results import tables
    from fairaudit.results.manifest import read_manifest
    from fairaudit.results.store import read_record
    from fairaudit.reviews.current import audit_to_serve
    from fairaudit.workflows.apply import Corrector, to_serve, write_frames

    settings = validated(ApplyCommand, given(flags))
    record = read_record(folder)
    as_parts = data.is_dir() and not output.suffix
    tables.require_apart(output, [data, *(folder / name for name in read_manifest(folder).outputs)])
    if not as_parts:
        tables.require_output(output, force, [])
    write = partial(write_frames, output=output, as_parts=as_parts, force=force)
    if model is not None:
        if reestimate or unrecommended or settings.model_fields_set - {*FileSettings.model_fields}:
            raise InputError(
                "With --model no correction is applied, so leave out --reestimate, "
                "--unrecommended, --device, --workers and --scheduler."
            )
        outcome = _apply_alternative(record, model, data, settings, write)
        terminal.say(f"Wrote the alternative's scores to {output}: {outcome}")
        return
    hint = "To score with the alternative that the audit found, give its ONNX model with --model."
    try:
        correction = to_serve(record, unrecommended, stale=audit_to_serve(folder)[1])
    except InputError as error:
        if record.context.alternative is None:
            raise
        raise InputError(f"{error} {hint}") from error
    with _warnings_printed():
        frames = Corrector(correction, settings, reestimate).frames(data, settings)
        counts = write(frames, "corrected")
    terminal.say(
        f"Wrote {counts['rows']:,} rows to {output}: {counts['out_of_range']:,} outside the range "
        f"or the categories of the audit, and {counts['left_out']:,} left empty for a missing "
        "score or attribute."
    )
    if not record.summary.correction.recommended:
        terminal.say("The audit did not recommend this correction. See its report.")
    if record.context.alternative is not None:
        terminal.say(hint)
