"""From MIME mail to Sendledger's messages, for the Django backend and `sendledger smtp`."""
