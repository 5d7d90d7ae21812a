"""Stored templates, and rendering them."""
