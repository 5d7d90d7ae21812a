"""Finding out whether a send in doubt went out."""
