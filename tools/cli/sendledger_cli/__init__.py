"""The `sendledger` command."""

import sys
from pathlib import Path

# The wheel holds a copy of clients/python. It comes first, since an installed `sendledger-client` may be of
# another version than the command and the local stack.
_BUNDLED = Path(__file__).parent / "bundled"
if _BUNDLED.is_dir():
    sys.path.insert(0, str(_BUNDLED))
