"""The `sendledger` command."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from typing import Annotated, Any, cast

import typer
from typer.core import TyperGroup
from typer.main import get_group

from sendledger_cli.help import use_plain_help
from sendledger_cli.output import Output
from sendledger_cli.session import Session, command, group

# By the help's panel: each command's function or group, in `commands`.
_COMMANDS = {
    "Messages": {
        "send": "send.send",
        "status": "messages.status",
        "list": "messages.list_messages",
        "content": "messages.content",
        "cancel": "messages.cancel",
        "resend": "messages.resend",
        "send-anyway": "send_anyway.send_anyway",
        "events": "events.events",
        "dismiss": "messages.dismiss",
        "export": "export.export",
        "console": "console.console",
        "smtp": "smtp.smtp",
    },
    "Lists and templates": {
        "erase": "operations.erase",
        "suppressions": "suppressions.app",
        "templates": "templates.app",
    },
    "The stack": {
        "configure": "configure.configure",
        "doctor": "doctor.doctor",
        "pause": "operations.pause",
        "resume": "operations.resume",
        "runs": "operations.runs",
        "audit": "audit.audit",
        "usage": "operations.usage",
        "restore": "restore.restore",
        "rebuild": "operations.rebuild",
        "keys": "keys.app",
        "apps": "apps.app",
        "users": "users.app",
    },
    "On this machine": {"dev": "local.dev", "demo": "local.demo"},
}


class _Commands(Mapping[str, Any]):
    """Loads a command when it is first asked for. To load them all would slow every start."""

    def __init__(self) -> None:
        self._places = {
            name: (panel, path) for panel, paths in _COMMANDS.items() for name, path in paths.items()
        }
        self._loaded: dict[str, Any] = {}

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, name: str) -> Any:
        if name not in self._loaded:
            panel, path = self._places[name]
            module, attribute = path.split(".")
            member = getattr(import_module(f"sendledger_cli.commands.{module}"), attribute)
            holder = typer.Typer()
            if isinstance(member, typer.Typer):
                holder.add_typer(member, name=name, rich_help_panel=panel)
            else:
                holder.command(name, rich_help_panel=panel)(command(member))
            self._loaded[name] = loaded = get_group(holder).commands[name]
            use_plain_help(loaded, typer.Context(loaded))
        return self._loaded[name]


class _Root(TyperGroup):
    """Typer refuses a wrong option before any command runs, and --json promises a document even then."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        use_plain_help(self, typer.Context(self))
        self.commands = cast(Any, _Commands())

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        self._as_json = "--json" in args
        with self._refusals():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        with self._refusals():
            return super().invoke(ctx)

    @contextmanager
    def _refusals(self) -> Iterator[None]:
        try:
            yield
        except typer.TyperException as error:
            Output(self._as_json).data({"error": {"detail": error.format_message()}})
            raise


def _show_version(asked: bool) -> None:
    if asked:
        from importlib import metadata

        print(f"sendledger {metadata.version('sendledger')}")
        raise typer.Exit


app = group("Transactional email and SMS, with a known outcome for every message.")


@app.callback(cls=_Root)
@command
def _root(
    session: Session,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass
