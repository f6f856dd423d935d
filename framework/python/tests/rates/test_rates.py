"""For scripts/measure-python, which counts the outcomes. Each test passes on unchanged code."""

import os
import time

import pytest
import workloads

import gpuexpect as ge

PLANTED = "PLANTED" in os.environ
UNCHANGED = [one for one in workloads.ALL if os.environ.get("WORKLOADS", "") in one.__name__]

# Workers set up side by side while they collect. In a test, each would keep the others waiting.
READY = {}
if "PYTEST_XDIST_WORKER" in os.environ:
    for workload in [workloads.perceptron, workloads.cupy_kernel] if PLANTED else UNCHANGED:
        READY[workload] = workload()
        READY[workload]()


@pytest.mark.parametrize("workload", UNCHANGED)
def test_unchanged(gpu, workload):
    run = gpu.record(READY.pop(workload, None) or workload(), warmup=3)
    run.assert_async()
    run.assert_baseline()


def test_planted_lost_overlap(gpu):
    run = gpu.record(workloads.prefetching(waits_for_compute=PLANTED))
    run.assert_overlap(ge.copies("h2d"), ge.kernels(), at_least=0.8)


def test_planted_slower_kernel(gpu):
    gpu.record(workloads.cupy_kernel(4200 if PLANTED else 4000)).assert_baseline()


def test_speed(gpu):
    step = workloads.launches(1000)
    for turn in range(20):
        start = time.perf_counter()
        run = gpu.record(step)
        run.assert_async()
        run.assert_count(ge.kernels(), at_most=1000)
        run.assert_baseline(str(turn), tolerance=100)
        print(f"1,000 launches: {time.perf_counter() - start:.2f} s")
