"""Repeat a message that is in doubt, though it may have gone out?

The API repeats it at every request. So a form names the latest repeat that its page knew of, and does nothing
once there is a later one: after a double click, Back, a lost answer or a second operator.
"""

import threading

from sendledger_client import Message, SendledgerError
from sendledger_console import links, replies, resending
from sendledger_console.failures import Failure, failed_action
from sendledger_console.pages.message import show_failure
from sendledger_console.replies import Reply
from sendledger_console.rows import rows_of
from sendledger_console.visit import Visit

_one_at_a_time = threading.Lock()
_MAY_HAVE_GONE = "No answer came, so it may or may not have been sent again. Its timeline will say."


def confirm(visit: Visit, message_id: str) -> Reply:
    message = visit.client.get(message_id)
    [row] = rows_of(visit, [message])
    obstacle = resending.obstacle_to_repeat(visit, message)
    return visit.page("send_anyway", row=row, latest=_latest_repeat(message), obstacle=obstacle)


def send(visit: Visit, message_id: str) -> Reply:
    try:
        with _one_at_a_time:
            if _latest_repeat(visit.client.get(message_id)) == visit.field("latest"):
                visit.client.send_anyway(message_id)
    except SendledgerError as error:
        failure = failed_action(error, "sent again")
        if failure.may_have_happened:
            failure = Failure(failure.status, _MAY_HAVE_GONE, may_have_happened=True)
        return show_failure(visit, message_id, failure)
    return replies.redirect(links.message(message_id))


def _latest_repeat(message: Message) -> str:
    times = [entry.at for entry in message.timeline if entry.type == "send_anyway"]
    return f"{len(times)} {times[-1].isoformat()}" if times else ""
