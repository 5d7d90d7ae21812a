"""A virtual environment, made as a user makes one: with pip and no lock file, away from the checkout."""

import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).parents[2]
GIT_URL = ROOT.as_uri().replace("file://", "git+file://localhost")  # pip 23 wants a host.


class Installation:
    def __init__(self, home, *requirements):
        self.home = home
        subprocess.run([sys.executable, "-m", "venv", home / "venv"], check=True)
        if requirements:
            self.pip("install", *requirements)

    def pip(self, *arguments):
        subprocess.run([self.home / "venv/bin/pip", "--quiet", *arguments], cwd=self.home, check=True)

    def versions(self):
        """Of all but what a new environment starts with."""
        listed = json.loads(self.run("pip", "list", "--format=json", "--disable-pip-version-check"))
        return {each["name"]: each["version"] for each in listed if each["name"] not in ("pip", "setuptools")}

    def megabytes(self):
        return (
            sum(file.stat().st_size for file in (self.home / "venv/lib").rglob("*") if file.is_file()) / 1e6
        )

    def start(self, program, *arguments):
        return subprocess.Popen(
            [self.home / "venv/bin" / program, *arguments],
            cwd=self.home,
            env={"PATH": os.defpath, "HOME": str(self.home), "AWS_EC2_METADATA_DISABLED": "true"},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def run(self, program, *arguments, exit_code=0):
        with self.start(program, *arguments) as process:
            output, notes = process.communicate()
        assert process.returncode == exit_code, output + notes
        return notes if exit_code else output

    @contextmanager
    def serving(self, *arguments):
        with self.start("sendledger", *arguments, "--port", "0") as server:
            try:
                announced = re.search(r"http://127\.0\.0\.1:\S+", server.stdout.readline())
                assert announced, server.stderr.read()
                yield announced[0]
            finally:
                server.terminate()
