"""The record, its states, and what it needs next. Pure, and the place to start reading."""
