"""`fairaudit plan` and `fairaudit review`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fairaudit.cli import gate, terminal
from fairaudit.cli.flags import Force, Junit, Output, Templates, given, with_flags
from fairaudit.errors import InputError
from fairaudit.inputs.config import read_config
from fairaudit.inputs.settings import Computing, PlanSettings, Settings, validated

if TYPE_CHECKING:
    from fairaudit.reviews.answer import Answer
    from fairaudit.workflows.plan import Advice


def _advice(advice: "Advice", rounds: int | None) -> str | None:
    """Return in words where the labelling stands, if there is anything to say."""
    if advice.verdict is None:
        return f"This is round {advice.round} of at most {rounds}." if rounds else None
    so_far = f"The {advice.labelled:,} labels so far give the verdict {advice.verdict}."
    more = f"About {advice.more_labels or 0:,} more labels would probably settle it."
    if advice.more_labels == 0:
        return f"{so_far} It is settled, and no more are needed."
    if advice.more_labels is None:
        more = "They are too few to say how many more are needed, or no number would do."
    if rounds and (advice.round or 0) > rounds:
        return f"{so_far} All {rounds} rounds are used, so it stays unsettled."
    if rounds:
        return f"{so_far} Go on with round {advice.round} of at most {rounds}. {more}"
    return (
        f"{so_far} {more} Each further look widens the bands, unless it was planned with --rounds."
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
    if advice := _advice(chosen.advice, chosen.settings.rounds):
        terminal.say(advice)
    if len(chosen.rows):
        with atomic.whole_file(output) as staged:
            tables.write_table(staged, [chosen.sheet(show_score)])
        message = (
            f"Wrote {len(chosen.rows):,} rows to {output}. Have the column 'fair' filled in, "
            "then give the sheet to `fairaudit audit --labels`."
        )
        if chosen.aim:
            message += " Give every round's sheet, with all its columns, to the next `plan` too."
        terminal.say(message)


def _report(answer: "Answer", junit: Path | None) -> None:
    from fairaudit import atomic
    from fairaudit.reviews.layout import MARKDOWN, PAGE

    for news in (news for news in answer.bulletins if news.details):
        style = (
            terminal.STYLES["fail"] if news.trips else terminal.STYLES.get(news.standing, "bold")
        )
        terminal.say(f"{news.model}, {news.period}: {news.standing}", style)
        for sentence in news.details:
            terminal.say(f"- {sentence}")
    if not answer.bulletins:
        terminal.say("No period is due.")
    terminal.say(f"\nHistory: {answer.history / PAGE}")
    terminal.say(f"Summary: {answer.history / MARKDOWN}")
    print(f"Digest: {answer.digest}")
    if junit is not None:
        atomic.write_if_changed(junit, answer.junit.encode())


@with_flags(Computing)
def review(
    config: Annotated[Path, typer.Argument(help="The review's TOML file.")],
    period: Annotated[str | None, typer.Option(help="Only this period, such as 2026-Q4.")] = None,
    every_period: Annotated[
        bool, typer.Option("--all", help="Every period that is due, as without --period.")
    ] = False,
    fail_on: Annotated[
        str | None,
        typer.Option(
            metavar="STATUS",
            help=(
                "Exit with 3 on this status or a worse one, and on an alarm. Default: on fail and "
                "not-assessed."
            ),
        ),
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Review a period again with other inputs.")
    ] = False,
    templates: Templates = None,
    junit: Junit = None,
    **flags: Any,
) -> None:
    from fairaudit.reviews.run import run_review

    with gate.reporting_errors(junit):
        if every_period and period is not None:
            raise InputError("Give --period or --all, not both.")
        settings = given({"fail_on": fail_on, "templates": templates, **flags})
        answer = run_review(config, period, force, settings)
    failed = [outcome for outcome in answer.reviewed if outcome.error]
    for outcome in failed:
        terminal.complain(f"Error in {outcome.model}, {outcome.period}: {outcome.error}")
    _report(answer, junit)
    if failed:
        is_input = all(outcome.bad_input for outcome in failed)
        raise typer.Exit(terminal.BAD_INPUT if is_input else terminal.FAULT)
    if any(bulletin.trips for bulletin in answer.bulletins):
        raise typer.Exit(terminal.TRIPPED)
