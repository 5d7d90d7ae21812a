"""What happens when a provider fails? The local stack's simulated ones fail on request."""

from sendledger_console import replies
from sendledger_console.failures import Failure
from sendledger_console.replies import Reply
from sendledger_console.visit import Visit

FAULTS = {
    "down": ("Down", "Every call gets a 503, which does not say whether a message went out."),
    "timeout": ("Times out", "No call is answered, and nothing goes out."),
    "lost_reply": ("Loses replies", "Messages go out, but the answer never comes back."),
    "rate_limit": ("Rate-limits", "Every call gets a 429."),
    "bad_key": ("Refuses the key", "Every call is refused, as after a key is revoked."),
}
_NOT_LOCAL = Failure(404, "Only the local stack's simulator can rehearse an outage.")


def show(visit: Visit, failure: Failure | None = None) -> Reply:
    return (
        visit.page("rehearsal", failure, kinds=FAULTS) if visit.site.faults else visit.error_page(_NOT_LOCAL)
    )


def switch(visit: Visit) -> Reply:
    if not visit.site.faults:
        return visit.error_page(_NOT_LOCAL)
    try:
        visit.site.faults.set(visit.field("provider"), visit.field("fault") or None)
    except ValueError as error:
        return show(visit, Failure(422, str(error)))
    return replies.redirect("/rehearsal")
