"""The next step for a send in doubt: a replay under its key, a search, or a look at the provider's events."""

from collections.abc import Callable
from dataclasses import dataclass

from sendledger.doubt import matching, resolve_rules
from sendledger.doubt.evidence import Evidence
from sendledger.doubt.resolve_rules import Search
from sendledger.doubt.search import Searcher
from sendledger.infra.clock import Clock
from sendledger.infra.telemetry import Telemetry
from sendledger.message import doubt_schedule
from sendledger.message.doubt_schedule import MISS_AFTER_EVENT, MISS_WITHOUT_WITNESS, PACE
from sendledger.message.recipients import first_known
from sendledger.message.record import Doubt, Message
from sendledger.message.settings import Settings
from sendledger.message.times import LAST_TRY, MINUTE, after, elapsed
from sendledger.outcome.learn import accept
from sendledger.outcome.recorder import Outcomes
from sendledger.providers.answers import Candidate
from sendledger.providers.document import Providers
from sendledger.providers.health.controls import Controls
from sendledger.providers.provider import Provider
from sendledger.send.failover import free_at
from sendledger.send.lease import why_refused
from sendledger.send.sender import Sender
from sendledger.store.message_item import Stored
from sendledger.store.writer import RecordWriter, Rule

_MISSING_PROVIDER_PACE = 5 * MINUTE
_WAIT_FOR_OWN_EVENT = MINUTE  # Most sends that went out are settled by then, and need no witness.


@dataclass(frozen=True)
class Resolver:
    sender: Sender
    searcher: Searcher
    evidence: Evidence
    providers: Callable[[], Providers]
    records: RecordWriter
    outcomes: Outcomes
    controls: Controls
    settings: Settings
    clock: Clock
    telemetry: Telemetry

    def resolve(self, stored: Stored, doubt: Doubt) -> Stored:
        message, providers, now = stored.message, self.providers(), self.clock.now()
        provider = providers.by_name.get(doubt.send.provider)
        if provider is None and now < max(doubt.since + LAST_TRY, message.request.expires_at):
            self.telemetry.count("ProviderAccount")
            return self._look_again(stored, doubt, after(now, _MISSING_PROVIDER_PACE))
        if provider is None:
            return self._look_again(stored, doubt, None)
        if doubt.send.replay_until:
            return self._replay(stored, doubt, providers)
        if _can_search(provider, message, doubt):
            found = self.searcher.search(provider, message, doubt, may_miss=True)
            return self._record(stored, doubt, provider, found)
        # A send made under other options, or before the entry had events, would never get one.
        if provider.abilities.pushes_events and doubt.send.options == provider.adapter.wire_options():
            return self._judge_by_events(stored, doubt, provider)
        return self._look_again(stored, doubt, None)

    def _replay(self, stored: Stored, doubt: Doubt, providers: Providers) -> Stored:
        message, provider, now = stored.message, providers.by_name[doubt.send.provider], self.clock.now()
        allowed = (
            provider.abilities.idempotency_window
            and doubt_schedule.may_replay(message, doubt, now)
            and not why_refused(message, self.settings, now)
        )
        content = self.sender.load_content(message) if allowed else None
        if content is None:
            return self._drop_key(stored, doubt)

        # Another account does not know the key, so a replay there would be a second copy.
        same_account = self.evidence.same_account(provider, message, doubt.send)
        # Once replays are far apart, a search in between may find it, or free it for a healthy provider.
        far_apart = elapsed(doubt_schedule.over_at(doubt), now) >= MISS_WITHOUT_WITNESS
        if _can_search(provider, message, doubt) and (far_apart or not same_account):
            may_miss = self._another_is_healthy(message, provider)
            found = self.searcher.search(provider, message, doubt, may_miss=may_miss)
            if isinstance(found, Candidate) or found.finding == "miss" or not same_account:
                return self._record(stored, doubt, provider, found)
        if not same_account:
            return self._record(stored, doubt, provider, Search("other_account", now))
        if (at := free_at(message, provider.name)) > now:
            return self._look_again(stored, doubt, min(at, after(now, PACE)))
        return self.sender.replay(stored, doubt, content, providers) or self._drop_key(stored, doubt)

    def _drop_key(self, stored: Stored, doubt: Doubt) -> Stored:
        return self.records.change(stored, lambda m, _: resolve_rules.drop_key(m, doubt))

    def _another_is_healthy(self, message: Message, provider: Provider) -> bool:
        channel, controls = message.request.channel, self.controls.get()
        route = self.providers().route(channel, message.request.pinned_provider)
        return any(
            one.name != provider.name
            and not (controls.health(one.name, channel).down or controls.holds(one.name, channel))
            for one in route
        )

    def _judge_by_events(self, stored: Stored, doubt: Doubt, provider: Provider) -> Stored:
        """No event of its own has come. That is a miss once a later message's came long enough ago."""
        message, now = stored.message, self.clock.now()
        if not doubt_schedule.may_repeat(message) or now >= message.request.expires_at:
            return self._look_again(stored, doubt, None)
        if (earliest := after(doubt_schedule.over_at(doubt), _WAIT_FOR_OWN_EVENT)) > now:
            return self._look_again(stored, doubt, earliest)
        if not self.evidence.same_account(provider, message, doubt.send):
            return self._look_again(stored, doubt, after(now, PACE))
        witness = self.evidence.witness_with_event(provider, message, doubt)
        pushed_at = witness.copies[0].first_pushed_at if witness else None
        heard = [*filter(None, (pushed_at, doubt.probe.heard_at if doubt.probe else None))]
        if not heard:  # Its event can be lost too, so another follows each one that brings none.
            probe = self.evidence.new_probe(provider, message)
            first = doubt.probe or probe
            at = doubt_schedule.next_check_while_lagging(first.at if first else now, now)
            return self._change(
                stored, doubt, lambda m, _: resolve_rules.reschedule(m, doubt, at, probe=first)
            )
        miss_at = after(max(min(heard), doubt_schedule.over_at(doubt)), MISS_AFTER_EVENT)
        if miss_at > now:
            id = witness.id if witness else None
            return self.records.change(stored, lambda m, _: resolve_rules.reschedule(m, doubt, miss_at, id))
        return self.records.change(stored, lambda m, now: resolve_rules.missed(m, doubt, now))

    def _change(self, stored: Stored, doubt: Doubt, rule: Rule) -> Stored:
        """For a look that settled nothing. If the provider is down, its return brings the next forward."""
        health = self.controls.get().health(doubt.send.provider, stored.message.request.channel)

        def marked(message: Message, now: float) -> Message | None:
            changed = rule(message, now)
            is_out = changed and health.down and not health.answers
            return (
                resolve_rules.awaiting_provider(changed, doubt.send, now) if changed and is_out else changed
            )

        return self.records.change(stored, marked)

    def _record(self, stored: Stored, doubt: Doubt, provider: Provider, found: Candidate | Search) -> Stored:
        if isinstance(found, Search):
            return self._change(stored, doubt, lambda m, now: resolve_rules.searched(m, doubt, found, now))
        plan = self.outcomes.plan(provider.name)

        def adopt(message: Message, now: float) -> Message | None:
            send, unsure = matching.send_behind_row(message, doubt, found)
            return accept(message, send, found.ids, plan, now, unsure)

        return self.records.change(stored, adopt)

    def _look_again(self, stored: Stored, doubt: Doubt, at: float | None) -> Stored:
        return self.records.change(stored, lambda m, _: resolve_rules.reschedule(m, doubt, at))


def _can_search(provider: Provider, message: Message, doubt: Doubt) -> bool:
    has_address = first_known(message, doubt.send.left_out) is not None
    return has_address and message.request.channel in provider.abilities.searchable
