"""For scripts/measure-python, which counts the outcomes. Each test passes on unchanged code."""

import os
import time

import pytest
import workloads

import gpuexpect as ge

PLANTED = "PLANTED" in os.environ


@pytest.mark.parametrize("workload", workloads.ALL)
def test_unchanged(gpu, workload):
    run = gpu.record(workload(), warmup=3)
    run.assert_async()
    run.assert_baseline()


def test_planted_lost_overlap(gpu):
    run = gpu.record(workloads.prefetching(waits_for_compute=PLANTED))
    run.assert_overlap(ge.copies("h2d"), ge.kernels(), at_least=0.8)


def test_planted_slower_kernel(gpu):
    gpu.record(workloads.triton_kernel(4200 if PLANTED else 4000)).assert_baseline()


def test_speed(gpu):
    step = workloads.launches(1000)
    for turn in range(5):
        start = time.perf_counter()
        run = gpu.record(step)
        run.assert_async()
        run.assert_count(ge.kernels(), at_most=1000)
        run.assert_baseline(str(turn), tolerance=100)
        print(f"1,000 launches: {time.perf_counter() - start:.2f} s")
