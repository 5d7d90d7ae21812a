"""Runs Node with the packages of tests/node/package.json, which `make node` installs."""

import os
import subprocess
from pathlib import Path

PACKAGES = Path(__file__).parents[1] / "node"


def run_node(*arguments, **variables):
    """The finished process. Its environment holds `variables` and PATH, so no proxy or real key gets in."""
    assert (PACKAGES / "node_modules").is_dir(), "This test needs Node 20 and its packages: run `make node`"
    return subprocess.run(
        ["node", *arguments],
        cwd=PACKAGES,
        env={"PATH": os.environ["PATH"], **variables},
        capture_output=True,
        text=True,
        timeout=120,
    )


def output_of_script(script, **variables):
    """What an ES module prints. The test fails if it throws."""
    finished = run_node("--input-type=module", "--eval", script, **variables)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout
