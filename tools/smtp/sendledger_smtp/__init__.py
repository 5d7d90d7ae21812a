"""An SMTP listener that relays to the API. `sendledger smtp` runs it."""
