"""Texts that people send to a Twilio number, and what Twilio itself does about them."""

from sendledger_local.simulator.own_list import Listing, OwnList
from sendledger_local.simulator.records import InboundText

_STOP = {"STOP", "STOPALL", "UNSUBSCRIBE", "CANCEL", "END", "QUIT", "REVOKE", "OPTOUT"}
_START = {"START", "UNSTOP"}
_TOLL_FREE = tuple(f"+18{digit}{digit}" for digit in "0345678")


def obey(text: InboundText, own_list: OwnList) -> None:
    """An opt-out holds for the number that it was sent to, and for that number's Messaging Service."""
    word = text.body.strip().upper()
    for sender in filter(None, (text.to, text.service)):
        if word in _STOP:
            own_list.add(text.number, Listing("opted_out", text.at, sender))
        elif word in _START or (word == "YES" and not text.to.startswith(_TOLL_FREE)):
            own_list.lift(text.number, own_list.find(text.number, text.at, sender))
