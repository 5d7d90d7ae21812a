"""What became of a message that a provider accepted."""
