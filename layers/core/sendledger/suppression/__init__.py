"""Who may not be written to."""
