"""Does whatever is due for one message. The send function and the drain both work through this."""

from dataclasses import replace

from sendledger.delivery.poll import glance, poll
from sendledger.delivery.resolve import resolve
from sendledger.delivery.send import send
from sendledger.delivery.work import Work
from sendledger.domain import resolve_rules, send_rules, settling
from sendledger.domain.content import Content
from sendledger.domain.message import Message
from sendledger.domain.next_action import Action, due_action
from sendledger.store.records import Stored

_MAX_STEPS = 12  # Enough to fail over through every provider.
_FALLBACK_PATIENCE = 15  # Seconds. Better a late fallback than one for a message that has arrived.


def advance(work: Work, stored: Stored, content: Content | None = None, *, changed: bool = False) -> Stored:
    """Raises `OutOfTime` if something is still due that this invocation cannot do.

    Whoever last changed a record asks for its wake-up; `changed` says that the caller just did.
    """
    version = stored.message.version
    try:
        for _ in range(_MAX_STEPS):
            action = due_action(stored.message, work.now())
            if action is None:
                break
            stored = _perform(work, stored, action, content)
            work.tally(action.kind)
    finally:
        if changed or stored.message.version != version:
            work.wake([stored.message])
    return stored


def _perform(work: Work, stored: Stored, action: Action, content: Content | None) -> Stored:
    match action.kind:
        case "recover":
            return work.change(stored, send_rules.recover)
        case "withdraw":
            return work.change(stored, send_rules.withdraw)
        case "send":
            return send(work, stored, content)
        case "resolve":
            assert action.doubt is not None
            return resolve(work, stored, action.doubt)
        case "give_up":
            return work.change(stored, resolve_rules.give_up)
        case "read":
            return poll(work, [stored])[0]
        case "fallback":
            if stored.message.state == "accepted":  # The receipt may have come since the last rung.
                stored = glance(work, stored, _FALLBACK_PATIENCE, scarce_too=True) or stored
            return work.change(stored, settling.start_fallback)
        case "tidy":
            return tidy(work, stored)


def tidy(work: Work, stored: Stored) -> Stored:
    """Deletes content that must go, or sets the time at which the table will."""
    message, contents = stored.message, work.store.contents
    for ref in message.litter:
        contents.delete(ref)
    content = message.content
    if content and content.drop_at is not None and not content.attachments and not message.litter:
        contents.lapse_at(content, content.drop_at)
        content = replace(content, lapses_at=content.drop_at)

    def tidied(current: Message, _: float) -> Message:
        litter = tuple(ref for ref in current.litter if ref not in message.litter)
        return replace(
            current, litter=litter, content=content if current.content == message.content else current.content
        )

    return work.change(stored, tidied)
