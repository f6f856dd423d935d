"""Whole runs of pytest, with no GPU."""

import json
import os
import shutil
import subprocess
import sys

import pytest

BASELINE_TESTS = """
    import pytest
    import gpuexpect as ge
    class TestPipeline:
        @pytest.mark.parametrize("size", ["a/b", 2])
        def test_run(self, size): ge.load("run.json").assert_baseline()
"""


def test_without_a_gpu_tests_skip_unless_one_is_required(project, monkeypatch):
    project.write("test_a.py", "def test_a(gpu): assert False")
    assert "test_a.py:1: gpuexpect: no GPU can be used" in project.run(skipped=1)
    monkeypatch.setenv("GPUEXPECT_REQUIRE_GPU", "1")
    assert "GPUEXPECT_REQUIRE_GPU" in project.run(errors=1)


def test_a_suite_that_does_not_use_it_loads_nothing_of_cuda(project):
    project.write(
        "test_a.py",
        """
        import pytest
        @pytest.fixture
        def gpu(): return 0
        def test_a(gpu): assert "libcu" not in open("/proc/self/maps").read()
        """,
    )
    assert "= gpuexpect =" not in project.run(passed=1)


def test_importing_the_package_does_not_load_the_driver(project):
    project.write(
        "test_a.py",
        "import gpuexpect",
        "def test_a(): assert 'libcuda.so' not in open('/proc/self/maps').read()",
    )
    project.run(passed=1)


@pytest.mark.parametrize("workers", ["-n0", "-n2"])
def test_baselines_are_stored_checked_and_reported(project, workers):
    project.write("test_a.py", BASELINE_TESTS)
    assert "--gpuexpect-update" in project.run(workers, failed=2)
    assert "Baselines: 2 updated" in project.run(workers, "--gpuexpect-update", passed=2)
    assert (project.path / "baselines/test_a.TestPipeline-test_run%5B2%5D.json").exists()
    assert "Baselines: 2 unchanged" in project.run(workers, "--junitxml=out.xml", passed=2)
    assert '<property name="gpuexpect span_us" value="' in (project.path / "out.xml").read_text()

    shutil.copy(project.path / "slow.json", project.path / "run.json")
    output = project.run(workers, failed=2)
    page = output.partition("Reports of failures:\n")[2].split()[0]
    assert "cudaMemcpyAsync" in output and "<html" in (project.path / page).read_text()
    assert "The recording differs from the baseline" in (project.path / page).read_text()


def test_a_model_with_no_times_is_checked_and_then_skipped(project):
    test = "import gpuexpect as ge\ndef test_a(): ge.load('run.json').assert_baseline({}); {}"
    project.write("test_a.py", test.format("", ""))
    project.run("--gpuexpect-update", passed=1)
    stored = project.path / "baselines/test_a.test_a.json"
    stored.write_text(stored.read_text().replace("NVIDIA", "Another"))
    assert "cannot be judged" in project.run(skipped=1)
    project.write("test_a.py", test.format("", "assert False"))
    project.run(failed=1)
    project.write("test_a.py", test.format("strict=True", ""))
    project.run(failed=1)


def test_options_of_a_baseline(project):
    test = "import gpuexpect as ge\ndef test_a(): ge.load('{}.json').assert_baseline('big', {})"
    project.write("pytest.ini", "[pytest]\ngpuexpect_baselines = stored")
    project.write("unit/test_a.py", test.format("run", ""))
    project.run("--gpuexpect-update", passed=1)
    assert (project.path / "stored/unit-test_a.test_a.big.json").exists()
    project.write("unit/test_a.py", test.format("slow", "ignore_structure='*'"))
    project.run(failed=1)
    project.write("unit/test_a.py", test.format("slow", "ignore_structure='*', tolerance=1e4"))
    project.run(passed=1)


def test_a_count_that_varies_is_given_its_option_in_python(project):
    test = "import gpuexpect as ge\ndef test_a(): ge.load('run.json').assert_baseline({})"
    project.write("test_a.py", test.format(""))
    project.run("--gpuexpect-update", passed=1)
    stored = project.path / "baselines/test_a.test_a.json"
    text = stored.read_text().replace('scale_chunk": 8', 'scale_chunk": 9', 1)
    stored.write_text(text)
    assert "update the baseline: from 5 processes" in project.run(failed=1)
    stored.write_text(json.dumps(json.loads(text) | {"measurements": {}}))
    option = project.run(failed=1).partition("autotuner does, add ")[2].splitlines()[0]
    assert option.startswith('count_tolerance={"kernels workloads::scale_chunk": ')
    stored.write_text(text)
    project.write("test_a.py", test.format(option))
    project.run(passed=1)


@pytest.mark.parametrize("workers", ["-n0", "-n2"])
def test_unused_baselines_are_listed_but_not_those_of_tests_left_out(project, workers):
    project.write("test_a.py", BASELINE_TESTS)
    project.write("test_gone.py", BASELINE_TESTS)
    project.run("--gpuexpect-update", passed=4)
    project.write("baselines/Pipeline.OfGoogleTest.json", "{}")
    for selection in ["-k", "2"], ["test_a.py"], ["test_a.py::TestPipeline::test_run[2]"]:
        assert "no test uses" not in project.run(workers, *selection)

    (project.path / "test_gone.py").unlink()
    project.write("test_a.py", BASELINE_TESTS.replace('"a/b", ', "").replace("baseline", "async"))
    listed = project.run(workers, passed=1).partition("no test uses")[2]
    assert (listed.count("test_a."), listed.count("test_gone."), "Google" in listed) == (
        2,
        2,
        False,
    )


NAMESAKES = """
    import pytest, gpuexpect as ge
    @pytest.mark.parametrize("layout", ["N", "n"])
    def test_a(layout): ge.load("run.json" if layout == "N" else "slow.json").assert_baseline()
"""


@pytest.mark.parametrize("workers", ["-n0", "-n2"])
def test_names_that_differ_only_in_case_get_files_that_differ_in_more(project, workers):
    project.write("test_a.py", NAMESAKES)
    project.run(workers, "--gpuexpect-update", passed=2)
    files = sorted((project.path / "baselines").iterdir())
    assert len({file.name.lower() for file in files}) == 2
    assert "no test uses" not in project.run(workers, passed=2)
    project.run("test_a.py::test_a[n]", passed=1)

    for file in files:  # As an earlier release named them.
        file.rename(file.with_name(file.name.partition("~")[0] + ".json"))
    assert "no test uses" not in project.run(workers, passed=2)
    assert "no test uses" not in project.run(workers, "--gpuexpect-update", passed=2)
    names = [file.name.lower() for file in (project.path / "baselines").iterdir()]
    assert len(names) == len(set(names)) == 2
    assert "2 unchanged" in project.run(workers, passed=2)


def test_an_expected_failure_leaves_no_report(project):
    project.write(
        "test_a.py",
        """
        import pytest, gpuexpect as ge
        def test_a():
            with pytest.raises(AssertionError): ge.load("slow.json").assert_async()
            assert False
        """,
    )
    assert "Reports of failures" not in project.run(failed=1)


@pytest.mark.parametrize("option", ["--gpuexpect-audit", "--gpuexpect-races"])
def test_a_whole_suite_runs_unwatched_and_says_so(project, option, monkeypatch):
    project.write("test_a.py", "def test_a(): pass")
    output = project.run(option, "--gpuexpect-update", passed=1)
    assert "were not audited" in output or "no races were looked for" in output
    assert not list(project.path.glob("known_*"))
    monkeypatch.setenv("GPUEXPECT_REQUIRE_GPU", "1")
    output = project.run(option)
    assert "GPUEXPECT_REQUIRE_GPU" in output and "1 passed" not in output


def test_the_audit_leaves_fixtures_as_they_are(project):
    project.write(
        "conftest.py",
        """
        import pytest
        @pytest.fixture(scope="session", params=[1, 2])
        def shared(request): yield request.param
        @pytest.fixture(scope="session")
        def plain(): yield 1
        """,
    )
    project.write(
        "test_a.py",
        """
        import pytest
        @pytest.fixture(scope="module")
        def plain(plain): return plain + 1
        @pytest.fixture(scope="module")
        def broken(): raise ValueError
        def test_by_name(request): assert request.getfixturevalue("plain") == 2
        def test_broken(broken): pass
        def test_shared(shared): assert shared
        """,
    )
    project.run("--gpuexpect-audit", "--reruns=1", passed=3, errors=1)


def test_bad_markers_and_rules_are_refused(project):
    project.write(
        "test_a.py", "import pytest\n@pytest.mark.gpuexpect_allow('wiat')\ndef test_a(): 0"
    )
    assert "gpuexpect_allow takes one or more of wait" in project.run("--gpuexpect-audit")
    output = project.run("--gpuexpect-audit", "-o", "gpuexpect_audit_rules=wiat")
    assert '"wiat" is none of: wait' in output
    project.write("test_a.py", "def test_a(): 0")
    output = project.run("--gpuexpect-audit", "-o", "gpuexpect_packages=absent")
    assert "there is no package absent" in output


def test_a_test_that_needs_its_own_process_has_that_ones_result(project):
    project.write(
        "test_a.py",
        """
        import os, sys, pytest
        from gpuexpect import _profilers
        @pytest.mark.parametrize("end", ["pass", "fail", "skip", "crash"])
        def test_a(end, record_property):
            if not any("--gpuexpect-only" in word for word in sys.argv):
                raise _profilers.NeedsOwnProcess
            record_property("from", "child")
            if end == "crash": os._exit(7)
            if end != "pass": getattr(pytest, end)("in the child")
        """,
    )
    output = project.run("--junitxml=out.xml", passed=1, failed=2, skipped=1)
    assert "Failed: in the child" in output and "own process ended with 7" in output
    assert (project.path / "out.xml").read_text().count('value="child"') == 3


def test_its_own_process_has_the_path_of_the_pytest_command(project, monkeypatch):
    monkeypatch.setenv("PYTHONWARNINGS", "error::DeprecationWarning:__main__")
    project.write("pytest.ini", "[pytest]")
    project.write(
        "tests/test_a.py",
        """
        import os, sys
        from gpuexpect import _profilers
        def test_a():
            if not any("--gpuexpect-only" in word for word in sys.argv):
                raise _profilers.NeedsOwnProcess
            assert os.getcwd() not in map(os.path.abspath, sys.path)
        """,
    )
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(filter(os.path.isabs, sys.path)))
    project.write("bin/command.py", "import sys, pytest; sys.exit(pytest.main())")
    result = subprocess.run([sys.executable, "bin/command.py"], capture_output=True, text=True)
    assert "1 passed" in result.stdout and "process of its own" in result.stdout


@pytest.mark.parametrize("imports", ["gpuexpect, torch.autograd.profiler", "torch, gpuexpect"])
def test_cupti_is_handed_back_as_the_profiler_starts(project, imports):
    project.write("torch/__init__.py", "from .autograd import profiler")
    project.write("torch/autograd/profiler.py", "def _prepare_profiler(value): return value")
    project.write(
        "test_a.py",
        f"""
        import {imports}
        def test_a():
            assert not gpuexpect._profilers.handed_back
            assert torch.autograd.profiler._prepare_profiler(3) == 3
            assert gpuexpect._profilers.handed_back
        """,
    )
    project.run(passed=1)


def test_examples_of_the_manual_are_collected(project, manual_examples):
    project.write("torch.py", "")
    project.write("test_manual.py", manual_examples)
    project.run("--strict-markers", passed=2, skipped=2)


def test_command_checks_a_trace(project):
    assert project.command("check", "run.json", "--async").startswith("exit 0")
    assert project.command("check", "slow.json", "--async").startswith("exit 1")


def test_comparison_pairs_the_tests_of_two_checkouts(project):
    project.write("old/test_a.py", "def test_both(gpu): 0\ndef test_old(gpu): 0\ndef test_cpu(): 0")
    project.write("new/test_a.py", "def test_both(gpu): 0")
    output = project.command("compare", "old", "new")
    assert output.startswith("exit 2") and "test_cpu" not in output
    assert "test_a.py::test_both" in output and "no GPU can be used" in output
    assert "test_a.py::test_old" in output and "only OLD has it" in output
    assert "test_old" not in project.command("compare", "old", "new", "--filter", "*both")


def test_each_side_of_a_comparison_runs_its_own_code(project):
    project.write("mine/__init__.py", "raise ImportError")  # The project is on the path.
    for side in "old", "new":
        project.write(f"{side}/pytest.ini", "[pytest]\ngpuexpect_packages = mine")
        project.write(f"{side}/test_a.py", "import mine\ndef test_a(gpu): 0")
    output = project.command("compare", "old", "new")
    assert output.startswith("exit 2") and "not from this checkout" in output
    for side in "old", "new":
        project.write(f"{side}/src/mine/__init__.py", "")
    assert "no GPU can be used" in project.command("compare", "old", "new")
