"""`fairaudit audit` and `fairaudit demo`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import Field

from fairaudit import progress
from fairaudit.cli import terminal
from fairaudit.cli.flags import Force, Output, Templates, given, with_flags
from fairaudit.inputs.config import merged_settings, read_config
from fairaudit.inputs.settings import VERDICTS, Settings, Verdict


class AuditCommand(Settings):
    output: Path = Field(Path("audit"), description="The audit folder to write.")
    templates: Path | None = Field(None, description="Folder of templates that override ours.")
    fail_on: Verdict | None = Field(None, description="Exit with 3 on this verdict or a worse one.")


def _print_summary(summary: dict[str, Any], folder: Path) -> None:
    from fairaudit.reports.audit import verdict

    rows, table = summary["rows"], verdict.verdict_table(summary)
    terminal.say(
        f"{summary['verdict'].upper()}: {verdict.headline(summary)}",
        terminal.STYLES[summary["verdict"]],
    )
    for sentence in verdict.affected(summary):
        terminal.say(f"- {sentence}")
    terminal.say(
        f"{rows['used']:,} of {rows['read']:,} rows used, {rows['labelled']:,} labelled.\n"
    )
    terminal.table(table.columns, table.rows)
    terminal.say()
    for finding in summary["findings"]:
        terminal.say(
            f"{finding['severity'].capitalize()} [{finding['code']}]: {finding['message']}"
        )
    terminal.say(f"\n{verdict.next_step(summary)}")
    print(f"\nReport: {(folder / 'report.html').resolve().as_uri()}")


def _audit(values: dict[str, Any], force: bool) -> None:
    from fairaudit.atomic import require_folder
    from fairaudit.reports.html import check_templates
    from fairaudit.results.manifest import MANIFEST
    from fairaudit.workflows.audit import people_for, run_audit
    from fairaudit.workflows.job import checked

    job = checked(values, AuditCommand)
    settings = job.settings
    require_folder(settings.output, force, MANIFEST)
    check_templates(settings.templates)
    with progress.shown():
        result = run_audit(job, people_for(settings))
        result.save(settings.output, force=force, templates=settings.templates)
    _print_summary(result.summary, settings.output)
    gate = VERDICTS[VERDICTS.index(settings.fail_on) :] if settings.fail_on else ()
    if any(verdict in gate for verdict in result._record.summary.gated().values()):
        raise typer.Exit(terminal.TRIPPED)


@with_flags(AuditCommand, only=AuditCommand.model_fields.keys() - {"output"})
def audit(
    data: Annotated[Path | None, typer.Argument(help="The table or grid of scored people.")] = None,
    config: Annotated[Path | None, typer.Option(help="TOML file of settings; flags win.")] = None,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", help="The folder to write. Default: audit.")
    ] = None,
    force: Force = False,
    **flags: Any,
) -> None:
    from_file = read_config(config) if config else {}
    _audit(merged_settings(from_file, given({"data": data, "output": output, **flags})), force)


def demo(
    output: Output = Path("demo-audit"), force: Force = False, templates: Templates = None
) -> None:
    from fairaudit.workflows.demo import demo_settings

    _audit(demo_settings() | {"output": output, "templates": templates}, force)
