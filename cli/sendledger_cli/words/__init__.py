"""The plain words that the command and the console both use."""
