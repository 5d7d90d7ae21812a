"""Small scenarios, written out and not drawn from a seed."""

from sendledger.message.settings import Settings
from sendledger_local.simulator import Fault
from soak.scenario import Intent, Scenario

EMAIL, OTHER_EMAIL, PHONE = "person1@example.com", "person2@example.com", "+12025550142"


def message(to=EMAIL, *faults, number=1, at=1, **fields):
    return Intent(number, to, at, key=f"key-{number}", send_faults=tuple(map(Fault, faults)), **fields)


def path(*intents, **fields):
    return Scenario(list(intents), settings=Settings(late_check_seconds=()), **fields)
