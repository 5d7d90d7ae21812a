"""Earlier releases, from git's history, for tests of upgrading from them."""

import os
import subprocess
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
OLDEST, LAST = "090d1c2", "4111927"
FORMATS = {OLDEST: 1, LAST: 2}  # Each release's commit, and the stored format that it writes.


def _git(*arguments):
    done = subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True)
    assert done.returncode == 0, (
        "This test needs an earlier commit. In a shallow clone, run `git fetch --unshallow`.\n"
        + done.stderr.decode()
    )
    return done.stdout


def read_text(path, commit=OLDEST):
    return _git("show", f"{commit}:{path}").decode()


@dataclass(frozen=True)
class Release:
    root: Path
    format: int

    @property
    def command(self):
        """Its `sendledger`, on this environment's libraries."""
        project = tomllib.loads((self.root / "pyproject.toml").read_text())
        wheel = project["tool"]["hatch"]["build"]["targets"]["wheel"]
        packages = [self.root / package for package in wheel["packages"]]
        folders = {str(package.parent) for package in packages if package.is_dir()}
        path = f"PYTHONPATH={os.pathsep.join(sorted(folders))}"
        module, function = project["project"]["scripts"]["sendledger"].split(":")
        return ["env", path, sys.executable, "-P", "-c", f"from {module} import {function}; {function}()"]


def unpack(commit, folder):
    folder.mkdir(exist_ok=True)
    subprocess.run(["tar", "-x", "-C", folder], input=_git("archive", commit), check=True)
    return Release(folder, FORMATS[commit])
