"""What a launch of capture_benchmarks' loop costs under the PyTorch profiler."""

import argparse
import ctypes
import statistics

import torch

LAUNCHES = 200
PASSES = 100


def launch_microseconds(loop: ctypes.CDLL) -> float:
    costs: list[float] = []
    for _ in range(2 * PASSES):
        costs.append(loop.LaunchLoop(LAUNCHES))
        loop.WaitForLaunches()
    return statistics.median(costs[PASSES:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", help="the path of liblaunch_loop.so")
    loop = ctypes.CDLL(parser.parse_args().library)
    loop.LaunchLoop.restype = ctypes.c_double
    torch.zeros(1, device="cuda")
    untraced = launch_microseconds(loop)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]):
        profiled = launch_microseconds(loop)
    print(f"PyTorchLaunchCost over_untraced={profiled / untraced:.3f} us={profiled:.3f}")


if __name__ == "__main__":
    main()
