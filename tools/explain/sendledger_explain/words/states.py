"""Each state's name and meaning, for someone who has not read the manual."""

from typing import NamedTuple

from sendledger_contract.states import State


class StateWords(NamedTuple):
    label: str
    meaning: str


STATE_WORDS: dict[State, StateWords] = {
    "queued": StateWords("Waiting", "Stored, and not sent yet."),
    "sending": StateWords("Sending", "Being handed to the provider."),
    "unresolved": StateWords("Finding out", "It may have gone out, and Sendledger is still finding out."),
    "accepted": StateWords("Sent", "The provider took it, and no receipt has come yet."),
    "delivered": StateWords("Delivered", "The recipient's mail server or phone network took it."),
    "bounced": StateWords("Bounced", "The recipient's mail server sent it back."),
    "complained": StateWords("Reported as spam", "It was delivered, and the recipient reported it as spam."),
    "failed": StateWords("Failed", "The provider took it, and then could not deliver it."),
    "rejected": StateWords("Refused", "Never sent: the provider or one of this stack's limits refused it."),
    "suppressed": StateWords("Blocked", "Never sent: the recipient is on a suppression list."),
    "cancelled": StateWords("Cancelled", "Never sent: it was withdrawn while it waited."),
    "expired": StateWords("Expired", "Never sent: its time ran out while it waited."),
    "unknown": StateWords("Unknown", "It may have arrived. Sendledger has stopped asking."),
    "orphaned": StateWords("No trace", "The provider took it, and now has no record of it."),
}


def state_words(state: State) -> StateWords:
    return STATE_WORDS.get(state, StateWords(state, "This state is newer than the sendledger command."))
