"""For scripts/measure-python. With PLANTED set, a test passes if it catches its regression."""

import os
import time
from contextlib import nullcontext

import pytest
import workloads

import gpuexpect as ge

PLANTED = "PLANTED" in os.environ
UNCHANGED = [one for one in workloads.ALL if os.environ.get("WORKLOADS", "") in one.__name__]


def lost_overlap():
    return workloads.prefetching(waits_for_compute=PLANTED)


def failure_if_planted(pattern):
    return pytest.raises(AssertionError, match=pattern) if PLANTED else nullcontext()


@pytest.mark.parametrize("workload", UNCHANGED)
def test_unchanged(gpu, step):
    run = gpu.record(step, warmup=3)
    run.assert_async()
    run.assert_baseline()


@pytest.mark.parametrize("workload", [lost_overlap])
def test_planted_overlap(gpu, step):
    run = gpu.record(step)
    with failure_if_planted("overlap"):
        run.assert_overlap(ge.copies("h2d"), ge.kernels(), at_least=0.8)


def test_speed(gpu):
    step = workloads.launches(1000)
    for turn in range(20):
        start = time.perf_counter()
        run = gpu.record(step)
        run.assert_async()
        run.assert_count(ge.kernels(), at_most=1000)
        run.assert_baseline(str(turn), tolerance=100)
        print(f"1,000 launches: {time.perf_counter() - start:.2f} s")
