"""Telling the user which rows of a file are bad."""

from collections.abc import Sequence

from sendledger_cli.errors import ExitCode
from sendledger_cli.output import Output
from sendledger_cli.sheets.table import Fault
from sendledger_explain.words.numbers import counted


def list_faults(out: Output, faults: Sequence[Fault], unit: str = "line") -> None:
    for fault in sorted(faults):
        out.note(f"{unit} {fault.line}: {fault.detail}")


def refuse(out: Output, faults: Sequence[Fault], consequence: str, unit: str = "line") -> ExitCode:
    list_faults(out, faults, unit)
    detail = f"{counted(len(faults), 'bad row')}. {consequence}"
    out.note(f"Error: {detail}", "red")
    out.data({"error": {"detail": detail}, "bad_rows": sorted(faults)})
    return ExitCode.BAD_INPUT
