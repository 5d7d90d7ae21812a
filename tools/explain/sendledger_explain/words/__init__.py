"""States, reasons and times in plain words."""
