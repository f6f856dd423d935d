"""What `gpuexpect races` costs in time and GPU memory, and how that grows with the launches.

Usage: python3 race_cost.py build/bin [COMPUTE_SANITIZER]
"""

import pathlib
import subprocess
import sys
import time

SCRIPT = pathlib.Path(__file__).parents[2] / "kernels_under_test/python/prefetch_training.py"


def output_of(command: list[str]) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False).stdout


def seconds_for(command: list[str]) -> float:
    start = time.perf_counter()
    output_of(command)
    return time.perf_counter() - start


def main() -> None:
    programs = pathlib.Path(sys.argv[1])
    races = [str(programs / "gpuexpect"), "races", "--"]
    tools = {"plain": [], "gpuexpect races": races}
    if len(sys.argv) > 2:
        tools["memcheck"] = [sys.argv[2], "--tool", "memcheck"]
    for name, tool in tools.items():
        # The host paces the step of the small batch, and the GPU that of the large one.
        for batch in ("16", "128"):
            output = output_of([*tool, sys.executable, str(SCRIPT), "right", "--batch", batch])
            steps = (line for line in output.splitlines() if "a step" in line)
            print(f"{name}, batch of {batch}:", *steps)
        libraries = [*tool, str(programs / "racer"), "fixed", "Blas", "Fft", "Sort"]
        print(f"{name}, cuBLAS, cuFFT and CUB: {seconds_for(libraries):.2f} s")

    fixed, few, many = (
        seconds_for([*races, str(programs / "random_racer"), "1", str(count)])
        for count in (1, 1_000, 10_000)
    )
    print(f"1, 1,000 and 10,000 random programs: {fixed:.2f}, {few:.2f} and {many:.2f} s")


if __name__ == "__main__":
    main()
