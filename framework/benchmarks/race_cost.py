"""What `gpuexpect races` costs a PyTorch step, and how its cost grows with the launches.

Usage: python3 race_cost.py build/bin [COMPUTE_SANITIZER]
"""

import pathlib
import subprocess
import sys
import time

SCRIPT = pathlib.Path(__file__).parents[2] / "kernels_under_test/python/prefetch_training.py"


def output_of(command: list[str]) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False).stdout


def main() -> None:
    programs = pathlib.Path(sys.argv[1])
    races = [str(programs / "gpuexpect"), "races", "--"]
    tools = {"plain": [], "gpuexpect races": races}
    if len(sys.argv) > 2:
        tools["memcheck"] = [sys.argv[2], "--tool", "memcheck"]
    for name, tool in tools.items():
        lines = output_of([*tool, sys.executable, str(SCRIPT), "right", "--steps", "10"])
        print(f"{name}:", *(line for line in lines.splitlines() if "a step" in line))

    def seconds_for(count: int) -> float:
        start = time.perf_counter()
        output_of([*races, str(programs / "random_racer"), "1", str(count)])
        return time.perf_counter() - start

    fixed, few, many = map(seconds_for, (1, 1_000, 10_000))
    print(f"1, 1,000 and 10,000 random programs: {fixed:.2f}, {few:.2f} and {many:.2f} s")


if __name__ == "__main__":
    main()
