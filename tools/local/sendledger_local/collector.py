"""Python's garbage collector, which by default takes over a tenth of a test run's or a soak's time."""

import gc


def collect_seldom() -> None:
    """For the whole process. Call it after the imports: what exists by then is never looked at again."""
    gc.freeze()
    gc.set_threshold(50_000, 5, 5)
