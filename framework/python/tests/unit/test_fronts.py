"""Python, the command and GoogleTest give one verdict on one trace."""

import json
import os
import subprocess
from pathlib import Path

import pytest

import gpuexpect as ge

RECORDINGS = Path(__file__).parents[4] / "recordings"
COMMAND = Path(ge.__file__).parent / "bin/gpuexpect"
COPIES, KERNELS = ge.copies(), ge.kernels()
HOLDS, FAILS, CANNOT_JUDGE = range(3)  # The command's statuses.

# By their names in fronts_program.cpp.
CLAIMS = {
    "Async": ("--async", lambda run: run.assert_async()),
    "OneWait": (
        "--async --allow call:cuda*=1",
        lambda run: run.assert_async(allow=[ge.Allow.call("cuda*", times=1)]),
    ),
    "FewKernels": ("--max kernels 3", lambda run: run.assert_count(KERNELS, at_most=3)),
    "NoAllocations": (
        "--max allocations 0",
        lambda run: run.assert_count(ge.allocations(), at_most=0),
    ),
    "Overlap": (
        "--min-overlap copies kernels 0.5",
        lambda run: run.assert_overlap(COPIES, KERNELS, at_least=0.5),
    ),
    "Before": ("--before kernels copies", lambda run: run.assert_happens_before(KERNELS, COPIES)),
    "Independent": (
        "--independent kernels copies",
        lambda run: run.assert_independent(KERNELS, COPIES),
    ),
    "NoLeaks": ("--no-leaks", lambda run: run.assert_no_leaks()),
}

pytestmark = pytest.mark.parametrize("trace", sorted(RECORDINGS.iterdir()), ids=lambda at: at.name)


def from_python(trace, name):
    try:
        CLAIMS[name][1](ge.load(trace))
    except AssertionError:
        return FAILS
    except ge.CannotJudge:
        return CANNOT_JUDGE
    return HOLDS


def from_command(trace, name):
    """The status, and for a failure its message."""
    words = [COMMAND, "check", trace, *CLAIMS[name][0].split()]
    result = subprocess.run(words, capture_output=True, text=True, env={})
    assert result.stderr == ""
    return result.returncode, result.stdout.partition("\n")[2].strip()


def test_python_agrees_with_the_command(trace):
    assert {name: from_python(trace, name) for name in CLAIMS} == {
        name: from_command(trace, name)[0] for name in CLAIMS
    }


@pytest.mark.skipif("FRONTS_PROGRAM" not in os.environ, reason="only ctest names that program")
def test_googletest_agrees_with_the_command_word_for_word(trace, tmp_path):
    words = [os.environ["FRONTS_PROGRAM"], "--gtest_output=json:out.json"]
    subprocess.run(words, cwd=tmp_path, env={"RECORDING": trace}, capture_output=True)
    tests = json.loads((tmp_path / "out.json").read_text())["testsuites"][0]["testsuite"]
    assert [test["name"] for test in tests] == list(CLAIMS)
    for test in tests:
        failure = "".join(part["failure"] for part in test.get("failures", []))
        status, message = from_command(trace, test["name"])
        assert status == (
            CANNOT_JUDGE if "cannot judge" in failure else FAILS if failure else HOLDS
        )
        assert status != FAILS or message in failure.replace(" (of type gpuexpect::Recording)", "")
