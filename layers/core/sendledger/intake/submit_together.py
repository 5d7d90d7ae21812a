"""Taking in a batch whole: one transaction records all of its messages or none."""

from collections.abc import Sequence
from dataclasses import dataclass

from sendledger.infra.parallel import in_parallel
from sendledger.intake.prepare import Draft
from sendledger.intake.submit import Staged, Submitted, Submitter, already_known
from sendledger.store.table import StoreBusy
from sendledger_contract.errors import Conflict, Problem
from sendledger_contract.message_request import MessageRequest

_THREADS = 8
_TRIES = 4


@dataclass(frozen=True)
class Entry:
    request: MessageRequest
    key: str | None
    canonical: str  # What a request under the same key must match to be a repeat.


def check_each(submitter: Submitter, entries: Sequence[Entry]) -> list[Draft | Submitted | Problem]:
    """Writes nothing. A key that another request has used raises `Conflict`."""
    ids = [submitter.hasher.message_id(entry.key) for entry in entries]
    keyed = [id for id, entry in zip(ids, entries, strict=True) if entry.key]
    known = submitter.store.messages.get_live(keyed, submitter.clock.now())

    def check(place: int) -> Draft | Submitted | Problem:
        id, entry = ids[place], entries[place]
        fingerprint = submitter.hasher.request(entry.canonical)
        if id in ids[:place]:
            return Problem("invalid_idempotency_key", "An earlier message in the batch has the same key.")
        if id in known:
            return already_known(known[id], fingerprint)
        try:
            return submitter.prepare_for_batch(entry.request, id, fingerprint)
        except Problem as problem:
            return problem

    return [check(place) for place in range(len(entries))]


def record_together(submitter: Submitter, checked: Sequence[Draft | Submitted]) -> list[Submitted]:
    drafts = [one for one in checked if isinstance(one, Draft)]
    waiting = {one.record.id: one for one in in_parallel(submitter.stage, drafts, _THREADS)}
    done = {one.message.id: one for one in checked if isinstance(one, Submitted)}
    messages = submitter.store.messages
    for _ in range(_TRIES):
        if messages.create_together([one.record for one in waiting.values()], submitter.clock.now()):
            done |= {id: Submitted(one.record) for id, one in waiting.items()}
            return [done[one.message.id] for one in checked]
        done |= _recorded_meanwhile(submitter, waiting)
        waiting = {id: one for id, one in waiting.items() if id not in done}
    raise StoreBusy


def _recorded_meanwhile(submitter: Submitter, waiting: dict[str, Staged]) -> dict[str, Submitted]:
    """Those that a racing request has recorded, or this one if the reply to its transaction was lost."""
    found = {}
    for id, stored in submitter.store.messages.get_live(waiting, submitter.clock.now()).items():
        ours = waiting[id].record
        if stored.message.token == ours.token:
            found[id] = Submitted(stored.message)
            continue
        try:
            found[id] = already_known(stored, ours.request.fingerprint)
        except Conflict:
            in_parallel(submitter.unstage, list(waiting.values()), _THREADS)
            raise
    repeats = [waiting[id] for id, one in found.items() if one.already_known]
    in_parallel(submitter.unstage, repeats, _THREADS)
    return found
