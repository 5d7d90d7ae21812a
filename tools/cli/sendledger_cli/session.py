"""What every command is given: the global options, a client, and somewhere to print."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Any

import typer

from sendledger_cli.errors import CommandError, ExitCode, InputError
from sendledger_cli.output import Output
from sendledger_client import ApiError, Client, NoAnswer, SendledgerError, Stack

_BULK_RETRIES = 8  # Between half a minute and a minute of pauses.


def _global(*names: str, help: str) -> Any:
    return typer.Option(*names, help=help, rich_help_panel="Global options", show_default=False)


@dataclass
class GlobalOptions:
    url: Annotated[str | None, _global(help="The API's URL. Else SENDLEDGER_URL.")] = None
    stack: Annotated[str | None, _global(help="The stack's name. Else sendledger.")] = None
    key: Annotated[str | None, _global(help="An API key. Else SENDLEDGER_API_KEY, else AWS credentials.")] = (
        None
    )
    region: Annotated[str | None, _global(help="The stack's AWS region.")] = None
    profile: Annotated[str | None, _global(help="An AWS profile.")] = None
    as_json: Annotated[bool, _global("--json", help="Print the result as JSON.")] = False


@dataclass
class Session:
    options: GlobalOptions
    out: Output
    context: typer.Context = field(repr=False)

    @functools.cached_property
    def client(self) -> Client:
        return self._connect()

    @functools.cached_property
    def bulk_client(self) -> Client:
        """For thousands of calls, which a new account's small Lambda quota will throttle."""
        return self._connect(_BULK_RETRIES)

    def _connect(self, busy_retries: int | None = None) -> Client:
        given = self.options
        client = Client(
            given.url,
            stack=given.stack,
            key=given.key,
            region=given.region,
            profile=given.profile,
            busy_retries=busy_retries,
        )
        return self.context.with_resource(client)

    @property
    def stack(self) -> Stack:
        """For work done straight on AWS, which must not reach another stack than the URL's by accident."""
        if not self.client.uses_stack:
            raise InputError(
                "This command works on a deployed stack with your AWS credentials, not through a URL. "
                "Name the stack with --stack. The local stack takes `sendledger dev --config FILE` "
                "and needs no keys."
            )
        return self.client.stack


def command(run: Callable[..., ExitCode | None]) -> Callable[..., None]:
    """Makes a Typer command, or a group's callback, of `run(session, ...)`.

    Each level takes the global options, so they work before or after the subcommand.
    """
    shared = inspect.signature(GlobalOptions).parameters

    @functools.wraps(run)
    def wrapper(context: typer.Context, **arguments: Any) -> None:
        options = context.ensure_object(GlobalOptions)
        for name in shared:
            if value := arguments.pop(name):
                setattr(options, name, value)
        session = Session(options, Output(options.as_json), context)
        try:
            code = run(session, **arguments)
        except (CommandError, SendledgerError) as error:
            code = _report(session.out, error)
        if code:
            raise typer.Exit(code)

    _, *own = inspect.signature(run).parameters.values()
    context = inspect.Parameter("context", inspect.Parameter.KEYWORD_ONLY, annotation=typer.Context)
    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (context, *own, *shared.values())]
    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {each.name: each.annotation for each in parameters}
    return wrapper


def group(help: str) -> typer.Typer:
    return typer.Typer(
        callback=command(lambda session: None),
        help=help,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )


def _report(out: Output, error: CommandError | SendledgerError) -> ExitCode:
    out.note(f"Error: {error}", "red")
    details: dict[str, object] = {"detail": str(error)}
    code = error.exit_code if isinstance(error, CommandError) else ExitCode.FAILED
    if isinstance(error, ApiError):
        details = error.problem.model_dump()
        if error.status in (400, 413, 422) or error.code == "template_not_found":
            code = ExitCode.BAD_INPUT
    if isinstance(error, NoAnswer):
        code = ExitCode.NO_ANSWER
        if len(error.idempotency_keys) == 1:
            [key] = error.idempotency_keys
            details["idempotency_key"] = key
            out.note(f"The message may have been recorded. To repeat safely, add: --idempotency-key {key}")
    out.data({"error": details})
    return code
