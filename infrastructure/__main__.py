"""`python -m infrastructure` writes template.yaml. With `--check`, it only fails if that would change it."""

import argparse
import sys
from pathlib import Path

from infrastructure.assemble import template

_TEMPLATE = Path(__file__).parents[1] / "template.yaml"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m infrastructure", description=__doc__)
    parser.add_argument("--check", action="store_true")
    if not parser.parse_args().check:
        _TEMPLATE.write_text(template(), encoding="utf-8")
        print(f"Wrote {_TEMPLATE}")
    elif _TEMPLATE.read_text(encoding="utf-8") != template():
        sys.exit(
            "template.yaml is not current. Make any change in infrastructure/, then run `make template`."
        )


if __name__ == "__main__":
    main()
