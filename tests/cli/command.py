"""Runs the command in this process, as a user would type it."""

import json
from dataclasses import dataclass
from functools import cache

import typer.testing
from typer.testing import CliRunner

from sendledger_cli.main import app

# The runner would build every command and option again for each run.
typer.testing._get_command = cache(typer.testing._get_command)


@dataclass
class Run:
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def outcomes(self):
        """Of `send --csv --json`."""
        return [row["outcome"] for row in self.json["rows"]]

    @property
    def bad_rows(self):
        return {fault["line"]: fault["detail"] for fault in self.json["bad_rows"]}


def sendledger(*arguments, code=0, input=None, **environment):
    """Fails on any exception that a user would see as a traceback, and on another exit code."""
    environment = {"SENDLEDGER_URL": None, "SENDLEDGER_API_KEY": None} | environment
    result = CliRunner().invoke(app, list(map(str, arguments)), input, environment, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return Run(result.stdout, result.stderr)
