"""Running on Lambda: what a function is given, and how it starts."""
