"""`fairaudit simulate` and `fairaudit study`."""

from typing import Annotated, Any

import typer

from fairaudit import progress
from fairaudit.cli import terminal
from fairaudit.cli.flags import Assignments, Force, Output, Templates, given, with_flags
from fairaudit.errors import InputError
from fairaudit.inputs.config import parsed_options
from fairaudit.inputs.settings import Computing, Method, validated
from fairaudit.registry import discover

TRAINING = ("epochs", "learning_rate", "distance_weight", "device", "options")


def simulate(
    scenario: Annotated[str, typer.Argument(help="A generator; `fairaudit plugins` lists them.")],
    output: Output,
    labels: Annotated[
        int | None, typer.Option(help="Rows to label. Default: 1%, and at least 100.")
    ] = None,
    period: Annotated[int, typer.Option(help="Which period of a scenario that has several.")] = 1,
    seed: Annotated[int, typer.Option(min=0, help="Seed of every random choice.")] = 0,
    options: Assignments = None,
    force: Force = False,
) -> None:
    from fairaudit.studies import scenarios

    assigned = parsed_options(options or [])
    generator = discover().choose("generator", scenario, assigned)
    if other := assigned.keys() - {scenario, generator.spec.name}:
        raise InputError(
            f"Options were given for {other.pop()!r}, but the scenario is {scenario!r}."
        )
    scenarios.simulate(generator, output, labels=labels, period=period, seed=seed, force=force)
    terminal.say(f"Wrote {output}. Audit it with: fairaudit audit --config {output / 'audit.toml'}")


@with_flags(Method, Computing, only=[*TRAINING, *Computing.model_fields])
def study(
    name: Annotated[
        str, typer.Argument(help="paper-1d, paper-2d, paper-table1, paper-drift, or a TOML file.")
    ],
    output: Output,
    quick: Annotated[
        bool, typer.Option("--quick", help="A small size that runs in seconds.")
    ] = False,
    seeds: Annotated[
        int | None, typer.Option(help="How many seeds to run, for every method.")
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Recompute every cell instead of resuming.")
    ] = False,
    templates: Templates = None,
    **flags: Any,
) -> None:
    from fairaudit.studies.config import read_study
    from fairaudit.studies.report import QUICK
    from fairaudit.studies.run import run_study
    from fairaudit.studies.tables import errors_table, means

    values = given({"seeds": seeds, **flags})
    computing = validated(Computing, {key: values.pop(key, None) for key in Computing.model_fields})
    settings, overrides = read_study(name, quick, values)
    with progress.shown():
        finished = run_study(
            settings, overrides, output, computing, quick=quick, force=force, templates=templates
        )
    for scenario, rows in means(finished.cube).groupby("scenario", sort=False):
        table = errors_table(
            rows, [figure for figure in settings.published if figure.scenario == scenario]
        )
        terminal.say(scenario, "bold")
        terminal.table(table.columns, table.rows)
        terminal.say()
    if quick:
        terminal.say(QUICK, "bold")
    terminal.say(f"Report: {output / 'report.html'}")
