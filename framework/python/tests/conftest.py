import os
import shutil
import sys
import textwrap
from pathlib import Path

import pytest

import gpuexpect  # noqa: F401 - before CUDA starts.

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"


@pytest.fixture
def checkout():
    return Path(__file__).parents[3]


class Project:
    """A folder in which pytest runs in a process of its own."""

    def __init__(self, pytester):
        self.pytester = pytester
        self.path = pytester.path
        deprecations = "filterwarnings = error::DeprecationWarning:(pytest_)?gpuexpect"
        self.write("pytest.ini", "[pytest]\npythonpath = .", deprecations)

    def write(self, name, *parts):
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("\n".join(map(textwrap.dedent, parts)), encoding="utf-8")
        # Python misses a change that keeps the size and comes in the same second.
        shutil.rmtree(file.parent / "__pycache__", ignore_errors=True)

    def run(self, *arguments, **outcomes):
        """Returns the output, once it has checked how many tests passed, failed and so on."""
        result = self.pytester.runpytest_subprocess("-rs", *arguments, timeout=300)
        if outcomes:
            result.assert_outcomes(**outcomes)
        return str(result.stdout) + str(result.stderr)

    def command(self, *arguments):
        result = self.pytester.run(sys.executable, "-m", "gpuexpect", *arguments, timeout=600)
        return f"exit {int(result.ret)}: {result.stdout}{result.stderr}"


@pytest.fixture
def project(pytester, monkeypatch):
    for name in os.environ.keys() - {"GPUEXPECT_SANITIZER_LIBRARY"}:
        if name.startswith(("GPUEXPECT_", "GITHUB_", "PYTEST_XDIST")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("COLUMNS", "300")
    # Or each run rewrites the assertions of every plugin, which doubles its time.
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    return Project(pytester)


@pytest.fixture
def forking(project):
    """pytest-forked 1.7 fails every test under pytest 9.2, whose node ids are no longer text."""
    project.write(
        "conftest.py",
        """
        import pytest_forked
        def serialize(report, theirs=pytest_forked.serialize_report):
            fields = {**theirs(report), "nodeid": report.nodeid}
            fields.pop("_id", None)
            return fields
        pytest_forked.serialize_report = serialize
        """,
    )


@pytest.fixture
def manual_examples(checkout):
    """As the text of one test file."""
    pages = (page.read_text(encoding="utf-8") for page in sorted(checkout.glob("docs/*.md")))
    blocks = "".join(pages).split("```python\n")[1:]
    return "\n\n".join(block.partition("```")[0] for block in blocks)
