"""How every subcommand parses and lists its flags."""

from copy import copy
from typing import Any

from typer.core import TyperCommand, TyperOption

from fairaudit.errors import InputError, listed


class Command(TyperCommand):
    """A subcommand that refuses repeated flags, and prints plain help."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Refuse a second value for a flag that takes one, since the first would be lost."""
        single = [
            param for param in self.params if isinstance(param, TyperOption) and not param.multiple
        ]
        parser = self.make_parser(ctx)
        for option in map(copy, single):
            option.multiple = True
            option.add_to_parser(parser, ctx)
        parsed = parser.parse_args(list(args))[0]
        for option in single:
            if len(values := dict.fromkeys(parsed.get(option.name or "", ()))) > 1:
                flag = "/".join([option.opts[-1], *option.secondary_opts])
                raise InputError(f"{flag} takes one value, but was given {listed(values)}.")
        return super().parse_args(ctx, args)

    def format_options(self, ctx: Any, formatter: Any) -> None:
        """List the flags under their headings, without the time that importing rich takes."""
        sections: dict[str, list[tuple[str, str]]] = {}
        for param in self.get_params(ctx):
            if record := param.get_help_record(ctx):
                heading = getattr(param, "rich_help_panel", None)
                sections.setdefault(heading or f"{param.param_type_name.title()}s", []).append(
                    record
                )
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records)
