"""Is the drain running, and what is it doing?"""

from sendledger_console.paging import paged
from sendledger_console.replies import Reply
from sendledger_console.visit import Visit

COUNTS = {
    "due": "due",
    "send": "handed to a provider",
    "held": "held back",
    "stopped": "stopped before sending",
    "resolve": "in doubt looked into",
    "recover": "recovered after an interruption",
    "give_up": "given up as unknown",
    "withdraw": "expired or cancelled",
    "fallback": "moved to a fallback",
    "read": "polled",
    "swept": "polled in bulk",
    "tidy": "cleared of content",
    "spread": "passed to other runs",
    "left": "left for the next run",
    "errors": "met an error",
}


def show(visit: Visit) -> Reply:
    return visit.page("runs", listed=paged(visit, visit.client.runs_page), words=COUNTS)
