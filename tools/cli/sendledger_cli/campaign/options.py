"""What the user asked for."""

from dataclasses import dataclass

from sendledger_cli.sheets.source import Source
from sendledger_client import MessageFields
from sendledger_contract.states import Channel


@dataclass(frozen=True)
class CampaignOptions:
    source: Source
    template: str
    channel: Channel | None
    name: str  # From --campaign, or empty.
    shared_fields: MessageFields  # What every message has, whatever its row.
    allow_empty: bool
    dry_run: bool
    wait_seconds: float | None
