import subprocess

import pytest

from tests.package.installation import ROOT


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    """By way of the source distribution, which must therefore be complete too."""
    built = tmp_path_factory.mktemp("dist")
    subprocess.run([ROOT / ".tools/uv/bin/uv", "build", "--quiet", "--out-dir", built, ROOT], check=True)
    [found] = built.glob("*.whl")
    return found
