"""`fairaudit audit` and `fairaudit demo`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from pydantic import Field

from fairaudit import progress
from fairaudit.cli import gate, terminal
from fairaudit.cli.flags import Force, Junit, Output, Templates, given, with_flags
from fairaudit.cli.starter import require_roles
from fairaudit.inputs.config import merged_settings, read_config
from fairaudit.inputs.settings import Settings, Verdict

if TYPE_CHECKING:
    from fairaudit.evidence.summary import Summary


class AuditCommand(Settings):
    """The audit's settings, with those that only the command line has."""

    output: Path = Field(Path("audit"), description="The audit folder to write.")
    templates: Path | None = Field(None, description="Folder of templates that override ours.")
    fail_on: Verdict | None = Field(None, description="Exit with 3 on this status or a worse one.")


def _print_summary(summary: "Summary", folder: Path) -> None:
    from fairaudit.reports.audit import advice, first_screen, sentences
    from fairaudit.results.manifest import read_manifest

    rows, leading = summary.rows, sentences.leading(summary)
    test = f" ({leading.title})" if leading else ""
    terminal.say(
        f"{summary.status.upper()}{test}: {sentences.headline(summary)}",
        terminal.STYLES[summary.status],
    )
    for title, status, headline in first_screen.other_tests(summary):
        outcome = f": {status}" if status in terminal.STYLES else ""
        terminal.say(f"\n{title}{outcome}. {headline}")
    points = [sentences.largest(summary), *sentences.affected(summary), sentences.average(summary)]
    points += [sentences.ruled_out(summary), sentences.rounds(summary)]
    if summary.basis not in (None, "labels"):
        points.append(sentences.certainty(summary))
    if any(points):
        terminal.say()
    for sentence in filter(None, points):
        terminal.say(f"- {sentence}")
    labelled = f", {summary.labels_in_words}" if rows["labelled"] else ""
    terminal.say(f"\n{rows['used']:,} of {rows['read']:,} rows used{labelled}.\n")
    if summary.verdict != "not-assessed":
        table = first_screen.verdict_table(summary)
        terminal.table(table.columns, table.rows)
        terminal.say()
    for finding in summary.findings:
        terminal.say(f"{finding.severity.capitalize()} [{finding.code}]: {finding.message}")
    if summary.findings:
        terminal.say()
    on_correction = f" {advice.correction_advice(summary)}" if summary.correction.fitted else ""
    terminal.say(sentences.next_step(summary) + on_correction)
    print(f"\nDigest: {read_manifest(folder).digest}")
    print(f"Report: {(folder / 'report.html').resolve().as_uri()}")


def _audit(values: dict[str, object], force: bool, junit: Path | None = None) -> bool:
    """Run, save and print an audit. Return whether the gate trips."""
    from fairaudit.atomic import require_folder
    from fairaudit.reports.html import check_templates
    from fairaudit.reports.junit import outcomes
    from fairaudit.results.manifest import MANIFEST
    from fairaudit.workflows.audit import people_for, run_audit
    from fairaudit.workflows.job import checked

    job = checked(values, AuditCommand)
    settings = job.settings
    require_folder(settings.output, force, MANIFEST)
    check_templates(settings.templates)
    with progress.shown():
        result = run_audit(job, people_for(settings, extras=job.extras))
        result.save(settings.output, force=force, templates=settings.templates)
    summary, tripping = result._record.summary, gate.gate_of(settings.fail_on)
    _print_summary(summary, settings.output)
    gate.write_junit(
        junit, {settings.filing.system or settings.score: outcomes(summary, tripping or ["fail"])}
    )
    return summary.status in tripping


@with_flags(AuditCommand, only=AuditCommand.model_fields.keys() - {"output"})
def audit(
    data: Annotated[Path | None, typer.Argument(help="The table or grid of scored people.")] = None,
    config: Annotated[Path | None, typer.Option(help="TOML file of settings; flags win.")] = None,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", help="The folder to write. Default: audit.")
    ] = None,
    force: Force = False,
    junit: Junit = None,
    **flags: Any,
) -> None:
    """Audit a score for bias, and write a report.

    With some fair scores, in the column `fair`:

    fairaudit audit people.csv --score risk --attribute age --group sex --fair fair --tolerance 2

    With decisions alone:

    fairaudit audit applicants.csv --score hired --group sex --favourable high --analysis impact
    """
    with gate.reporting_errors(junit):
        values = merged_settings(
            read_config(config) if config else {}, given({"data": data, "output": output, **flags})
        )
        require_roles(values)
        tripped = _audit(values, force, junit)
    if tripped:
        raise typer.Exit(terminal.TRIPPED)


def demo(
    output: Output = Path("demo-audit"),
    no_labels: Annotated[
        bool, typer.Option("--no-labels", help="Judge by a reference broken down by attribute.")
    ] = False,
    force: Force = False,
    templates: Templates = None,
) -> None:
    from fairaudit.workflows.demo import demo_settings, reference_demo_settings

    settings = reference_demo_settings() if no_labels else demo_settings()
    _audit(settings | {"output": output, "templates": templates}, force)
