"""What AWS does around the functions: Lambda, the queues, the schedule, the stream and the event bus."""

import json
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TextIO

from sendledger.infra.messaging import Delayed, Event
from sendledger.runtime.invocation import Handler
from sendledger_local import template
from sendledger_local.function import Function, InvocationFailed
from sendledger_local.queues import LocalQueue
from soak.faults import Step
from soak.loop import START, Death, Invocation, Trail, current_task
from soak.scenario import DAY, MINUTE
from soak.steps import Steps

_ONE_WAY_SECONDS = 0.01
_LOOK_AHEAD = 65
_LAST_TICK = 25 * DAY  # What is still due by then is lost.


class MortalFunction(Function):
    """As on Lambda, an instance serves one invocation at a time."""

    def __init__(self, name: str, build: Callable[[], Handler], steps: Steps, log: TextIO) -> None:
        super().__init__(self._on_an_instance, template.timeout_seconds(name), steps.loop, log)
        self._name = name
        self._build = build
        self._idle: list[Handler] = []

    def invoke(self, event: dict[str, Any]) -> Any:
        task, now = current_task(), self.clock.now()
        task.invocation, task.trail = Invocation(self._name, now, now + self.timeout_seconds), Trail()
        try:
            return super().invoke(event)
        except Death:
            raise InvocationFailed from None

    def _on_an_instance(self, event: Any, context: Any) -> Any:
        instance = self._idle.pop() if self._idle else self._build()
        result = instance(event, context)
        self._idle.append(instance)
        return result


class UnreliableQueue:
    def __init__(self, name: str, steps: Steps, drain: Function) -> None:
        self._queue = LocalQueue(template.queue_spec(name), steps.loop)
        self._steps = steps
        self._drain = drain

    def put(self, messages: Sequence[Delayed]) -> None:
        steps = self._steps
        with steps.taking(Step("SendMessage", True), _ONE_WAY_SECONDS):
            for message in messages:
                steps.journal.told.append(json.dumps(message.body))
                steps.journal.tally[f"queued {message.body.get('trigger', 'wake_up')}"] += 1
                if fault := steps.faults.at_queue():
                    steps.journal.note_fault(fault, message.body.get("ids", ()))
                if fault == "queue_refused":
                    raise ConnectionError
                if fault != "queue_lost":
                    self._enqueue(message)
                if fault == "queue_doubled":
                    steps.loop.spawn(partial(self._enqueue, message), steps.rng.choice((0.002, 0.05, 8)))

    def _enqueue(self, message: Delayed) -> None:
        self._queue.put([message])
        self._steps.loop.spawn(self._receive, message.delay_seconds + 0.001)

    def _receive(self) -> None:
        loop = self._steps.loop
        if not work_is_due(self._steps, loop.now()):
            self._queue.discard(lambda body: body.get("trigger") == "half_tick")
        if batch := self._queue.take():
            self._queue.deliver(batch, self._drain)
            for message in batch:
                if message in self._queue.waiting():
                    loop.spawn(self._receive, message.visible_at - loop.now() + 0.001)


class UnreliableBus:
    """It is also the queue of dead letters, from which an operator would send refused events on."""

    def __init__(self, steps: Steps) -> None:
        self._steps = steps

    def put(self, events: Sequence[Any]) -> Any:
        refused: list[Event] = []
        with self._steps.taking(Step("PutEvents", True), _ONE_WAY_SECONDS):
            for event in events:
                if isinstance(event, Delayed):
                    self._steps.journal.tally["dead_letter"] += 1
                    self._steps.journal.events.append(event.body["detail"])
                elif self._steps.faults.bus_refuses():
                    refused.append(event)
                else:
                    self._steps.journal.events.append(event.detail)
        return refused


def _first_need(steps: Steps, polls_from: float) -> float:
    """When a tick would first find something to do, if polls are left until `polls_from`."""
    rows = steps.journal.due.values()
    needs = (at - _LOOK_AHEAD if lane == "send" else max(at, polls_from) for at, lane in rows)
    return min(needs, default=math.inf)


def work_is_due(steps: Steps, now: float) -> bool:
    return any(at <= now for at, _ in steps.journal.due.values())


def run_schedule(steps: Steps, drain: Function, publish: Function) -> None:
    """Ticks on the minute until all is quiet. A tick that would find nothing to do is skipped."""
    loop, journal = steps.loop, steps.journal
    polls_from = START
    while (
        upcoming := min(_first_need(steps, polls_from), loop.next_event() or math.inf)
    ) < START + _LAST_TICK:
        loop.sleep_until(math.ceil(max(upcoming, loop.now() + 1) / MINUTE) * MINUTE)
        if (blackout := journal.scenario.blackout).holds(loop.monotonic()):
            journal.note_fault("ticks_missing")
            loop.sleep_until(START + blackout.start + blackout.seconds)
        elif _first_need(steps, polls_from) <= loop.now():
            loop.spawn(partial(_invoke, drain, {}))
            if (delay := steps.faults.overlapping_tick()) is not None:
                journal.note_fault("tick_doubled")
                loop.spawn(partial(_invoke, drain, {}), delay)
            polls_from = loop.now() + steps.faults.tick_gap(loop.monotonic())
    _publish(steps, publish)


def _invoke(function: Function, event: dict[str, Any]) -> None:
    with suppress(InvocationFailed):
        function.invoke(event)


def _publish(steps: Steps, publish: Function) -> None:
    """Nothing waits on the stream, so it is read at the end. A batch that fails is delivered again."""
    spec, changes = template.stream_spec(), steps.journal.unpublished
    for start in range(0, len(changes), spec.batch_size):
        for _ in range(1 + spec.max_retries):
            with suppress(InvocationFailed):
                publish.invoke({"Records": changes[start : start + spec.batch_size]})
                break
