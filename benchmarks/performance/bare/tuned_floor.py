"""The floor, given the two tunings of the send function that would help any handler."""

import importlib
import os

from sendledger.runtime.startup import loading

os.environ["FLOOR_USER_AGENT"] = "floor"
with loading():
    handler = importlib.import_module("floor").handler
