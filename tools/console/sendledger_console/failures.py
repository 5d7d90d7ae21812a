"""Why a request could not be met, as a page tells its reader."""

from typing import NamedTuple

from sendledger_client import ApiError, NoAnswer, SendledgerError


class Failure(NamedTuple):
    status: int
    words: str
    may_have_happened: bool = False

    @property
    def may_pass(self) -> bool:
        """Whether the same request is worth making again."""
        return self.status >= 500


REFUSED = Failure(403, "The stack refuses these credentials. Check that they are current, and have a role.")


def failure_of(error: SendledgerError) -> Failure:
    if isinstance(error, ApiError) and error.status == 401:
        return REFUSED
    if isinstance(error, ApiError):
        return Failure(error.status, error.problem.detail)
    return Failure(502, str(error))


def failed_action(error: SendledgerError, done: str) -> Failure:
    """`done` is the action's past participle. With no answer, the action may well have happened."""
    status, cause, _ = failure_of(error)
    if isinstance(error, NoAnswer):
        words = f"It may or may not have been {done}, and it is safe to try again. {cause}"
        return Failure(status, words, may_have_happened=True)
    return Failure(status, f"It was not {done}. {cause}")
