"""The `fairaudit` command. Only the subcommand that runs is imported, so that help is instant."""

import atexit
import gc
import re
import sys
from importlib import import_module
from typing import Annotated

import typer

from fairaudit.cli import terminal
from fairaudit.cli.command import Command
from fairaudit.errors import InputError, PluginError
from fairaudit.version import __version__

COMMANDS = {
    "demo": ("auditing", "Audit the built-in real table."),
    "audit": ("auditing", "Measure the bias, fit the correction, write the audit folder."),
    "report": ("stored", "Render the reports again from a stored audit."),
    "verify": ("stored", "Check an audit folder or a review history for changes."),
    "apply": ("stored", "Correct new rows, or score them with the alternative."),
    "export": ("stored", "Write the correction alone, as .safetensors or .onnx."),
    "forget": ("stored", "Remove people's rows from an audit or a history."),
    "plan": ("monitoring", "Choose whom to label."),
    "review": ("monitoring", "Run one scheduled review and compare it with the earlier ones."),
    "simulate": ("research", "Write a scenario with a known truth as files."),
    "study": ("research", "Run a sweep over methods, label shares and seeds."),
    "plugins": ("plugins", "List, start and check components."),
}


def _version(wanted: bool) -> None:
    if wanted:
        terminal.say(f"fairaudit {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, help="Show the version.")
    ] = False,
) -> None:
    """Audit a continuous score for bias along continuous attributes, and correct it.

    Exit codes: 0 done, 1 a fault of ours or a plugin's, 2 bad input, 3 the gate tripped or
    verify found a difference.
    """


def application(wanted: str | None) -> typer.Typer:
    """Return the app. Only the `wanted` subcommand is imported, and the others are stand-ins."""
    app = typer.Typer(
        callback=_root,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    for name, (module, summary) in COMMANDS.items():
        command = (
            getattr(import_module(f"fairaudit.cli.{module}"), name)
            if name == wanted
            else lambda: None
        )
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, help=summary)
        else:
            app.command(name, cls=Command, help=command.__doc__ or summary, short_help=summary)(
                command
            )
    return app


def main() -> None:
    """Run the command with the process's arguments."""
    # Importing torch makes a great many lasting objects, which the collector need not rescan.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    run(sys.argv[1:])


def _with_bounds_joined(arguments: list[str]) -> list[str]:
    """Rewrite `--bounds 0 100` as `--bounds 0,100`."""
    start = arguments.index("--bounds") + 1 if "--bounds" in arguments else len(arguments)
    ends = arguments[start : start + 2]
    if len(ends) == 2 and all(re.fullmatch(r"[+-]?([\d.]+(e[+-]?\d+)?|inf)", end) for end in ends):
        return [*arguments[:start], ",".join(ends), *arguments[start + 2 :]]
    return arguments


def run(arguments: list[str]) -> None:
    """Run the command, and turn an error that users can meet into a message and an exit code."""
    arguments = _with_bounds_joined(arguments)
    wanted = next((word for word in arguments if not word.startswith("-")), None)
    try:
        application(wanted)(arguments, prog_name="fairaudit")
    except (InputError, PluginError) as error:
        terminal.complain(f"Error: {error}")
        sys.exit(terminal.BAD_INPUT if isinstance(error, InputError) else terminal.FAULT)
