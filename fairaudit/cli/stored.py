"""Commands on a stored audit: `report`, `verify` and `apply`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from fairaudit import progress
from fairaudit.cli import terminal
from fairaudit.cli.flags import Force, Output, Templates, given, with_flags
from fairaudit.errors import counted
from fairaudit.inputs.settings import Computing, Method, Reading, validated

Folder = Annotated[Path, typer.Argument(help="The audit folder.")]


class ApplyCommand(Reading, Computing, Method):
    """Of `Method`, only the device matters here."""


def report(
    folder: Folder, output: Output, force: Force = False, templates: Templates = None
) -> None:
    from fairaudit.workflows.result import render_again

    render_again(folder, output, force, templates)
    terminal.say(f"Report: {output / 'report.html'}")


def verify(
    folder: Annotated[Path, typer.Argument(help="An audit folder or a review history.")],
    rerun: Annotated[bool, typer.Option("--rerun", help="Recompute the numbers too.")] = False,
) -> None:
    from fairaudit.workflows.verify import verify as differences_in

    with progress.shown():
        audits, problems = differences_in(folder, rerun)
    for problem in problems:
        terminal.say(problem)
    if problems:
        raise typer.Exit(terminal.TRIPPED)
    recomputed = ", and the numbers recompute" if rerun else ""
    terminal.say(
        f"Verified {counted(audits, 'audit')}: every file matches its manifest{recomputed}."
    )


@with_flags(ApplyCommand, only=[*Reading.model_fields, *Computing.model_fields, "device"])
def apply(
    folder: Folder,
    data: Annotated[
        Path, typer.Argument(help="The new rows: a file, or a folder of Parquet files.")
    ],
    output: Output,
    reestimate: Annotated[
        bool, typer.Option("--reestimate", help="Refit the local estimator on these rows.")
    ] = False,
    force: Force = False,
    **flags: Any,
) -> None:
    from fairaudit.results import tables
    from fairaudit.results.manifest import read_manifest
    from fairaudit.results.store import read_record
    from fairaudit.workflows.apply import Corrector, correction_of, write_corrected

    settings = validated(ApplyCommand, given(flags))
    record = read_record(folder)
    as_parts = data.is_dir() and not output.suffix
    tables.require_apart(
        output, [data, *(folder / name for name in read_manifest(folder)["outputs"])]
    )
    if not as_parts:
        tables.require_output(output, force, [])
    frames = Corrector(correction_of(record), settings, reestimate).frames(data, settings)
    with progress.shown():
        counts = write_corrected(frames, output, as_parts, force)
    terminal.say(
        f"Wrote {counts['rows']:,} rows to {output}: {counts['out_of_range']:,} outside the range "
        f"of the audit, and {counts['left_out']:,} left empty for a missing score or attribute."
    )
    if not record.summary.correction.recommended:
        terminal.say("The audit did not recommend this correction. See its report.")
