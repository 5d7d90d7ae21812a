"""A message as it is stored: flat JSON with empty values left out.

These names are the stored format, whatever the code calls them. Adding one needs a new `FORMAT`, because
older code would drop it at its next write.
"""

from typing import Any

from sendledger.domain.message import (
    ContentRef,
    Doubt,
    Fallback,
    Lease,
    Message,
    Polling,
    Recipient,
    Refusals,
    Request,
    Retention,
    Send,
    Sending,
)
from sendledger.domain.reasons import Reason
from sendledger.domain.timeline import Entry, Timeline

Row = dict[str, Any]


def _row(**values: Any) -> Row:
    return {name: value for name, value in values.items() if value}


def to_row(message: Message) -> Row:
    request, sending, retention = message.request, message.sending, message.retention
    fallback, lease = message.fallback, message.sending.lease
    return _row(
        id=message.id,
        token=message.token,
        state=message.state,
        reason=_reason_row(message.reason),
        created_at=message.created_at,
        serial=message.serial,
        updated_at=message.updated_at,
        version=message.version,
        rebuilt=message.rebuilt,
        resends=message.resends,
        dismissed_at=message.dismissed_at,
        fingerprint=request.fingerprint,
        channel=request.channel,
        recipient_key=request.recipient_key,
        expires_at=request.expires_at,
        to=request.to,
        to_spelling=request.to_spelling,
        recipients=[_recipient_row(one) for one in message.recipients],
        region=request.region,
        text_hash=request.text_hash,
        segments=request.segments,
        template=request.template,
        tags=request.tags,
        metadata=request.metadata != "{}" and request.metadata,
        send_at=request.send_at,
        on_unknown=request.on_unknown != "verify" and request.on_unknown,
        pinned=request.pinned_provider,
        sensitive=request.sensitive,
        budget=request.budget,
        topic=request.topic,
        essential=request.essential,
        batch=request.batch,
        resend_of=request.resend_of,
        fallback_of=request.fallback_of,
        provider=sending.provider,
        tried=sending.tried,
        price=sending.price,
        attempts=sending.attempts,
        wait_until=sending.wait_until,
        paused=sending.paused,
        down=sending.down,
        declined=sending.declined,
        refusals={
            provider: _row(count=one.count, first_at=one.first_at, until=one.until)
            for provider, one in sending.refusals.items()
        },
        prepaid=sending.prepaid,
        lease=lease and _row(token=lease.token, until=lease.until, send=_send_row(lease.send)),
        doubts=[_doubt_row(doubt) for doubt in sending.doubts],
        dropped_doubts=sending.dropped_doubts,
        stops=sending.stops,
        acceptance=message.polling and _polling_row(message.polling),
        retain_days=retention.days,
        content=retention.content and _content_row(retention.content),
        to_delete=[_content_row(content) for content in retention.to_delete],
        ended_at=retention.ended_at,
        fallback=fallback and _fallback_row(fallback),
        timeline=[
            _row(at=entry.at, type=entry.type, detail=entry.detail, key=entry.key)
            for entry in message.timeline.entries
        ],
    )


def from_row(row: Row) -> Message:
    accepted, fallback = row.get("acceptance"), row.get("fallback")
    return Message(
        id=row["id"],
        token=row["token"],
        state=row["state"],
        reason=_reason(row.get("reason")),
        created_at=row["created_at"],
        serial=row.get("serial", 0),
        updated_at=row["updated_at"],
        version=row.get("version", 0),
        rebuilt=row.get("rebuilt", False),
        resends=tuple(row.get("resends", ())),
        dismissed_at=row.get("dismissed_at"),
        request=_request(row),
        recipients=tuple(map(_recipient, row.get("recipients", ()))),
        sending=_sending(row),
        polling=accepted and _polling(accepted),
        retention=Retention(
            days=row["retain_days"],
            content=_content(row["content"]) if "content" in row else None,
            to_delete=tuple(map(_content, row.get("to_delete", ()))),
            ended_at=row.get("ended_at"),
        ),
        fallback=fallback and _fallback(fallback),
        timeline=Timeline(
            tuple(
                Entry(entry["at"], entry["type"], entry.get("detail", {}), entry.get("key", ""))
                for entry in row.get("timeline", ())
            )
        ),
    )


def _request(row: Row) -> Request:
    template = row.get("template")
    return Request(
        fingerprint=row.get("fingerprint", ""),
        channel=row["channel"],
        recipient_key=row["recipient_key"],
        expires_at=row["expires_at"],
        to=row.get("to"),
        to_spelling=row.get("to_spelling"),
        region=row.get("region"),
        text_hash=row.get("text_hash"),
        segments=row.get("segments"),
        template=template and (template[0], template[1]),
        tags=row.get("tags", {}),
        metadata=row.get("metadata", "{}"),
        send_at=row.get("send_at"),
        on_unknown=row.get("on_unknown", "verify"),
        pinned_provider=row.get("pinned"),
        sensitive=row.get("sensitive", False),
        budget=row.get("budget"),
        topic=row.get("topic"),
        essential=row.get("essential", False),
        batch=row.get("batch", False),
        resend_of=row.get("resend_of"),
        fallback_of=row.get("fallback_of"),
    )


def _reason_row(reason: Reason | None) -> Row | None:
    return _row(code=reason.code, detail=reason.detail) if reason else None


def _reason(row: Row | None) -> Reason | None:
    return Reason(row["code"], row.get("detail", "")) if row else None


def _recipient_row(recipient: Recipient) -> Row:
    return _row(
        role=recipient.role,
        key=recipient.key,
        address=recipient.address,
        spelling=recipient.spelling,
        name=recipient.name,
        left_out=recipient.left_out,
        state=recipient.state,
        reason=_reason_row(recipient.reason),
        presumed=recipient.presumed,
        receipt_at=recipient.receipt_at,
    )


def _recipient(row: Row) -> Recipient:
    return Recipient(
        role=row["role"],
        key=row["key"],
        address=row.get("address"),
        spelling=row.get("spelling"),
        name=row.get("name", ""),
        left_out=row.get("left_out", False),
        state=row.get("state"),
        reason=_reason(row.get("reason")),
        presumed=row.get("presumed", False),
        receipt_at=row.get("receipt_at"),
    )


def _sending(row: Row) -> Sending:
    lease = row.get("lease")
    return Sending(
        provider=row.get("provider"),
        tried=tuple(row.get("tried", ())),
        price=row.get("price", 0),
        attempts=row.get("attempts", 0),
        wait_until=row.get("wait_until"),
        paused=row.get("paused", False),
        down=tuple(row.get("down", ())),
        declined=tuple(row.get("declined", ())),
        refusals={
            provider: Refusals(one["count"], one["first_at"], one["until"])
            for provider, one in row.get("refusals", {}).items()
        },
        prepaid=row.get("prepaid", False),
        lease=lease and Lease(lease["token"], lease["until"], _send(lease["send"])),
        doubts=tuple(map(_doubt, row.get("doubts", ()))),
        dropped_doubts=row.get("dropped_doubts", 0),
        stops=tuple(row.get("stops", ())),
    )


def _send_row(send: Send) -> Row:
    return _row(
        id=send.id,
        provider=send.provider,
        at=send.at,
        sender=send.sender,
        options=send.options,
        key_suffix=send.key_suffix,
        replay_until=send.replay_until,
        paid=send.paid,
        account=send.account,
        left_out=send.left_out,
    )


def _send(row: Row) -> Send:
    return Send(
        id=row["id"],
        provider=row["provider"],
        at=row["at"],
        sender=row.get("sender"),
        options=row.get("options", {}),
        key_suffix=row.get("key_suffix", ""),
        replay_until=row.get("replay_until"),
        paid=row.get("paid", False),
        account=row.get("account"),
        left_out=tuple(row.get("left_out", ())),
    )


def _doubt_row(doubt: Doubt) -> Row:
    return _row(
        send=_send_row(doubt.send),
        since=doubt.since,
        last_at=doubt.last_at,
        due_at=doubt.due_at,
        lease_lapsed=doubt.lease_lapsed,
        empty_searches=doubt.empty_searches,
        witness_id=doubt.witness_id,
        missed_at=doubt.missed_at,
    )


def _doubt(row: Row) -> Doubt:
    return Doubt(
        send=_send(row["send"]),
        since=row["since"],
        last_at=row["last_at"],
        due_at=row.get("due_at"),
        lease_lapsed=row.get("lease_lapsed", False),
        empty_searches=row.get("empty_searches", 0),
        witness_id=row.get("witness_id"),
        missed_at=row.get("missed_at"),
    )


def _polling_row(polling: Polling) -> Row:
    return _row(
        ids=polling.ids,
        at=polling.accepted_at,
        sent_at=polling.sent_at,
        sender=polling.sender,
        account=polling.account,
        handle=polling.handle,
        extra_ids=polling.extra_ids,
        poll_at=polling.due_at,
        polls=polling.polls,
        failed_reads=polling.failures,
        prompted_at=polling.prompted_at,
        event_at=polling.first_event_at,
        receipt_at=polling.receipt_at,
        unnamed_bounce=polling.unnamed_bounce,
        unnamed_complaint=polling.unnamed_complaint,
    )


def _polling(row: Row) -> Polling:
    return Polling(
        ids=tuple(row["ids"]),
        accepted_at=row["at"],
        sent_at=row["sent_at"],
        sender=row.get("sender"),
        account=row.get("account"),
        handle=row.get("handle"),
        extra_ids=tuple(row.get("extra_ids", ())),
        due_at=row.get("poll_at"),
        polls=row.get("polls", 0),
        failures=row.get("failed_reads", 0),
        prompted_at=row.get("prompted_at"),
        first_event_at=row.get("event_at"),
        receipt_at=row.get("receipt_at"),
        unnamed_bounce=row.get("unnamed_bounce", False),
        unnamed_complaint=row.get("unnamed_complaint", False),
    )


def _content_row(content: ContentRef) -> Row:
    return _row(
        key=content.key,
        lapses_at=content.lapses_at,
        parts=content.parts != 1 and content.parts,
        attachments=content.attachments,
        drop_at=content.drop_at,
    )


def _content(row: Row) -> ContentRef:
    return ContentRef(
        key=row["key"],
        lapses_at=row["lapses_at"],
        parts=row.get("parts", 1),
        attachments=row.get("attachments", 0),
        drop_at=row.get("drop_at"),
    )


def _fallback_row(fallback: Fallback) -> Row:
    draft = fallback.draft and to_row(fallback.draft)
    return _row(id=fallback.id, draft=draft, start_at=fallback.start_at, started=fallback.started)


def _fallback(row: Row) -> Fallback:
    draft = from_row(row["draft"]) if "draft" in row else None
    return Fallback(row["id"], draft, row.get("start_at"), row.get("started", False))
