"""Failures that a user can cause and mend, and the exit codes that tell them apart."""

from enum import IntEnum


class ExitCode(IntEnum):
    OK = 0
    FAILED = 1
    BAD_INPUT = 2  # Typer's own code for a wrong option.
    NOT_DELIVERED = 3
    NOT_KNOWN = 4
    NO_ANSWER = 5
    NOT_SUPPRESSED = 6


class CommandError(Exception):
    """Shown as a plain message, with no traceback."""

    def __init__(self, detail: str, exit_code: ExitCode = ExitCode.FAILED) -> None:
        super().__init__(detail)
        self.exit_code = exit_code


class InputError(CommandError):
    """An option or a file is wrong, and nothing was done."""

    def __init__(self, detail: str) -> None:
        super().__init__(detail, ExitCode.BAD_INPUT)
