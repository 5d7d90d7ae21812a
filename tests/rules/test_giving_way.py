"""What the last read of one of a pair does to the two."""

from dataclasses import replace

from sendledger.message.fallback import stop_for_partner
from sendledger.message.reasons import Reason
from sendledger.message.record import Fallback
from sendledger.message.stops import end_unsent
from sendledger.outcome.learn import accept
from sendledger.send.decision import GiveWay, Refuse, give_up_lease
from sendledger.send.failover import Go, Offer
from sendledger.send.lease import lease_send
from sendledger_contract.states import may_move
from tests.rules.messages import PLAN, START, queued


def leased(message):
    return lease_send(message, Go(Offer("infrai")), "lease", START + 35, START)


def test_it_is_cancelled_only_by_moves_of_the_state_table():
    first = leased(replace(queued(), fallback=Fallback("msg_b", started=True)))
    second = leased(replace(queued(channel="sms", fallback_of=first.id), id="msg_b"))
    second = accept(second, second.sending.lease.send, ("id",), PLAN, START)

    back = give_up_lease(first, first.sending.lease, GiveWay(second), START)

    assert may_move(first.state, back.state)
    ended = end_unsent(back, START)
    assert (ended.state, ended.reason.code) == ("cancelled", "fallback_started")


def test_an_unsubscribe_does_not_call_a_started_fallback_cancelled_by_the_caller():
    first = leased(replace(queued(topic="digest"), fallback=Fallback("msg_b", started=True)))

    refused = give_up_lease(first, first.sending.lease, Refuse(Reason("suppressed"), True), START)

    assert (refused.state, stop_for_partner(refused)) == ("suppressed", None)
