"""Whether a provider is down, and whether sending is paused."""
