"""`sendledger smtp`: an SMTP listener that relays to the API."""
