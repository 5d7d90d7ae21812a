"""The last release, from git's history, for tests of upgrading from it."""

import os
import subprocess
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
COMMIT = "090d1c2"
FORMAT = 1  # The stored format that it writes.


def _git(*arguments):
    done = subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True)
    assert done.returncode == 0, (
        f"This test needs commit {COMMIT}. In a shallow clone, run `git fetch --unshallow`.\n"
        + done.stderr.decode()
    )
    return done.stdout


def read_text(path):
    return _git("show", f"{COMMIT}:{path}").decode()


@dataclass(frozen=True)
class Release:
    root: Path

    @property
    def command(self):
        """Its `sendledger`, on this environment's libraries."""
        build = tomllib.loads((self.root / "pyproject.toml").read_text())["tool"]["hatch"]["build"]
        folders = {str((self.root / package).parent) for package in build["targets"]["wheel"]["packages"]}
        path = f"PYTHONPATH={os.pathsep.join(sorted(folders))}"
        return ["env", path, Path(sys.executable).with_name("sendledger")]


def unpack(folder):
    folder.mkdir(exist_ok=True)
    subprocess.run(["tar", "-x", "-C", folder], input=_git("archive", COMMIT), check=True)
    return Release(folder)
