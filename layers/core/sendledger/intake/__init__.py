"""A request becomes a stored message."""
