"""The pure transitions, in any order: workers that come late, twice or never, and callers in between."""

from itertools import count, product

from hypothesis import given, settings
from hypothesis import strategies as st

from sendledger.doubt import resolve_rules
from sendledger.doubt.resolve_rules import Search
from sendledger.message import doubt_schedule, stops
from sendledger.message.copies import Report
from sendledger.message.erase import erase
from sendledger.message.next_action import due_action, next_action
from sendledger.message.record import Message, Request, Retention
from sendledger.message.settings import DEFAULT_LADDER, Settings
from sendledger.message.times import after
from sendledger.outcome.learn import accept, from_read
from sendledger.outcome.next_read import ReadPlan
from sendledger.providers.answers import PollResult, SendResult
from sendledger.send import lease as leases
from sendledger.send import replies
from sendledger.send.failover import Go, Offer
from sendledger.store.writer import before_save
from sendledger_contract.states import STATES, may_move
from soak.oracle.facts import ENDS, NEVER_SENT
from soak.oracle.states import MOVES

SETTINGS = Settings()
PLAN = ReadPlan(DEFAULT_LADDER, SETTINGS.poll_cutoff_seconds, SETTINGS.late_check_seconds)
START = 1_900_000_000.0
OUTCOMES = ["unknown", "retry", "throttled", "accepted", "account", "declined", "permanent", "suppressed"]
POLLS = [
    *(PollResult(status) for status in ("found", "not_found", "failed", "account")),
    *(
        PollResult("found", (Report(kind, kind),))
        for kind in (
            "delivered",
            "soft_bounce",
            "bounce_or_auto_reply",
            "hard_bounce",
            "complained",
            "failed",
        )
    ),
]

moves = st.one_of(
    st.tuples(st.just("work"), st.sampled_from(["miss", "ambiguous", "failed"]), st.sampled_from(POLLS)),
    st.tuples(st.just("work"), st.just("miss"), st.just(POLLS[0])),
    st.tuples(st.just("answer"), st.sampled_from(OUTCOMES), st.sampled_from([-1, -1, 0])),
    st.tuples(st.just("wait"), st.sampled_from([1, 60, 700, 7 * 3600, 25 * 3600])),
    st.sampled_from([("cancel",), ("erase",)]),
)


class Life:
    """One message. Every write is checked as it is made."""

    def __init__(self, on_unknown, keyed):
        request = Request("", "email", "key", START + 4 * 3600, "ada@example.com", on_unknown=on_unknown)
        self.message = Message("msg_a", "token", "queued", START, 0, START, request, Retention(30))
        self.offer = Offer("provider", idempotency_window=86400 if keyed else 0)
        self.now, self.tokens = START, map(str, count())
        self.in_flight, self.risked, self.missed = [], set(), set()

    def store(self, changed):
        if changed is None:
            return
        old, (self.message, _) = self.message, before_save(changed, SETTINGS, self.now)
        state = self.message.state
        assert state == old.state or state in MOVES[old.state]
        assert state in ENDS or next_action(self.message), "Nothing would ever look at it again"
        assert state not in {"queued", *NEVER_SENT} or not (self.risked or self.in_flight)
        self.missed |= {doubt.send.id for doubt in self.message.sending.doubts if doubt.missed_at}
        assert self.message.request.to is None or not self.message.erased

    def work(self, finding="miss", polled=POLLS[0]):
        self.now = max(self.now, getattr(next_action(self.message), "at", 0))
        message, now = self.message, self.now
        action = due_action(message, now)
        match action and action.kind:
            case "send" if refusal := leases.why_refused(message, SETTINGS, now):
                self.store(leases.refuse(message, refusal, now))
            case "send":
                self._call(leases.lease_send(message, Go(self.offer), next(self.tokens), after(now, 65), now))
            case "resolve" if doubt_schedule.may_replay(message, action.doubt, now):
                token, until = next(self.tokens), after(now, 65)
                self._call(leases.lease_replay(message, action.doubt, self.offer, token, until, now))
            case "resolve" if action.doubt.send.replay_until:
                self.store(resolve_rules.drop_key(message, action.doubt))
            case "resolve":
                self.store(resolve_rules.searched(message, action.doubt, Search(finding, now), now))
            case "poll":
                self.store(from_read(message, message.due_copy.ids[0], polled, now, PLAN, now))
            case "recover":
                self.store(leases.recover(message, now))
            case "end_unsent":
                self.store(stops.end_unsent(message, now))
            case "give_up":
                self.store(resolve_rules.give_up(message, now))
            case kind:
                assert kind is None

    def _call(self, claim):
        self.store(claim)
        self.in_flight.append(claim.sending.lease)

    def answer(self, outcome, which):
        if not self.in_flight:
            return
        lease, message = self.in_flight.pop(which), self.message
        if outcome in ("accepted", "unknown"):
            self.risked.add(lease.send.id)
        if outcome == "accepted":
            self.store(accept(message, lease.send, (lease.send.id,), PLAN, self.now))
        else:
            self.store(replies.not_accepted(message, lease, SendResult(outcome), [self.offer], 0, self.now))

    def wait(self, seconds):
        self.now = after(self.now, seconds)

    def cancel(self):
        self.store(stops.cancel(self.message, self.now))

    def erase(self):
        self.store(erase(self.message, self.message.request.recipient_key, self.now))


@settings(max_examples=300, deadline=None)
@given(st.sampled_from(["verify", "hold", "resend"]), st.booleans(), st.lists(moves, min_size=4, max_size=30))
def test_any_history_keeps_to_the_state_table_and_comes_to_an_end(on_unknown, keyed, history):
    life = Life(on_unknown, keyed)
    for name, *arguments in history:
        getattr(life, name)(*arguments)
    for _ in range(2000):  # From here on every worker dies, and the message is repeated until it expires.
        if not next_action(life.message):
            break
        life.work()

    assert life.message.state in ENDS
    assert next_action(life.message) is None
    sends = life.risked | {lease.send.id for lease in life.in_flight}
    assert len(sends - life.missed) <= (4 if on_unknown == "resend" else 1)
    assert len(sends) <= 1 or on_unknown != "hold"


def test_the_state_table_is_the_documented_one():
    allowed = {(old, new) for old, new in product(STATES, STATES) if may_move(old, new)}

    only_with_several_recipients = {("delivered", "unknown")}
    assert (
        allowed == {(old, new) for old, news in MOVES.items() for new in news} | only_with_several_recipients
    )
