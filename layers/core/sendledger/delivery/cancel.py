from sendledger.admin.queries import find_message
from sendledger.delivery.process import tidy
from sendledger.delivery.work import Work
from sendledger.domain import send_rules
from sendledger.domain.errors import Conflict
from sendledger.domain.message import Message


def cancel(work: Work, id: str) -> Message:
    """The cancel and the send's claim are writes to one record, so exactly one of them wins."""
    stored = work.change(find_message(work, id), send_rules.cancel)
    if stored.message.litter:
        with work.best_effort("deleting content", message_id=id):
            stored = tidy(work, stored)
    if stored.message.state != "cancelled":
        raise Conflict(
            "not_cancellable", f"It is {stored.message.state}. Only a queued message can be cancelled."
        )
    return stored.message
