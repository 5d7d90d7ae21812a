"""Importable without the `dev` extra, so that the command can catch it."""


class StartError(Exception):
    """The local stack could not start. The text says what the user can mend."""
