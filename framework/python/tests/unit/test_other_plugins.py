"""Whole runs beside pytest-rerunfailures, pytest-forked, pytest-cov and doctests, with no GPU."""

import json
import shutil

import pytest

pytestmark = [
    pytest.mark.parametrize("workers", ["-n0", "-n2"]),
    pytest.mark.usefixtures("forking"),
]

LEAVES_ITS_PROCESS = """
    import os, sys
    from gpuexpect import _profilers
    def leave():
        if not any("--gpuexpect-only" in word for word in sys.argv):
            raise _profilers.NeedsOwnProcess
"""


def stored(project):
    return sorted(file.name for file in (project.path / "baselines").iterdir())


def test_each_rerun_begins_with_the_first_baseline(project, workers):
    project.write(
        "test_a.py",
        """
        import gpuexpect as ge
        def test_a(request):
            ge.load("run.json").assert_baseline()
            ge.load("slow.json").assert_baseline()
            assert request.node.execution_count == 2
        """,
    )
    project.run(workers, "--reruns=1", "--gpuexpect-update", passed=1)
    assert stored(project) == ["test_a.test_a.json", "test_a.test_a~2.json"]
    output = project.run(workers, "--reruns=1", passed=1)
    assert "Baselines: 2 unchanged\n" in output and "no test uses" not in output
    shutil.copy(project.path / "slow.json", project.path / "run.json")
    project.run(workers, "--reruns=1", failed=1)


def test_forked_tests_store_and_check_baselines(project, workers):
    project.write(
        "test_a.py", "import gpuexpect as ge\ndef test_a(): ge.load('run.json').assert_baseline()"
    )
    assert "1 updated" in project.run(workers, "--forked", "--gpuexpect-update", passed=1)
    shutil.copy(project.path / "slow.json", project.path / "run.json")
    assert "test_a.test_a.html" in project.run(workers, "--forked", failed=1)


def test_a_forked_test_says_that_it_was_not_audited(project, workers):
    project.write("test_a.py", "def test_a(): pass")
    assert "were not audited" in project.run(workers, "--forked", "--gpuexpect-audit", passed=1)


def test_a_process_of_its_own_runs_the_test_once(project, workers):
    project.write(
        "test_a.py",
        LEAVES_ITS_PROCESS,
        """
        def test_a():
            leave()
            with open("runs", "a") as runs: runs.write("x")
            assert os.path.getsize("runs") == 3
        """,
    )
    project.run(workers, "--reruns=1", failed=1)
    assert (project.path / "runs").read_text() == "xx"
    project.run(workers, "--forked", passed=1)


def test_a_doctest_gets_a_process_of_its_own(project, workers):
    project.write("leaving.py", LEAVES_ITS_PROCESS)
    project.write("mine.py", '"""\n>>> import leaving\n>>> leaving.leave()\n"""\nimport leaving')
    assert "  mine.py::mine" in project.run(workers, "--doctest-modules", passed=1)


def test_coverage_has_the_lines_of_every_process(project, workers):
    project.write("mine.py", "def here():\n  return 1\ndef there():\n  return 2")
    project.write(
        "test_a.py",
        LEAVES_ITS_PROCESS,
        """
        import mine
        def test_here(): mine.here()
        def test_there(): leave(); mine.there()
        """,
    )
    project.run(workers, "--cov=mine", "--cov-report=json", passed=2)
    totals = json.loads((project.path / "coverage.json").read_text())["totals"]
    assert (totals["covered_lines"], totals["missing_lines"]) == (4, 0)
    assert [file.name for file in project.path.glob(".coverage*")] == [".coverage"]


@pytest.mark.parametrize("option", ["--no-summary", "--forked", "--reruns=1"])
def test_a_failure_has_one_annotation_which_begins_a_line(project, workers, option, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    project.write(
        "test_a.py", "import gpuexpect as ge\ndef test_a(): ge.load('slow.json').assert_async()"
    )
    lines = project.run(workers, option, failed=1).splitlines()
    assert [line[:13] for line in lines if "::error" in line] == ["::error file="]
