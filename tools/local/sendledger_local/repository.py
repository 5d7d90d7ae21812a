"""Files of the repository that the local stack reads, and that have their home outside this package."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
# pyproject.toml copies them here when a wheel is built. An editable install reads the originals.
_COPIES = _PACKAGE / "repository_files"


def read_text(path: str) -> str:
    """`path` is relative to the repository's root."""
    root = _COPIES if _COPIES.is_dir() else _PACKAGE.parents[2]
    return (root / path).read_text(encoding="utf-8")
