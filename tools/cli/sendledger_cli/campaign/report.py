"""What became of each row, for people and as JSON, and the exit code."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, get_args

from sendledger_cli.campaign.history import History, Outcome, RowResult
from sendledger_cli.campaign.rows import Row
from sendledger_cli.commands.faults import list_faults
from sendledger_cli.errors import ExitCode
from sendledger_cli.output import Output
from sendledger_cli.sheets.table import Fault
from sendledger_client import Message
from sendledger_contract.responses import Preview
from sendledger_explain.tones import tone
from sendledger_explain.words.numbers import counted

_NOT_SENT: dict[Outcome, str] = {
    "already_sent": "already sent",
    "repeat": "repeated in the file",
    "held": "already sent with other values",
    "refused": "refused",
}
_MAX_LINES = 20
_HELD_ADVICE = (
    "If a spreadsheet only respelled those values, there is nothing to do. "
    "If they are new messages, put their rows in a file of their own and add --campaign NAME."
)


@dataclass(frozen=True)
class Report:
    out: Output
    results: list[RowResult]
    history: History

    def of_dry_run(self, previews: dict[int, Preview], render: Callable[[Row], Preview]) -> ExitCode:
        new = [each.row for each in self.results if each.outcome == "new"]
        first = render(new[0]) if new else None
        segments = sum(previews[row.line].segments or 0 for row in new)
        costs = [previews[row.line].cost_usd for row in new]
        cost = None if None in costs else round(sum(filter(None, costs)), 6)
        document = self._document()
        for listed, result in zip(document["rows"], self.results, strict=True):
            listed["variables"] = result.row.variables
        self.out.data(document | {"first_message": first, "segments": segments, "cost_usd": cost})
        if first:
            self._show_message(new[0], first)
        exit_code = self._summarise(f"{len(new)} would be sent")
        if new:
            size = counted(segments, "segment") if segments else counted(len(new), "email")
            price = "no provider to price them" if cost is None else f"estimated cost ${cost:,.4f}"
            self.out.line(f"In all: {size}, {price}.")
        if costly := [row for row in new if previews[row.line].non_gsm_characters]:
            self.out.line(
                f"{counted(len(costly), 'text')} with 70 characters to a segment, not 160: "
                f"line {costly[0].line} has {previews[costly[0].line].non_gsm_characters[0]!r}."
            )
        return exit_code

    def of_real_run(self, waited: bool) -> ExitCode:
        self.out.data(self._document())
        exit_code = self._summarise(f"{self._counts()['sent']} recorded for sending")
        states = Counter(each.message.state for each in self.results if each.message)
        if waited and states:
            self.out.line(", ".join(f"{count} {state}" for state, count in states.most_common()) + ".")
        return exit_code or (ExitCode.NOT_KNOWN if waited and set(states) != {"delivered"} else ExitCode.OK)

    def _counts(self) -> Counter[Outcome]:
        return Counter(each.outcome for each in self.results)

    def _document(self) -> dict[str, Any]:
        rows = [
            {
                "line": each.row.line,
                "to": each.row.to.value,
                "outcome": each.outcome,
                "detail": each.detail or None,
                "id": each.message and each.message.id,
                "state": each.message and each.message.state,
                "changed_since": self._changed_since(each),
            }
            for each in self.results
        ]
        counts = self._counts()
        return {"counts": {outcome: counts[outcome] for outcome in get_args(Outcome)}, "rows": rows}

    def _show_message(self, row: Row, message: Preview) -> None:
        self.out.line(f"The first message, from line {row.line}:")
        self.out.line(f"  To: {row.to.mailbox}")
        if message.subject:
            self.out.line(f"  Subject: {message.subject}")
        self.out.line()
        for line in (message.text or message.html or "").expandtabs().split("\n"):
            self.out.line(f"  {line}".rstrip())
        self.out.line()
        if message.text and message.html:
            self.out.line("It has HTML too, which --json shows.")

    def _summarise(self, what_went: str) -> ExitCode:
        out, counts = self.out, self._counts()
        failures = [Fault(each.row.line, why) for each in self.results if (why := _failure(each.message))]
        list_faults(
            out, [Fault(each.row.line, each.detail) for each in self.results if each.detail] + failures
        )
        others = [f"{counts[outcome]} {words}" for outcome, words in _NOT_SENT.items() if counts[outcome]]
        out.line(f"{counted(len(self.results), 'row')}: {', '.join([what_went, *others])}.")
        if failures:
            out.line(f"{len(failures)} of them did not arrive, as listed.")
        if counts["held"]:
            out.note(_HELD_ADVICE, "yellow")
        changed = self._note_changes()  # It may be next week's digest, run with this week's command.
        if counts["held"] or counts["refused"] or failures or changed:
            return ExitCode.NOT_DELIVERED
        return ExitCode.OK

    def _note_changes(self) -> bool:
        changes = Counter(filter(None, map(self._changed_since, self.results)))
        # A new campaign sends every row of its file, also those that have had the new message.
        lines = [
            str(each.row.line)
            for each in self.results
            if each.outcome in ("sent", "already_sent") and not self._changed_since(each)
        ]
        named = ", ".join(lines[:_MAX_LINES]) + (" and more, which --json shows" * (len(lines) > _MAX_LINES))
        first = f"take out the rows that have it (line {named}) and " if lines else ""
        for what, count in changes.items():
            self.out.note(
                f"The {what} has changed since {counted(count, 'row')} went, and no row goes twice. "
                f"To send the new one, {first}add --campaign NAME with a new name.",
                "yellow",
            )
        return bool(changes)

    def _changed_since(self, result: RowResult) -> str | None:
        """What would be different, were this row sent again now."""
        if result.outcome != "already_sent" or not result.message:
            return None
        then, now = result.message.template, result.row.template
        if then and (then.name, then.version) != (now.name, now.version):
            return "template"
        return "attachment" if self.history.had_other_attachments(result.message) else None


def _failure(message: Message | None) -> str:
    if message is None or tone(message.state) not in ("undelivered", "unsent"):
        return ""
    cause = f": {message.reason.detail}" if message.reason else "."
    # The key is the same in every run, so advice that is followed twice sends once.
    advice = f"sendledger resend {message.id} --idempotency-key resend-{message.id}"
    return f"{message.id} is {message.state}{cause} To send it again, once: {advice}"
