"""Counts what became of a run's messages. docs/guarantees.md defines each figure."""

from collections import Counter
from dataclasses import dataclass, field

from soak import oracle, stories, world
from soak.faults import RandomFaults
from soak.journal import History, Journal
from soak.oracle import facts
from soak.scenario import HOUR, MINUTE

TRUE_VERDICT_TARGET = 0.999
REFUSED_FOR_GOOD = {"refuse", "suppressed"}


@dataclass
class Result:
    figures: Counter[str] = field(default_factory=Counter)
    seen: Counter[str] = field(default_factory=Counter)  # Faults, paths and end states.
    violations: list[str] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)  # Stories that count against the true-verdict target.

    def add(self, other: "Result") -> None:
        self.figures += other.figures
        self.seen += other.seen
        self.violations += other.violations
        self.unknown += other.unknown

    @property
    def true_verdict_share(self) -> float:
        return self.figures["passing_true"] / self.figures["passing"] if self.figures["passing"] else 1


def run_seed(seed: int, size: int) -> Result:
    return measure(world.run(stories.draw(seed, size), RandomFaults(seed)))


def measure(journal: Journal) -> Result:
    violations = oracle.judge(journal)
    result = Result(Counter(one.rule for one in violations), journal.tally, [*map(str, violations)])
    figures, doubled = result.figures, {id(one.history) for one in violations if one.rule == "duplicate"}
    for history in facts.recorded(journal):
        state, copies, copy = history.state, history.copies, facts.followed_copy(history)
        true_verdict = copy is not None and facts.verdicts(copy)[-1:] == [state]
        result.seen[f"ended {state}"] += 1
        result.seen["fallback"] += history.first is not None
        figures["messages"] += 1
        figures["faulted"] += _met_a_fault(history)
        figures["send_faulted"] += any(send.fault for send in history.sends)
        figures["went_out"] += bool(copies)
        figures["true_verdict"] += true_verdict
        if not copies and state in ("unknown", "expired") and not history.faults & REFUSED_FOR_GOOD:
            figures["unsent"] += 1
            figures[f"unsent_{state}"] += 1
        if len(copies) > 1 and id(history) not in doubled:
            figures[f"permitted_{history.intent.on_unknown}"] += len(copies) - 1
        if _met_a_fault(history) and _keyed(journal, history):
            replayable = _replayable(journal, history)
            passing = replayable and not _failed_to_the_last(history)
            for group, belongs in (("keyed", True), ("replayable", replayable), ("passing", passing)):
                figures[group] += belongs
                figures[f"{group}_true"] += belongs and true_verdict
            if passing and not true_verdict:
                result.unknown.append("\n    ".join(history.story()))
    return result


def _met_a_fault(history: History) -> bool:
    odd_receipts = (
        not copy.receipts or copy.fate.after > 15 * MINUTE or copy.fate.out_of_order
        for copy in history.copies
    )
    return bool(history.faults) or any(odd_receipts)


def _keyed(journal: Journal, history: History) -> bool:
    """It went out, or is reported as if it might have, and only providers that honour keys were tried."""
    providers = {write.record["provider"] for write in history.writes if write.state == "sending"}
    return history.state not in facts.NEVER_SENT and all(map(journal.scenario.honours_keys, providers))


def _replayable(journal: Journal, history: History) -> bool:
    """Leaves out a receipt that never comes, and a send in doubt that the rules forbid us to replay."""
    if any(not copy.receipts for copy in history.copies):
        return False
    if not any(write.state == "unresolved" for write in history.writes):
        return True
    return not (
        history.faults & REFUSED_FOR_GOOD
        or (not history.copies and any(write.reason in facts.GUARDS for write in history.writes))
        or history.cancels
        or facts.erasures(journal, history)
        or facts.partition(history.intent.to) in _listed_while_in_doubt(journal, history)
        or facts.fallback_started_at(journal, history) <= _doubt_ended_at(history)
        or facts.short_of_time(journal, history)
    )


def _failed_to_the_last(history: History) -> bool:
    """The provider's fault had not passed by the last replay that the rules allow, 6 hours on."""
    claimed_at = facts.first_claimed_at(history)
    return any(send.fault and send.left_at >= claimed_at + 6 * HOUR for send in history.sends[-1:])


def _doubt_ended_at(history: History) -> float:
    """The last write that left it in doubt."""
    return max(write.at for write in history.writes if write.state == "unresolved")


def _listed_while_in_doubt(journal: Journal, history: History) -> set[str]:
    return {partition for partition, at in journal.listed_at.items() if at <= _doubt_ended_at(history)}
