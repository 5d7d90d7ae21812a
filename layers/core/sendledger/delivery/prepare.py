"""From a request to a record that is ready to store. Nothing here writes."""

from dataclasses import dataclass, replace

from sendledger.admin.templates import find_template, render
from sendledger.delivery.routing import check_route, millionths
from sendledger.delivery.sms_guards import check_destination
from sendledger.delivery.work import Work
from sendledger.domain.addresses import Address, parse_address
from sendledger.domain.compose import Parts, compose, given_parts
from sendledger.domain.content import Content
from sendledger.domain.errors import Problem
from sendledger.domain.hashing import new_token
from sendledger.domain.message import Fallback, Message, serial_from
from sendledger.domain.request import FallbackRequest, MessageRequest, SingleRequest, compact_json
from sendledger.domain.segments import count_segments
from sendledger.domain.times import DAY, after

DEFAULT_TTL = DAY
MAX_DAYS_AHEAD = 90


@dataclass(frozen=True)
class Draft:
    message: Message
    content: Content
    fallback: "Draft | None" = None


def new_message(work: Work, id: str, fingerprint: str, to: Address, now: float) -> Message:
    return Message(
        id=id,
        token=new_token(),
        fingerprint=fingerprint,
        channel=to.channel,
        recipient_key=work.runtime.hasher.recipient(to.value),
        state="queued",
        created_at=now,
        serial=serial_from(work.runtime.clock.monotonic()),
        updated_at=now,
        expires_at=after(now, DEFAULT_TTL),
        retain_days=work.settings.record_retention_days,
        to=to.value,
        region=to.region,
    )


def checked(work: Work, message: Message, to: Address, content: Content) -> Draft:
    """The checks that depend on the configuration."""
    if message.channel == "sms":
        check_destination(work, to, message.budget)
        text = content.text or ""
        segments = count_segments(text)
        price = segments * millionths(work.settings.segment_price_usd(to.region))
        message = replace(message, segments=segments, price=price, text_hash=work.runtime.hasher.text(text))
    elif message.budget:
        raise Problem("not_for_email", "A budget is for SMS only.", "budget")
    check_route(work.runtime.providers(), message, content)
    return Draft(message, content)


def draft_request(work: Work, request: MessageRequest, id: str, fingerprint: str) -> Draft:
    now = work.now()
    send_at = round(request.send_at.timestamp(), 3) if request.send_at else None
    if send_at is not None and send_at > after(now, MAX_DAYS_AHEAD * DAY):
        raise Problem(
            "send_at_too_far", f"A message may be scheduled at most {MAX_DAYS_AHEAD} days ahead.", "send_at"
        )
    due_at = max(now, send_at or 0)
    expires_at = after(due_at, request.ttl_seconds or DEFAULT_TTL)
    draft = _draft_single(work, request, id, fingerprint, now)
    message = replace(draft.message, send_at=send_at and due_at, expires_at=expires_at)
    if request.fallback is None:
        return Draft(message, draft.content)
    try:
        second = _draft_fallback(work, request, request.fallback, message)
    except Problem as problem:
        raise problem.under("fallback") from None
    wait = request.fallback.after_seconds
    start_at = after(due_at, wait) if wait and after(due_at, wait) < expires_at else None
    fallback = Fallback(second.message.id, start_at=start_at)
    return Draft(replace(message, fallback=fallback), draft.content, second)


def _draft_fallback(work: Work, request: MessageRequest, fallback: FallbackRequest, first: Message) -> Draft:
    if fallback.channel == request.channel:
        raise Problem("same_channel", "A fallback goes by the other channel.", "channel")
    inherited = [
        "sensitive",
        "retain_days",
        "tags",
        "metadata",
        *(["variables"] if fallback.template else []),
    ]
    fallback = fallback.model_copy(
        update={name: getattr(request, name) for name in inherited if getattr(fallback, name) is None}
    )
    id = work.runtime.hasher.derived_id("fallback", first.reference)
    draft = _draft_single(work, fallback, id, "", first.created_at)
    message = replace(draft.message, fallback_of=first.id, send_at=first.send_at, expires_at=first.expires_at)
    return Draft(message, draft.content)


def _draft_single(work: Work, request: SingleRequest, id: str, fingerprint: str, now: float) -> Draft:
    to = parse_address(request.to, "to", request.channel)
    parts, template = _parts(work, request)
    message = replace(
        new_message(work, id, fingerprint, to, now),
        template=template,
        tags=request.tags or {},
        metadata=compact_json(request.metadata or {}),
        on_unknown=request.on_unknown or "verify",
        pinned=request.provider,
        sensitive=bool(request.sensitive),
        budget=request.budget,
        retain_days=request.retain_days or work.settings.record_retention_days,
    )
    return checked(work, message, to, compose(request, to, parts))


def _parts(work: Work, request: SingleRequest) -> tuple[Parts, tuple[str, int] | None]:
    given = given_parts(request.subject, request.text, request.html)
    if request.template is None:
        for name in ("variables", "template_version"):
            if getattr(request, name):
                raise Problem("needs_template", f"`{name}` means nothing without `template`.", name)
        return given, None
    if given:
        name = min(given)
        raise Problem("template_and_content", f"Give `template` or `{name}`, not both.", name)
    template = find_template(work, request.template, request.template_version)
    if template.channel != request.channel:
        raise Problem(
            "template_channel", f"The template {template.name} is for {template.channel}.", "template"
        )
    return render(work, template, request.variables), (template.name, template.version)
