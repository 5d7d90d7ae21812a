"""Finding messages and saying what became of them, as the command and the console both do."""
