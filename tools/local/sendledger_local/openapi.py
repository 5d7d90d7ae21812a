"""`python -m sendledger_local.openapi` writes the OpenAPI file that the API serves."""

from pathlib import Path

import sendledger.api
from sendledger.api.openapi import generate


def main() -> None:
    path = Path(sendledger.api.__file__).with_name("openapi.json")
    path.write_text(generate(), encoding="utf-8")
    print(f"Wrote {path}")


if __name__ == "__main__":
    main()
