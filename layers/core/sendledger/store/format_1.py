"""Turns what format 1 stored into format 2, as it is read."""

from sendledger.store.format_2 import Row

_MOVED = ("halt", "cancel_requested", "repeats_barred", "parked", "litter", "read_at", "polls")
_RENAMED_CODES = {"not_allowed": "recipient_not_allowed"}


def upgrade_message(old: Row) -> Row:
    entries = old.get("timeline", ())
    details = [entry.get("detail", {}) for entry in entries]
    stops = [
        _RENAMED_CODES.get(old.get("halt", ""), old.get("halt")),
        old.get("cancel_requested") and "cancelled",
        old.get("repeats_barred") and "refused",
    ]
    row = {name: value for name, value in old.items() if name not in _MOVED}
    row |= {
        "stops": [stop for stop in stops if stop],
        "paused": old.get("parked", False),
        "to_delete": old.get("litter", ()),
        "tried": list(dict.fromkeys(detail["provider"] for detail in details if "provider" in detail)),
    }
    if old["state"] in ("sending", "unresolved"):
        row["doubts"] = [_upgrade_doubt(doubt, old["updated_at"]) for doubt in old.get("doubts", ())]
    if "acceptance" in old:
        row["acceptance"] = old["acceptance"] | {
            "poll_at": old.get("read_at"),
            "polls": old.get("polls", 0),
            "extra_ids": [entry["detail"]["id"] for entry in entries if entry["type"] == "extra_copy"],
        }
    if "draft" in old.get("fallback", ()):
        row["fallback"] = old["fallback"] | {"draft": upgrade_message(old["fallback"]["draft"])}
    return row


def _upgrade_doubt(old: Row, updated_at: float) -> Row:
    """Format 1 stopped searching after 6 h, and its misses had no witness, so such a send is due again."""
    return old if "due_at" in old and not old.get("misses") else old | {"due_at": updated_at}
