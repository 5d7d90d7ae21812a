"""Sweeps and feeds in a run: when the schedule must tick for them, and the other application's rows."""

import math
import random
from functools import partial

from sendledger.providers.base import Envelope
from sendledger.providers.http import Session, new_client
from sendledger_contract.content import Content
from sendledger_contract.states import Channel
from sendledger_local.simulator import Fate, FateKind, Simulator
from soak.journal import Journal
from soak.loop import START
from soak.providers import documents
from soak.scenario import HOUR, MINUTE, Scenario
from soak.steps import Steps

_FOUND_BY_OVERLAP = 10 * MINUTE  # A row that lags longer waits for the hourly recheck.
# Late checks come back within about 15 min of an hour's failure, or of a new credential.
_WATCH_A_LOST_FEED, _WATCH_A_CREDENTIAL, _WATCH_EVERY = 2 * HOUR, 45 * MINUTE, 5 * MINUTE
_STRANGERS_FATES: tuple[FateKind, ...] = (
    "delivered",
    "complained",
    "hard_bounce",
    "late_bounce",
    "soft_bounce",
    "no_receipt",
)
_NAMES_ITS_MESSAGES = ("postmark", "sendgrid")  # Here a stranger's mail to our recipients can be told apart.


def needed_at(journal: Journal) -> float:
    """The next look for parked messages, or the next read of a feed that has news waiting."""
    times = []
    for name, cursor in journal.cursors.items():
        if name.startswith("SWEEP#"):
            times.append(cursor.get("due_at") or math.inf)
        elif name.startswith("COVER#"):
            times.append(cursor.get("gap", {}).get("due_at", math.inf))
        elif cursor["due_at"] < START + journal.scenario.bulk.gone_at:
            read_to, due_at = cursor["read_to"], cursor["due_at"]
            if journal.scenario.bulk.feed_lag > _FOUND_BY_OVERLAP:
                read_to, due_at = cursor["rechecked_to"], max(due_at, cursor["rechecked_to"] + HOUR)
            waiting = (at for at in journal.news if at > read_to or "span" in cursor)
            times.append(max(due_at, min(waiting, default=math.inf)))
    return min(times, default=math.inf)


def watched_at(scenario: Scenario, last_tick: float) -> float:
    """The next tick that lets the drain notice a lost feed or a new credential, with nothing due."""
    changes = [(scenario.bulk.gone_at, _WATCH_A_LOST_FEED)] if scenario.bulk.gone_at else []
    changes += [
        (new.at, _WATCH_A_CREDENTIAL) for new in scenario.new_credentials if new.provider in scenario.email
    ]
    stop, times = scenario.blackout, []
    for at, seconds in changes if scenario.bulk.on else ():
        stopped = stop.seconds and at < stop.end and stop.start < at + seconds
        if last_tick < START + (stop.end if stopped else at) + seconds:
            times.append(max(START + at, last_tick + _WATCH_EVERY))
    return min(times, default=math.inf)


def start_other_application(steps: Steps, simulator: Simulator) -> None:
    """It sends on the same accounts, among our own messages."""
    scenario = steps.journal.scenario
    rng, providers = random.Random(f"strangers {scenario.seed}"), documents(scenario, steps.loop)
    http = new_client(simulator.transport())

    def send(number: int, name: str, to: str, fate: Fate) -> None:
        provider, text = providers().by_name[name], f"stranger{number}"
        channel: Channel = "email" if "@" in to else "sms"
        sender = providers().sender(provider, channel, None)
        content = Content(subject=text if "@" in to else None, text=text)
        envelope = Envelope(channel, to, sender, content, text, text, 600)
        simulator.choose_fault, simulator.choose_fate = lambda call: None, lambda copy: fate
        steps.journal.strangers += provider.send(Session(http, 10, steps.loop.now()), envelope).ids

    for number in range(scenario.bulk.strangers):
        beside = rng.choice(scenario.intents)
        name = rng.choice(scenario.email if beside.channel == "email" else scenario.sms)
        to = f"stranger{number}@example.com" if beside.channel == "email" else f"+1202556{number:04d}"
        if name in _NAMES_ITS_MESSAGES and rng.random() < 0.5:
            to = beside.to
        fate = Fate(rng.choice(_STRANGERS_FATES), then_after=rng.choice((1, 10 * MINUTE)))
        if name != "ses":  # Its events would be taken for our own mail's.
            steps.loop.spawn(partial(send, number, name, to, fate), beside.at + rng.uniform(0, 20))
