"""Help that reads as other commands' does: `--attach FILE`, where Typer prints `--attach <list[Path]>`."""

from datetime import datetime
from pathlib import Path
from typing import Any

from typer.core import TyperArgument, TyperGroup, TyperOption

_BY_TYPE = {int: "N", Path: "FILE", datetime: "YYYY-MM-DD"}


class _Option(TyperOption):
    def display_type_rich(self, ctx: Any) -> str | None:
        """The option's `metavar`, its choices, a word for its type, or else the last word of its name."""
        if self.is_flag or self.metavar:
            return self.metavar
        value = self.type_descriptor
        if value.choices:
            return "|".join(value.choices)
        kind = value.item_type if value.is_variadic else value.annotation
        return _BY_TYPE.get(kind) or self.opts[0].rpartition("-")[2].upper()

    def _get_number_range_help_str(self) -> None:
        return None


class _Argument(TyperArgument):
    @property
    def display_name_raw(self) -> str:
        return self.metavar or self.name.upper()

    def display_type_rich(self, ctx: Any) -> str:
        return "|".join(self.type_descriptor.choices or ())

    def get_usage_pieces(self, ctx: Any) -> list[str]:
        return [piece.replace("{", "").replace("}", "") for piece in super().get_usage_pieces(ctx)]


def use_plain_help(command: Any, ctx: Any) -> None:
    """For the command and all below it. Typer has no setting for the classes of its parameters."""
    for parameter in command.get_params(ctx):
        parameter.__class__ = _Argument if isinstance(parameter, TyperArgument) else _Option
    if isinstance(command, TyperGroup):
        for subcommand in command.commands.values():
            use_plain_help(subcommand, ctx)
