"""Whether a provider is down for a channel, and when a trial may find out that it is back."""

from dataclasses import dataclass, replace
from typing import Literal

from sendledger.message.times import HOUR, MINUTE, after, elapsed

FAILURES_TO_BE_DOWN = 3
TRIAL_PACE = MINUTE
_EARLY = 2  # Seconds. A trial starts just after its run does, so the next minute's run would just miss it.
SLOWEST_TRIAL_PACE = 15 * MINUTE
# A replay may keep failing for a reason of its own, so now and then a waiting message is the trial after all.
REPLAYS_ONLY_FOR = 30 * MINUTE
AVOID_FOR = HOUR

Failure = Literal[
    "not_sent",  # The provider or the account certainly failed.
    "replayable",  # The send is in doubt, and its key will settle that.
    "in_doubt",  # The send is in doubt, with no key.
]


@dataclass(frozen=True)
class Health:
    failures: int = 0  # In a row.
    doubted: tuple[str, ...] = ()  # The messages whose doubtful calls are among those failures.
    down_at: float | None = None
    tried_at: float = 0  # The latest trial.
    new_send_at: float = 0  # The latest trial that was not a replay.
    replay_id: str | None = None  # A message whose replay can be the next trial.
    left_doubt: bool = False  # The latest failure left a doubt that no key will settle.
    refused_at: float | None = None  # The latest failure, if that was a refusal of our key or account.
    avoid_until: float = 0  # It accepts messages and then fails them, so others go first.

    @property
    def down(self) -> bool:
        return self.down_at is not None

    def trial_at(self, *, messages_wait: bool) -> float:
        """Each minute if mail is waiting and trials do no harm. Else the gaps double, up to a limit."""
        if messages_wait and not self.left_doubt:
            return after(self.tried_at, TRIAL_PACE)
        so_far = elapsed(self.down_at or 0, self.tried_at)
        return after(self.tried_at, min(max(so_far, TRIAL_PACE), SLOWEST_TRIAL_PACE))

    def trial_is_due(self, now: float, *, messages_wait: bool) -> bool:
        return self.down and now + _EARLY >= self.trial_at(messages_wait=messages_wait)

    def prefers_replay(self, now: float) -> bool:
        return self.replay_id is not None and elapsed(self.new_send_at, now) < REPLAYS_ONLY_FOR


def after_failure(
    health: Health, message_id: str, failure: Failure, now: float, refused: bool = False
) -> Health:
    health = replace(health, refused_at=now if refused else None)
    if not health.down:
        # A timeout or a 5xx may be caused by the message itself, so each message's count only once.
        if failure != "not_sent" and message_id in health.doubted:
            return health
        doubted = health.doubted if failure == "not_sent" else (*health.doubted, message_id)
        health = replace(health, failures=health.failures + 1, doubted=doubted)
        if health.failures < FAILURES_TO_BE_DOWN:
            return health
        health = replace(health, doubted=(), down_at=now, tried_at=now, new_send_at=now)
    replay_id = message_id if failure == "replayable" else None
    return replace(health, replay_id=replay_id, left_doubt=failure == "in_doubt")


def after_success(health: Health) -> Health:
    return Health(avoid_until=health.avoid_until)


def avoided(health: Health, now: float) -> Health:
    return health if now < health.avoid_until else replace(health, avoid_until=after(now, AVOID_FOR))


def take_trial(health: Health, now: float, *, messages_wait: bool, replay: bool = False) -> Health | None:
    """None unless a trial of this kind is due."""
    if not health.trial_is_due(now, messages_wait=messages_wait) or replay != health.prefers_replay(now):
        return None
    if replay:  # Only a replay that is really made, and fails, puts itself forward again.
        return replace(health, tried_at=now, replay_id=None)
    return replace(health, tried_at=now, new_send_at=now)
