import re
import subprocess
import sys

import pytest
from typer.main import get_command

from sendledger_cli.main import app
from tests.cli.command import sendledger


def paths(command, path=()):
    yield path
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from paths(subcommand, (*path, name))


@pytest.mark.parametrize("path", list(paths(get_command(app))), ids=" ".join)
def test_help_shows_no_python_types(path):
    assert not re.findall(r"<[\w\[\]|% -]+>|\{\w+\}|x>=|<=x", sendledger(*path, "--help").out)


def test_help_names_what_an_option_takes():
    shown = " ".join(sendledger("send", "--help").out.split())
    for words in ("--var NAME=VALUE", "--attach FILE", "--channel email|sms", "--wait Wait", "--help Show"):
        assert words in shown
    assert "import [OPTIONS] FILE" in sendledger("suppressions", "import", "--help").out


def test_a_command_loads_no_other():
    program = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); "
    program += "from sendledger_cli.start import main; main()"
    loaded = subprocess.check_output([sys.executable, "-c", program, "status", "--help"], text=True).split()
    assert "sendledger_cli.commands.messages" in loaded
    assert not {"sendledger_cli.commands.send", "sendledger_cli.commands.suppressions"}.intersection(loaded)
    assert "email_validator" not in loaded
