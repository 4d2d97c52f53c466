"""`fairaudit plan` and `fairaudit review`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fairaudit import progress
from fairaudit.cli import terminal
from fairaudit.cli.flags import Force, Output, Templates, given, with_flags
from fairaudit.inputs.config import read_config
from fairaudit.inputs.settings import VERDICTS, Computing, PlanSettings, Settings, validated

if TYPE_CHECKING:
    from fairaudit.workflows.plan import Advice

DEFAULT_GATE = ("fail", "not-assessed")


def _advice(advice: "Advice") -> str | None:
    if advice.verdict is None:
        return None
    so_far = f"The {advice.labelled:,} labels so far give the verdict {advice.verdict}."
    if advice.more_labels is None:
        return f"{so_far} They are too few to say how many more are needed, or no number would do."
    if advice.more_labels == 0:
        return f"{so_far} No more are needed."
    return (
        f"{so_far} About {advice.more_labels:,} more labels would probably settle it. "
        "Get them in one round: each further look adds to the chance of a wrong verdict."
    )


@with_flags(PlanSettings)
def plan(
    data: Annotated[Path | None, typer.Argument(help="The table of scored people.")] = None,
    config: Annotated[Path | None, typer.Option(help="An audit's TOML file; flags win.")] = None,
    output: Output = Path("to-label.csv"),
    show_score: Annotated[
        bool, typer.Option("--show-score", help="Put the model's score on the sheet.")
    ] = False,
    force: Force = False,
    **flags: Any,
) -> None:
    from fairaudit import atomic
    from fairaudit.results import tables
    from fairaudit.workflows.plan import make_plan

    for_audit_only = {*Settings.model_fields, "output", "templates", "fail_on"} - {
        *PlanSettings.model_fields
    }
    from_file = {
        k: v for k, v in (read_config(config) if config else {}).items() if k not in for_audit_only
    }
    settings = validated(PlanSettings, from_file | given({"data": data, **flags}))
    tables.require_output(output, force, [settings.data, settings.labels])
    chosen = make_plan(settings)
    if advice := _advice(chosen.advice):
        terminal.say(advice)
    if len(chosen.rows):
        with atomic.whole_file(output) as staged:
            tables.write_table(staged, [chosen.sheet(show_score)])
        terminal.say(
            f"Wrote {len(chosen.rows):,} rows to {output}. Have the column 'fair' filled in, "
            "then give the sheet to `fairaudit audit --labels`."
        )


@with_flags(Computing)
def review(
    config: Annotated[Path, typer.Argument(help="The review's TOML file.")],
    period: Annotated[str, typer.Option(help="The period's name, such as 2026-Q4.")],
    fail_on: Annotated[
        str | None,
        typer.Option(
            metavar="VERDICT",
            help="Exit with 3 on this verdict or a worse one. Default: on fail and not-assessed.",
        ),
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Review a period again with other inputs.")
    ] = False,
    templates: Templates = None,
    **flags: Any,
) -> None:
    from fairaudit.workflows.review import run as workflow
    from fairaudit.workflows.review.config import read_review

    settings, jobs = read_review(
        config, period, force, given({"fail_on": fail_on, "templates": templates, **flags})
    )
    with progress.shown():
        reviewed = workflow.review(settings, jobs)
    for one in reviewed:
        news = one.news
        if news.verdict is None:
            terminal.complain(f"Error in {news.name}: {news.error}")
            continue
        again = " (already reviewed with these inputs; nothing was added)" if one.unchanged else ""
        terminal.say(f"{news.name}, {period}: {news.verdict}{again}", terminal.STYLES[news.verdict])
        for sentence in news.sentences:
            terminal.say(f"- {sentence}")
    terminal.say(f"\nHistory: {settings.history / workflow.PAGE}")
    terminal.say(f"Summary: {settings.history / workflow.MARKDOWN}")
    if failed := [one for one in reviewed if one.news.error]:
        raise typer.Exit(
            terminal.BAD_INPUT if all(one.bad_input for one in failed) else terminal.FAULT
        )
    gate = VERDICTS[VERDICTS.index(settings.fail_on) :] if settings.fail_on else DEFAULT_GATE
    if any(one.news.verdict in gate for one in reviewed):
        raise typer.Exit(terminal.TRIPPED)
