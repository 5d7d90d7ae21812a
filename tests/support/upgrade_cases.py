"""The messages that a release leaves behind, in the order in which it is given them.

No provider fails twice in a row, so none is taken to be down.
"""

import base64
from dataclasses import dataclass, field
from datetime import timedelta

from sendledger_contract.states import NEVER_SENT
from sendledger_local.simulator import Fate
from tests.support.service import email, sms

HOUR = 3600
BLOCKED = "blocked@example.com"  # By an operator.
KEY = {"Idempotency-Key": "order-17"}
TERMS = {"filename": "terms.txt", "content": base64.b64encode(b"The terms").decode()}


@dataclass
class Case:
    """States are given for each recipient, in order, with spaces between them."""

    request: dict
    left: str  # By the release.
    soon: str | None = None  # Within minutes of the upgrade. Left out, it is `left`.
    last: str | None = None  # Days after it. Left out, it is `soon`.
    fault: str | None = None  # What its first send call meets.
    fates: dict = field(default_factory=dict)  # By address, where no magic recipient will do.
    headers: dict | None = None
    cancel: bool = False
    lost: bool = False  # The provider answers each read with "no such id".
    erase: str | None = None  # These two are done to an address once the message is in its `left` states.
    lift: str | None = None
    suppresses: tuple = ()  # Who is on the list at the very end because of it.
    reaches_nobody: bool = False  # Though its states allow that it did.
    since_format: int = 1  # Earlier releases cannot make it.

    def __post_init__(self):
        self.soon = self.soon or self.left
        self.last = self.last or self.soon
        if self.request.keys() & {"cc", "bcc"}:
            self.since_format = 2

    @property
    def to(self):
        return self.request["to"]

    @property
    def addresses(self):
        return [self.to, *self.request.get("cc", ()), *self.request.get("bcc", ())]

    @property
    def reached(self):
        """Who must have one copy in the end. Nobody else may have any."""
        ends = zip(self.addresses, self.last.split(), strict=True)
        sent = [] if self.reaches_nobody else [to for to, state in ends if state not in NEVER_SENT]
        return [*sent, *([self.request["fallback"]["to"]] if "fallback" in self.request else [])]


def mail(name, provider=None, **fields):
    """To `name@example.com`. `cc` and `bcc` are lists of such names."""
    for role in fields.keys() & {"cc", "bcc"}:
        fields[role] = [at(each) for each in fields[role]]
    return email(at(name), **fields, **({"provider": provider} if provider else {}))


def at(name):
    return f"{name}@example.com"


def hours_old(now):
    """Those that need the release to run past the last read, six hours on."""
    too_late = (now + timedelta(minutes=5)).isoformat()
    return [
        Case(mail("noreceipt"), "unknown"),
        Case(mail("slow"), "unknown", last="delivered", fates={at("slow"): Fate(after=12 * HOUR)}),
        Case(mail("orphaned", "postmark"), "orphaned", lost=True),
        Case(mail("expired", send_at=too_late, ttl_seconds=60), "expired"),
        # Resend says that one of them bounced, and not which.
        Case(mail("unnamed+old", "resend", cc=["softbounce+old"]), "unknown unknown"),
    ]


def minutes_old():
    """Those that the release has read once or twice, and whose news is timed by a clock that we move."""
    later, next_day = Fate(after=240), {"then_after": 12 * HOUR}
    return [
        Case(mail("complain"), "complained", suppresses=(at("complain"),)),
        Case(sms("+12025550191"), "failed"),
        Case(mail("refuse"), "rejected"),
        Case(mail("softbounce"), "bounced"),
        Case(
            mail("mailbox-emptied", "postmark"),
            "bounced",
            "delivered",
            fates={at("mailbox-emptied"): Fate("soft_then_delivered", then_after=240)},
            since_format=2,
        ),
        # A late check brings the first of these, and a feed the second.
        *(
            Case(
                mail(name, provider),
                "delivered",
                last="complained",
                fates={at(name): Fate("complained", **next_day)},
                suppresses=(at(name),),
            )
            for name, provider in (("late-check", "infrai"), ("feed", "postmark"))
        ),
        # The provider goes on reporting these bounces, which must not put the entries back.
        Case(mail("bounce+lifted", "postmark"), "bounced", lift=at("bounce+lifted")),
        Case(
            mail("still-polled", "postmark", cc=["bounce+lifted-cc"]),
            "accepted bounced",
            "delivered bounced",
            fates={at("still-polled"): later},
            lift=at("bounce+lifted-cc"),
        ),
        Case(
            mail("noreceipt+fallback", fallback=sms("+12025550163", after_seconds=180)),
            "accepted",
            last="unknown",
        ),
        Case(
            mail("several", "postmark", cc=["bounce+cc", "blocked", "cc-pending"], bcc=["complain+bcc"]),
            "delivered bounced suppressed accepted complained",
            "delivered bounced suppressed delivered complained",
            fates={at("cc-pending"): later},
            suppresses=(at("bounce+cc"), at("complain+bcc")),
        ),
        Case(
            mail("stays", "postmark", cc=["cc-erased"]),
            "delivered accepted",
            "delivered delivered",
            fates={at("cc-erased"): later},
            erase=at("cc-erased"),
        ),
        Case(
            mail("unnamed", "resend", cc=["softbounce+unnamed"]),
            "accepted accepted",
            last="unknown unknown",
        ),
        # Resend's last word is then "delivered", which must not be taken for both.
        Case(
            mail("unnamed+overtaken", "resend", cc=["softbounce+overtaken"]),
            "accepted accepted",
            last="unknown unknown",
            fates={at("unnamed+overtaken"): later},
        ),
        # Enough for a sweep, which parks them.
        *(
            Case(mail(name, "resend"), "accepted", "delivered", fates={at(name): later}, since_format=2)
            for name in ("parked+1", "parked+2", "parked+3", "parked+4")
        ),
        Case(
            mail("parked+dead", "resend"),
            "accepted",
            "bounced",
            fates={at("parked+dead"): Fate("hard_bounce", after=240)},
            suppresses=(at("parked+dead"),),
            since_format=2,
        ),
    ]


def ended():
    return [
        Case(mail("keyed", metadata={"total": 19.99}, tags={"kind": "receipt"}), "delivered", headers=KEY),
        Case(mail("bounce"), "bounced", suppresses=(at("bounce"),)),
        Case(mail("bounce+erased"), "bounced", erase=at("bounce+erased")),
        Case(mail("blocked"), "suppressed"),
    ]


def just_sent(now):
    """Those that the release's drain never sees."""
    soon = (now + timedelta(seconds=45)).isoformat()
    welcome = {"template": "welcome", "variables": {"name": "Ada"}, "attachments": [TERMS]}
    return [
        Case(mail("scheduled", send_at=soon, **welcome), "queued", "delivered"),
        Case(mail("cancelled", send_at=soon), "cancelled", cancel=True),
        Case(mail("async"), "queued", "delivered", headers={"Prefer": "respond-async"}),
        Case(mail("retried", "infrai"), "queued", "delivered", fault="rate_limit"),
        Case(mail("accepted"), "accepted", "delivered"),
        # A replay under the key settles these two.
        Case(mail("taken", "infrai"), "unresolved", "delivered", fault="drop_after"),
        Case(sms("+12025550161"), "accepted", "delivered"),
        Case(mail("not-taken", "infrai"), "unresolved", "delivered", fault="drop_before"),
        Case(
            mail("bounce+fallback", fallback=sms("+12025550160")),
            "accepted",
            "bounced",
            suppresses=(at("bounce+fallback"),),
        ),
        # It would be replayed too, but for the cancel that came too late to be sure.
        Case(
            mail("withdrawn", "infrai"),
            "unresolved",
            last="unknown",
            fault="drop_before",
            cancel=True,
            reaches_nobody=True,
        ),
        Case(mail("accepted+2"), "accepted", "delivered"),
        # A search finds these two.
        Case(mail("searched", "postmark"), "unresolved", "delivered", fault="drop_after"),
        Case(sms("+12025550162", provider="twilio"), "unresolved", "delivered", fault="drop_after"),
        Case(
            mail("accepted+to", cc=["accepted+cc", "blocked"]),
            "accepted accepted suppressed",
            "delivered delivered suppressed",
        ),
        Case(
            mail("searched+to", "postmark", cc=["blocked"], bcc=["searched+bcc"]),
            "unresolved suppressed unresolved",
            "delivered suppressed delivered",
            fault="drop_after",
        ),
        Case(
            mail("scheduled+to", cc=["scheduled+erased", "scheduled+cc"], send_at=soon),
            "queued queued queued",
            "delivered cancelled delivered",
            erase=at("scheduled+erased"),
        ),
    ]


def in_flight():
    """The worker dies during each one's send call. With a fault, the provider has not taken it."""
    return [
        Case(mail("died+taken", "infrai"), "sending", "delivered"),
        Case(mail("died+not-taken", "infrai"), "sending", "delivered", fault="drop_before"),
        Case(mail("died+searched", "postmark"), "sending", "delivered"),
        Case(mail("died+to", "resend", cc=["died+cc"]), "sending sending", "delivered delivered"),
        # With no key, it must wait until the archive has shown that it did not go.
        Case(mail("died+missed", "postmark"), "sending", "unresolved", "delivered", fault="drop_before"),
    ]
