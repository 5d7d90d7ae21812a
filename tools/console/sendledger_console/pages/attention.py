"""Which messages does somebody have to look into?"""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

from sendledger_client import SendledgerError
from sendledger_console import links, replies, resending
from sendledger_console.failures import failed_action
from sendledger_console.pages.message import show_failure
from sendledger_console.paging import paged
from sendledger_console.replies import Reply
from sendledger_console.rows import rows_of
from sendledger_console.visit import Visit

_PAGE_SIZE = 25  # Each row's recipient is looked up, to see whether a resend could go.
_THREADS = 4


def show(visit: Visit) -> Reply:
    dismissed = visit.fields.pop("dismissed", None)  # Said once, and not carried to the next page.
    listed = paged(visit, partial(visit.client.messages_page, needs_attention=True), _PAGE_SIZE)
    with ThreadPoolExecutor(_THREADS) as pool:
        allowed = list(pool.map(partial(resending.may_resend, visit), listed.items))
    return visit.page(
        "attention",
        listed=listed,
        rows=rows_of(visit, listed.items),
        resendable={message.id for message, may in zip(listed.items, allowed, strict=True) if may},
        dismissed=dismissed and visit.client.get(dismissed),
    )


def dismiss(visit: Visit, message_id: str) -> Reply:
    try:
        visit.client.dismiss(message_id)
    except SendledgerError as error:
        return show_failure(visit, message_id, failed_action(error, "dismissed"))
    return replies.redirect(links.link("/attention", dismissed=message_id, cursor=visit.field("cursor")))


def undismiss(visit: Visit, message_id: str) -> Reply:
    try:
        visit.client.undismiss(message_id)
    except SendledgerError as error:
        return show_failure(visit, message_id, failed_action(error, "put back"))
    return replies.redirect("/attention")
