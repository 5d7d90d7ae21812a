"""A stand-in for every provider. It speaks their wire formats and keeps its own account of each copy."""

from sendledger_local.simulator.core import Simulator
from sendledger_local.simulator.magic import MAGIC_RECIPIENTS, MagicRecipient
from sendledger_local.simulator.records import (
    DEFAULT_ACCOUNT,
    Call,
    CallKind,
    Copy,
    Fate,
    FateKind,
    Fault,
    FaultKind,
    Receipt,
    ReceiptKind,
    Recipient,
)

__all__ = [
    "DEFAULT_ACCOUNT",
    "MAGIC_RECIPIENTS",
    "Call",
    "CallKind",
    "Copy",
    "Fate",
    "FateKind",
    "Fault",
    "FaultKind",
    "MagicRecipient",
    "Receipt",
    "ReceiptKind",
    "Recipient",
    "Simulator",
]
