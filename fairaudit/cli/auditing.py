"""`fairaudit audit` and `fairaudit demo`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from pydantic import Field

from fairaudit import progress
from fairaudit.cli import gate, terminal
from fairaudit.cli.flags import Force, Junit, Output, Templates, given, with_flags
from fairaudit.inputs.config import merged_settings, read_config
from fairaudit.inputs.settings import Settings, Verdict

if TYPE_CHECKING:
    from fairaudit.evidence.summary import Summary


class AuditCommand(Settings):
    output: Path = Field(Path("audit"), description="The audit folder to write.")
    templates: Path | None = Field(None, description="Folder of templates that override ours.")
    fail_on: Verdict | None = Field(None, description="Exit with 3 on this verdict or a worse one.")


def _print_summary(summary: "Summary", folder: Path) -> None:
    from fairaudit.reports.audit import first_screen, sentences
    from fairaudit.results.manifest import read_manifest

    rows, table = summary.rows, first_screen.verdict_table(summary)
    if (first := sentences.leading(summary)) and first.status:
        terminal.say(
            f"{first.title}: {first.status.upper()}. {first.headline}",
            terminal.STYLES[first.status],
        )
    opening = f"{summary.verdict.upper()}: {sentences.headline(summary)}"
    terminal.say(opening, terminal.STYLES[summary.verdict])
    said = [sentences.largest(summary), *sentences.affected(summary), sentences.average(summary)]
    said += [sentences.certainty(summary)] * (summary.basis not in (None, "labels"))
    for sentence in filter(None, said):
        terminal.say(f"- {sentence}")
    terminal.say(
        f"{rows['used']:,} of {rows['read']:,} rows used, {rows['labelled']:,} labelled.\n"
    )
    if summary.verdict != "not-assessed":
        terminal.table(table.columns, table.rows)
        terminal.say()
    for title, status, headline in first_screen.tests_of(summary):
        terminal.say(f"{title}: {status}. {headline}\n")
    for finding in summary.findings:
        terminal.say(f"{finding.severity.capitalize()} [{finding.code}]: {finding.message}")
    if summary.findings:
        terminal.say()
    terminal.say(f"{sentences.next_step(summary)} {sentences.correction_advice(summary)}")
    print(f"\nDigest: {read_manifest(folder).digest}")
    print(f"Report: {(folder / 'report.html').resolve().as_uri()}")


def _audit(values: dict[str, object], force: bool, junit: Path | None = None) -> None:
    from fairaudit.atomic import require_folder
    from fairaudit.reports.html import check_templates
    from fairaudit.results.manifest import MANIFEST
    from fairaudit.workflows.audit import people_for, run_audit
    from fairaudit.workflows.job import checked

    job = checked(values, AuditCommand)
    settings = job.settings
    require_folder(settings.output, force, MANIFEST)
    check_templates(settings.templates)
    gate.require_junit(junit)
    with progress.shown():
        result = run_audit(job, people_for(settings))
        result.save(settings.output, force=force, templates=settings.templates)
    summary, tripping = result._record.summary, gate.gate_of(settings.fail_on)
    _print_summary(summary, settings.output)
    gate.write_junit(junit, {settings.filing.system or settings.score: summary}, tripping)
    if gate.trips(summary, tripping):
        raise typer.Exit(terminal.TRIPPED)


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
    from_file = read_config(config) if config else {}
    _audit(
        merged_settings(from_file, given({"data": data, "output": output, **flags})), force, junit
    )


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
