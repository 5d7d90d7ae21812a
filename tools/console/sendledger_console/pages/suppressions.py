"""Who is blocked, and why? Adding an entry, and lifting one after a confirmation."""

from sendledger_client import SendledgerError
from sendledger_console import links, replies
from sendledger_console.failures import Failure, failed_action
from sendledger_console.paging import paged
from sendledger_console.replies import Reply
from sendledger_console.visit import Visit
from sendledger_contract.responses import Suppression, SuppressionPage
from sendledger_contract.suppression_kinds import OWN_REASONS
from sendledger_explain.pasted import only_address
from sendledger_explain.words.suppressions import AT_A_PROVIDER

_CHANGED = "Nothing was removed: the address has gained an entry since you opened this page. Read it again."


def show(visit: Visit) -> Reply:
    if visit.field("address"):
        return replies.redirect(links.link("/messages", q=visit.field("address")))
    left_out = 0

    def read(cursor: str | None, limit: int) -> SuppressionPage:
        nonlocal left_out
        page = visit.client.suppressions_page(cursor=cursor, limit=limit)
        left_out += page.without_address
        return page

    listed = paged(visit, read)
    return visit.page("suppressions", listed=listed, left_out=left_out)


def ask_what_to_add(visit: Visit) -> Reply:
    return visit.page("suppress")


def add(visit: Visit) -> Reply:
    reason = visit.field("reason")
    if reason in OWN_REASONS:  # As a code, `complaint` would let essential mail through.
        reason = f"“{reason}”"
    try:
        entry = visit.client.suppress(only_address(visit.field("address")), reason=reason or None)
    except SendledgerError as error:
        return visit.page("suppress", failed_action(error, "blocked"))
    return replies.redirect(links.person(entry.address))


def confirm_removal(visit: Visit) -> Reply:
    return _confirmation(visit, _entries(visit))


def remove(visit: Visit) -> Reply:
    address, entries = visit.field("address"), _entries(visit)
    if not (lifted := _lifted(visit, entries)):  # A reload must not ask the providers again.
        return _confirmation(visit, entries)
    if not set(_marks(lifted)) <= set(visit.field("shown").split()):
        return _confirmation(visit, entries, Failure(409, _CHANGED))
    try:
        if visit.field("providers"):
            removal = visit.client.unsuppress_at_providers(address)
            return visit.page("removed", address=address, removal=removal, statuses=AT_A_PROVIDER)
        visit.client.unsuppress(address, topic=visit.field("topic") or None)
    except SendledgerError as error:
        return _confirmation(visit, entries, failed_action(error, "removed"))
    return replies.redirect(links.person(address))


def _entries(visit: Visit) -> list[Suppression]:
    return list(visit.client.suppressions(address=visit.field("address")))


def _lifted(visit: Visit, entries: list[Suppression]) -> list[Suppression]:
    """A removal lifts the unsubscribe from its topic or, with no topic, everything but unsubscribes."""
    if topic := visit.field("topic"):
        return [entry for entry in entries if (entry.kind, entry.topic) == ("unsubscribe", topic)]
    return [entry for entry in entries if entry.kind != "unsubscribe"]


def _marks(entries: list[Suppression]) -> list[str]:
    """An entry that is removed and comes back has the same id, so its time tells the two apart."""
    return [f"{entry.id}@{entry.created_at.timestamp()}" for entry in entries]


def _confirmation(visit: Visit, entries: list[Suppression], failure: Failure | None = None) -> Reply:
    lifted = _lifted(visit, entries)
    kept = [entry for entry in entries if entry not in lifted]
    address, shown = visit.field("address"), " ".join(_marks(lifted))
    return visit.page("remove", failure, address=address, lifted=lifted, kept=kept, shown=shown)
