"""The checks behind `sendledger doctor`. They run in the stack, with its own secret and role."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from sendledger.delivery.feed_cover import BAD_NEWS
from sendledger.domain.scrub import scrub_detail
from sendledger.domain.times import MINUTE
from sendledger.infra.clock import Clock
from sendledger.infra.parallel import in_parallel
from sendledger.providers.base import Check
from sendledger.providers.document import Providers
from sendledger.providers.http import Session
from sendledger.providers.provider import Provider
from sendledger.store import Store
from sendledger.store.controls import ControlsView
from sendledger.store.cursors import CursorsView
from sendledger_contract.states import CHANNELS

_DRAIN_SILENCE = 3 * MINUTE
_FEED_SILENCE = 15 * MINUTE
_CONFIGURE = "Run `sendledger configure`."


def check_health(
    providers: Providers, new_session: Callable[[], Session], store: Store, clock: Clock
) -> list[Check]:
    def check(provider: Provider) -> list[Check]:
        found = provider.check(new_session())
        return [
            replace(
                one, name=f"{provider.name} {one.name}", detail=scrub_detail(one.detail, providers.secrets)
            )
            for one in found
        ]

    by_provider = in_parallel(check, list(providers.by_name.values()), 8)
    controls = store.controls.get()
    return [
        _document(providers),
        *(one for found in by_provider for one in found),
        _drain(store, clock.now()),
        *_outages(providers, controls, clock.now()),
        *_bounce_feeds(providers, store.cursors.get(), clock.now()),
        _pauses(controls),
    ]


def _document(providers: Providers) -> Check:
    routes = {channel: providers.route(channel) for channel in CHANNELS}
    if not any(routes.values()):
        return Check("providers", False, providers.fault or "No provider is configured.", _CONFIGURE)
    for channel, route in routes.items():
        for provider in route:
            if (
                provider.abilities.needs_sender
                and not provider.adapter.config.sender
                and channel not in providers.senders
            ):
                return Check(
                    "providers",
                    False,
                    f"{provider.name} has no `from` for {channel}.",
                    f"Add one. {_CONFIGURE}",
                )
    said = (
        f"{channel} by {', '.join(one.name for one in route) or 'nobody'}"
        for channel, route in routes.items()
    )
    return Check("providers", True, "; ".join(said))


def _drain(store: Store, now: float) -> Check:
    runs, _ = store.runs.page("~", 50, now)
    last = next((run for run in runs if run.status in ("ok", "failed")), None)
    fix = "Check that the stack's schedule is enabled, and read the drain function's log."
    if last is None:
        return Check(
            "drain", False, "It has not run yet.", f"A new stack's first run comes within a minute. {fix}"
        )
    age = round(now - last.started_at)
    if last.status == "failed":
        return Check("drain", False, f"Its last run, {age} s ago, failed.", fix)
    ok = age <= _DRAIN_SILENCE
    return Check("drain", ok, f"It last ran {age} s ago.", "" if ok else fix)


def _outages(providers: Providers, controls: ControlsView, now: float) -> Iterator[Check]:
    for channel in CHANNELS:
        for provider in providers.route(channel):
            health, name = controls.health(provider.name, channel), f"{provider.name} {channel}"
            if health.down_at is not None:
                detail = f"Its sends have failed for {round((now - health.down_at) / MINUTE)} min."
                fix = "Check its status page and the account. Messages wait or fail over until then."
                yield Check(name, False, detail, fix)
            elif now < health.avoid_until:
                detail = "It accepted a message and then failed it, for a fault of the account or its sender."
                yield Check(name, False, detail, "The reason on a `failed` message has the provider's code.")


def _bounce_feeds(providers: Providers, cursors: CursorsView, now: float) -> Iterator[Check]:
    for provider in providers.by_name.values():
        own = [one for key, one in cursors.feeds.items() if key[:2] == (BAD_NEWS, provider.name)]
        worked = [one.worked_at for one in own if one.failures and one.worked_at is not None]
        name = f"{provider.name} bounce feed"
        if worked:
            detail = f"It has failed for {round((now - min(worked)) / MINUTE)} min."
            fix = "Check that the key may read bounces and suppressions. Late complaints wait until it can."
            yield Check.of(name, now - min(worked) < _FEED_SILENCE, detail, fix)
        elif any(one.failures for one in own):
            yield Check(name, True, "The account or the key lacks it, so late checks stand in.")
        elif own:
            yield Check(name, True, "Its last read worked.")


def _pauses(controls: ControlsView) -> Check:
    if paused := controls.paused:
        return Check(
            "sending", False, f"Paused for {' and '.join(sorted(paused))}.", "Run `sendledger resume`."
        )
    return Check("sending", True, "Not paused.")
