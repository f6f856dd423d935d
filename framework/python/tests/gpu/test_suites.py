"""Whole runs of pytest on a small project."""

import json
from importlib.util import find_spec

import pytest


@pytest.fixture
def project(gpu, project, checkout, monkeypatch):
    # They are not imported, since pytester would unload them, which PyTorch does not survive.
    if not all(map(find_spec, ["cupy", "torch"])):
        pytest.skip("CuPy or PyTorch is not installed")
    monkeypatch.setenv("GPUEXPECT_REQUIRE_GPU", "1")
    project.write("workloads.py", (checkout / "framework/python/tests/workloads.py").read_text())
    return project


KERNEL_TEST = """
    import workloads
    def test_kernel(gpu):
        gpu.record(workloads.cupy_kernel({})).assert_baseline()
"""
PROFILING = """
    import pytest, torch
    import gpuexpect as ge
    def profile():
        values = torch.ones(8, device="cuda")
        with torch.profiler.profile() as profiler:
            values.sum().item()
        assert any(event.device_type.name == "CUDA" for event in profiler.events())
    def record(gpu):
        values = torch.ones(8, device="cuda")
        run = gpu.record(lambda: values.sum().item())
        assert len(run.waits()) == 1 and 0 < run.kernel_time() < 1e-4
"""


@pytest.mark.timed
def test_examples_of_the_manual(project, manual_examples):
    project.write("test_manual.py", manual_examples)
    assert "1 updated" in project.run("--gpuexpect-update", "--strict-markers", passed=4)
    project.run(passed=4)


@pytest.mark.timed
def test_slower_kernel_fails_in_five_processes(project):
    project.write("conftest.py", "print(file=open('starts', 'a'), flush=True)")
    for name in "test_a.py", "test_b.py", "test_c.py":
        project.write(name, KERNEL_TEST.format(4000))
    project.run("--gpuexpect-update", passed=3)
    assert len((project.path / "starts").read_text()) == 5, "each process serves all the tests"
    project.write("test_a.py", KERNEL_TEST.format(4400))
    assert "test_a.test_kernel.html" in project.run("--junitxml=out.xml", failed=1, passed=2)
    assert 'name="gpuexpect measurements" value="5"' in (project.path / "out.xml").read_text()


RUN_TIME_KERNELS = """
    import cupy, torch, triton, triton.language as tl
    @triton.jit
    def divide(data, by):
        places = data + tl.program_id(0) * 1024 + tl.arange(0, 1024)
        values = tl.load(places).to(tl.{0})
        for _ in range(32):
            values = values // by + values
        tl.store(places, values.to(tl.int32))
    def test_triton(gpu):
        data = torch.ones(1 << 22, dtype=torch.int32, device="cuda")
        gpu.record(lambda: divide[(4096,)](data, 7)).assert_baseline()
    def test_nvrtc(gpu):
        source = 'extern "C" __global__ void fade(float* p) {{ p += blockIdx.x * 256 + threadIdx.x;'
        source += "float x = *p; for (int i = 0; i < 200; ++i) x = x * 0.9{1} + 1; *p = x; }}"
        fade, data = cupy.RawKernel(source, "fade"), cupy.ones(1 << 22, "float32")
        gpu.record(lambda: fade((1 << 14,), (256,), (data,))).assert_baseline()
"""


@pytest.mark.timed
def test_kernels_that_are_compiled_at_run_time_get_their_reasons(project, monkeypatch):
    monkeypatch.setenv("GPUEXPECT_MEASURE_ONCE", "1")
    project.write("test_a.py", RUN_TIME_KERNELS.format("int32", "f"))
    project.run("--gpuexpect-update", passed=2)
    project.write("test_a.py", RUN_TIME_KERNELS.format("int64", ""))
    output = project.run(failed=2)
    assert "it has gained a 64-bit division at test_a.py:" in output
    assert "it has gained double precision" in output


@pytest.mark.timed
def test_thread_that_only_queries_changes_no_baseline(project):
    test = """
        import threading, cupy, workloads
        def test_two_streams(gpu):
            kernel = workloads.cupy_kernel()
            own, first, second = (cupy.cuda.Stream(non_blocking=True) for _ in range(3))
            def look():
                cupy.cuda.Device().use()
                assert own.done
            def step():
                if {}:
                    monitor = threading.Thread(target=look)
                    monitor.start()
                    monitor.join()
                with first:
                    kernel()
                second.wait_event(first.record())
                with second:
                    kernel()
            gpu.record(step, passes=0).assert_baseline()
    """
    project.write("test_a.py", test.format(False))
    project.run("--gpuexpect-update", passed=1)
    project.write("test_a.py", test.format(True))
    project.run(passed=1)


def test_recordings_take_turns_under_xdist(project):
    project.write(
        "test_a.py",
        """
        import os, time, pytest, workloads
        @pytest.mark.parametrize("number", range(6))
        def test_turn(gpu, number):
            gpu.record(workloads.cupy_kernel())
            os.mkdir("mine")
            time.sleep(0.3)
            os.rmdir("mine")
        """,
    )
    project.run("-n3", passed=6)


def test_profiler_and_recordings_in_either_order(project):
    project.write(
        "test_a.py",
        PROFILING,
        """
        def test_both(gpu): record(gpu); profile()
        def test_profile(): profile()
        def test_record(gpu): record(gpu)
        """,
    )
    output = project.run(passed=3)
    assert "process of its own" in output and "  test_a.py::test_record" in output


def test_recording_after_the_profiler_in_one_test_says_why_not(project):
    project.write("test_a.py", PROFILING, "def test_both(gpu): profile(); record(gpu)")
    assert "Record before the profiler starts" in project.run(failed=1)


def test_audit(project):
    library = """
        def total(values): return values.sum(){}
        def save_total(values): return values.sum().item()
    """
    project.write("mine/__init__.py", library.format(""))
    project.write(
        "test_a.py",
        PROFILING,
        """
        import mine, unittest
        def ones(): return torch.ones(8, device="cuda")
        class Test(unittest.TestCase):
            def test_total(self):
                with self.subTest(): pass
                assert mine.total(ones()) == 8
        def test_save(): mine.save_total(ones())
        @pytest.mark.gpuexpect_allow("wait", "pageable-copy", inside="total")
        def test_allowed(): mine.total(ones())
        @pytest.mark.gpuexpect_leave_out
        def test_left_out(): mine.total(ones())
        def test_profile(): profile()
        """,
    )
    project.run("--gpuexpect-audit", "--gpuexpect-update", passed=5)
    findings = json.loads((project.path / "known_findings.json").read_text())["findings"]
    assert {tuple(one.get("chains") or one["chain"]) for one in findings} == {("mine.save_total",)}
    project.write("mine/__init__.py", library.format(".cpu()"))
    output = project.run("--gpuexpect-audit", "-n2", "-k", "not profile", passed=3, failed=1)
    assert "__init__.py:2 in total()" in output and "gpuexpect audit of 4 tests" in output


LIBRARY = """
    import os
    def total(values):
        '''
        >>> import torch
        >>> total(torch.ones(8, device="cuda"))
        8.0
        '''
        return values.sum().item()
    def scale(values):
        if "CHANGED" in os.environ: values.max().item()
        return values * 2
"""


def known_findings(project):
    return (project.path / "known_findings.json").read_text()


def test_audit_beside_other_plugins(project, forking, monkeypatch):
    project.write("mine/__init__.py", LIBRARY)
    project.write(
        "test_a.py",
        """
        import mine, torch
        def test_total(): mine.total(torch.ones(8, device="cuda"))
        def test_scale(): mine.scale(torch.ones(8, device="cuda"))
        """,
    )
    audit = "--gpuexpect-audit"
    project.run(audit, "--gpuexpect-update", "--forked", "-n2", passed=2)
    stored = known_findings(project)
    assert "mine.total" in stored
    project.run(audit, "--gpuexpect-update", "--doctest-modules", "--cov=mine", passed=3)
    assert known_findings(project) == stored
    monkeypatch.setenv("CHANGED", "1")
    project.run(audit, "--doctest-modules", "--reruns=1", passed=2, failed=1)


def test_audit_of_fixtures(project, monkeypatch):
    monkeypatch.setenv("GPUEXPECT_REPORTS", str(project.path / "reports"))  # It must lose nothing.
    project.write("mine/__init__.py", LIBRARY)
    project.write(
        "conftest.py",
        """
        import mine, pytest, torch
        @pytest.fixture(scope="session")
        def ones(): return torch.ones(8, device="cuda") * torch.ones(1, device="cuda").item()
        @pytest.fixture(scope="session")
        def shared(ones): return mine.scale(ones)
        @pytest.fixture
        def own(ones): return mine.scale(ones)
        @pytest.fixture(scope="module")
        def at_the_end(ones):
            yield
            mine.scale(ones)
        """,
    )
    project.write(
        "test_a.py",
        """
        import pytest
        @pytest.mark.gpuexpect_leave_out
        def test_sets_it_up(shared): pass
        def test_shared(shared): pass
        def test_own(own): pass
        def test_none(ones): pass
        def test_last(at_the_end): pass
        """,
    )
    monkeypatch.setenv("CHANGED", "1")
    output = project.run("--gpuexpect-audit", passed=3, failed=2, errors=1)
    assert "_ test_shared _" in output and "_ test_own _" in output


def test_audit_names_classes_and_follows_children_and_backward_passes(project):
    project.write(
        "mine/__init__.py",
        """
        import pytest, torch
        class Router:
            def forward(self): return (lambda: torch.ones(8, device="cuda").sum().item())()
        def forked(): Router().forward()
        def spawned(): Router().forward()
        def script(): Router().forward()
        def train():
            values = torch.ones(8, device="cuda", requires_grad=True)
            values.prod().backward()
        @pytest.fixture
        def beside_the_library(): pass
        """,
    )
    project.write(
        "test_a.py",
        """
        import multiprocessing, os, subprocess, sys, pytest, mine
        from mine import beside_the_library
        @pytest.mark.parametrize("method, target", [("fork", mine.forked), ("spawn", mine.spawned)])
        def test_child(method, target):
            child = multiprocessing.get_context(method).Process(target=target)
            child.start()
            child.join()
            assert child.exitcode == 0
        def test_script():
            command = [sys.executable, "-c", "import mine; mine.script()"]
            subprocess.run(command, env=dict(os.environ), check=True)
        def test_backward(beside_the_library): mine.train()
        """,
    )
    project.run("--gpuexpect-audit", "--gpuexpect-update", passed=4)
    known = known_findings(project)
    for name in ("Router.forward", "forked", "spawned", "script", "train"):
        assert f'mine.{name}"' in known
    assert '"ProdBackward0"' in known and "lambda" not in known


def test_races_beside_other_plugins(project, forking):
    project.write(
        "test_a.py",
        """
        import functools, torch
        @functools.cache
        def share():
            side, values = torch.cuda.Stream(), torch.zeros(64, device="cuda")
            with torch.cuda.stream(side): values.add_(1)
        def test_only_its_first_run_races(): share()
        """,
    )
    project.run("--gpuexpect-races", "--reruns=1", "--cov=.", failed=1)
    project.run("--gpuexpect-races", "--gpuexpect-update", "--forked", passed=1)
    assert (project.path / "known_races.json").exists()


def test_races(project):
    project.write(
        "test_a.py",
        """
        import pytest, torch
        def share(waits):
            side, values = torch.cuda.Stream(), torch.zeros(64, device="cuda")
            if waits: side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side): values.add_(1)
        def test_right(): share(True)
        def test_wrong(): share(False)
        def test_right_again(): share(True)
        @pytest.mark.gpuexpect_allow("race", inside="share")
        def test_allowed(): share(False)
        @pytest.mark.gpuexpect_leave_out
        def test_left_out(): share(False)
        def test_recording(gpu): gpu.record(lambda: share(True)).assert_async()
        """,
    )
    output = project.run("--gpuexpect-races", passed=4, failed=1, skipped=1)
    assert "_ test_wrong _" in output and "at test_a.py:6 in share()" in output
    project.run("--gpuexpect-races", "--gpuexpect-update", "-n2", passed=5, skipped=1)
    project.run("--gpuexpect-races", "-k", "wrong", passed=1)


@pytest.mark.timed
def test_comparing_two_checkouts(project):
    for side, rounds in {"old": 4000, "new": 4400}.items():
        project.write(f"{side}/test_a.py", KERNEL_TEST.format(rounds))
    output = project.command("compare", "old", "new")
    assert output.startswith("exit 1") and "test_a.py::test_kernel" in output
