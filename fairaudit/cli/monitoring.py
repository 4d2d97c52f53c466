"""`fairaudit plan` and `fairaudit review`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fairaudit import progress
from fairaudit.cli import gate, terminal
from fairaudit.cli.flags import Force, Junit, Output, Templates, given, with_flags
from fairaudit.errors import InputError
from fairaudit.inputs.config import read_config
from fairaudit.inputs.settings import Computing, PlanSettings, Settings, validated

if TYPE_CHECKING:
    from fairaudit.reviews.model import Reviewed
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


def _print_review(one: "Reviewed") -> None:
    from fairaudit.reviews import sentences
    from fairaudit.reviews.history import History
    from fairaudit.reviews.timeline import Timeline

    if one.folder is None:
        terminal.complain(f"Error in {one.model}, {one.period}: {one.error}")
        return
    timeline = Timeline.of(History(one.folder.parents[1]))
    again = " (already reviewed with these inputs; nothing was added)" * one.unchanged
    for at, now in enumerate(timeline.periods):
        if now.period == one.period:
            opening = f"{one.model}, {one.period}: {sentences.outcome(now)}{again}"
            terminal.say(opening, terminal.STYLES[now.summary.verdict])
            for sentence in sentences.period_sentences(timeline, at):
                terminal.say(f"- {sentence}")


@with_flags(Computing)
def review(
    config: Annotated[Path, typer.Argument(help="The review's TOML file.")],
    period: Annotated[str | None, typer.Option(help="The period's name, such as 2026-Q4.")] = None,
    every_period: Annotated[
        bool, typer.Option("--all", help="Review every period of a dated table.")
    ] = False,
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
    junit: Junit = None,
    **flags: Any,
) -> None:
    from fairaudit.reviews import seal
    from fairaudit.reviews.config import read_review
    from fairaudit.reviews.history import Entry
    from fairaudit.reviews.run import review_models

    if every_period == (period is not None):
        raise InputError("Give either --period or --all.")
    settings, jobs = read_review(
        config, period, force, given({"fail_on": fail_on, "templates": templates, **flags})
    )
    gate.require_junit(junit)
    with progress.shown():
        reviewed = review_models(settings, jobs)
    # An old period that failed long ago should not trip every later run.
    latest = {one.model: one for one in reviewed}.values()
    news = [one for one in reviewed if not one.unchanged or one in latest]
    for one in news:
        _print_review(one)
    terminal.say(f"\nHistory: {settings.history / seal.PAGE}")
    terminal.say(f"Summary: {settings.history / seal.MARKDOWN}")
    print(f"Digest: {(seal.read_seal(settings.history) or seal.Seal()).digest}")
    audits = {
        f"{one.model} {one.period}": Entry(one.folder).summary if one.folder else one.notice or ""
        for one in news
    }
    tripping = gate.gate_of(settings.fail_on, DEFAULT_GATE)
    gate.write_junit(junit, audits, tripping)
    if failed := [one for one in reviewed if one.error]:
        raise typer.Exit(
            terminal.BAD_INPUT if all(one.bad_input for one in failed) else terminal.FAULT
        )
    if any(gate.trips(one, tripping) for one in audits.values() if not isinstance(one, str)):
        raise typer.Exit(terminal.TRIPPED)
