"""What gpuexpect_audit costs a test program, whose file of known findings must be up to date.

Usage: python3 audit_cost.py ROUNDS PROGRAM [ARGUMENT...]
"""

import os
import statistics
import subprocess
import sys
import time


def run(command: list[str], audited: bool) -> tuple[float, int]:
    """Returns the seconds that it took, and how many tests it ran."""
    switches = {"GPUEXPECT_DISABLE": str(int(not audited)), "GPUEXPECT_REQUIRE_GPU": "0"}
    start = time.perf_counter()
    result = subprocess.run(command, env=os.environ | switches, stdout=subprocess.PIPE, check=True)
    return time.perf_counter() - start, result.stdout.count(b"[ RUN      ]")


def main() -> None:
    rounds = [(run(sys.argv[2:], False), run(sys.argv[2:], True)) for _ in range(int(sys.argv[1]))]
    plain = statistics.median(without[0] for without, _ in rounds)
    audited = statistics.median(under[0] for _, under in rounds)
    tests = rounds[0][0][1]
    print(f"{tests} tests: {plain:.2f} s without the audit, and {audited:.2f} s under it")
    print(
        f"{audited / plain:.2f} times as long, or {1e3 * (audited - plain) / tests:.2f} ms a test"
    )


if __name__ == "__main__":
    main()
