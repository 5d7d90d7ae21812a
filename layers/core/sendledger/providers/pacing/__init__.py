"""Keeping calls within each provider's rate limits."""
