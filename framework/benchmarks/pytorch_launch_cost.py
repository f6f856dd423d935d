"""The PyTorch profiler's side of the LaunchCost benchmark. host_cost.cpp starts it."""

import ctypes
import os
import statistics
import sys

import torch

LAUNCHES = 200
WARMUP_PASSES = 2
PASSES = 5


def launch_microseconds(loop: ctypes.CDLL) -> float:
    costs: list[float] = []
    for _ in range(WARMUP_PASSES + PASSES):
        costs.append(loop.LaunchLoop(LAUNCHES))
        loop.WaitForLaunches()
    return statistics.median(costs[WARMUP_PASSES:])


def main() -> None:
    loop = ctypes.CDLL(sys.argv[1])
    loop.LaunchLoop.restype = ctypes.c_double
    torch.zeros(1, device="cuda")
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]):
        for core in sys.stdin:
            os.sched_setaffinity(0, {int(core)})
            print(launch_microseconds(loop), flush=True)
        os._exit(0)  # Leaving the profiler would take long to build a trace that nobody reads.


if __name__ == "__main__":
    main()
