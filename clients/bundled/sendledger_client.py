"""Stands in for the package `sendledger_client`, and loads the copy that comes with the command.

The distributions `sendledger` and `sendledger-client` share no file, so removing or upgrading one cannot
break the other. Python prefers a package to a module, so where `sendledger-client` is installed this is not
used. Type checkers find the copy by the .pth file beside this one, which `pip install --target` ignores.
"""

import importlib
import sys

importlib.import_module("sendledger_cli")  # Puts the copy first on the path.
del sys.modules[__name__]
importlib.import_module(__name__)
