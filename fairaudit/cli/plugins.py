"""`fairaudit plugins`, with `new` and `check`. Listing imports no component."""

from pathlib import Path
from typing import Annotated

import typer

from fairaudit.cli import terminal
from fairaudit.cli.command import Command
from fairaudit.cli.flags import Assignments
from fairaudit.contract.records import SPECS, plural
from fairaudit.inputs.config import parsed_options
from fairaudit.registry import BUILT_IN, RegistryEntry, discover

KINDS = "|".join(SPECS)

plugins = typer.Typer(invoke_without_command=True, rich_markup_mode=None)


def _describe(entry: RegistryEntry, clashes: bool) -> None:
    """Print a component and its options. One whose name `clashes` gets its distribution too."""
    spec = entry.spec
    name = f"{entry.distribution}:{spec.name}" if clashes else spec.name
    provider = "" if entry.distribution == BUILT_IN else f" ({entry.distribution} {entry.version})"
    needs = f" Needs: {', '.join(spec.needs)}." if spec.needs else ""
    terminal.say(f"  {name}{provider}: {spec.summary}{needs}")
    for option, field in spec.options.model_fields.items():
        default = (
            "(required)" if field.is_required() else field.get_default(call_default_factory=True)
        )
        terminal.say(f"      {option} = {default}  {field.description or ''}".rstrip(), "dim")


@plugins.callback()
def listing(context: typer.Context) -> None:
    if context.invoked_subcommand:
        return
    registry = discover()
    for kind in SPECS:
        terminal.say(plural(kind).capitalize(), "bold")
        entries = [entry for entry in registry.entries if entry.spec.kind == kind]
        for entry in entries:
            _describe(entry, sum(other.spec.name == entry.spec.name for other in entries) > 1)
        terminal.say()
    for plugin, error in registry.broken.items():
        terminal.say(f"Broken: {plugin} did not load. {error}", "red")


@plugins.command(cls=Command)
def new(
    name: Annotated[str, typer.Argument(help="The component's name, such as my-smoother.")],
    kind: Annotated[str, typer.Option(metavar=KINDS, help="What it is.")],
    output: Annotated[
        Path | None, typer.Option("-o", "--output", help="Folder to write. Default: the name.")
    ] = None,
) -> None:
    """Start an installable plugin package, with a working component and its test."""
    from fairaudit.workflows.scaffold import new_plugin

    folder = output or Path(name)
    commands = new_plugin(name, kind, folder)
    terminal.say(f"Wrote {folder}. Next:")
    for step in (
        f"pip install -e {folder.resolve()}",
        f"fairaudit plugins check {name}",
        *commands,
    ):
        terminal.say(f"  {step}")


@plugins.command(cls=Command)
def check(
    name: Annotated[str, typer.Argument(help="A component, or a distribution for all of its own.")],
    kind: Annotated[str | None, typer.Option(metavar=KINDS, help="Only this kind.")] = None,
    options: Assignments = None,
) -> None:
    """Run the conformance checks. Exits with 1 if any fails."""
    from fairaudit.testing import checks_for

    failed = 0
    for conformance_check in checks_for(name, kind=kind, options=parsed_options(options or [])):
        try:
            conformance_check()
        except AssertionError as error:
            failed += 1
            terminal.say(f"FAILED  {error}", "red")
        else:
            terminal.say(f"ok      {conformance_check}")
    if failed:
        raise typer.Exit(terminal.FAULT)
