"""The soak test: the real handlers, store and adapters, on a virtual clock, with faults at the edges.

A `scenario` says what callers do and how providers behave, `faults` what goes wrong in AWS. A `world` runs
the two and keeps a `journal`, which the `oracle` judges.
"""
