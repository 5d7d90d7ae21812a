"""Each vendor's wire format, and what they share."""
