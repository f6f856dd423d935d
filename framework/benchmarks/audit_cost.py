"""What the audit costs a suite, whose file of known findings must be up to date.

Usage: python3 audit_cost.py ROUNDS PROGRAM [ARGUMENT...]
PROGRAM is a GoogleTest program with gpuexpect_audit, or `pytest`.
"""

import os
import re
import statistics
import subprocess
import sys
import time


def run(command: list[str], audited: bool) -> tuple[float, int]:
    """Returns the seconds that it took, and how many tests it ran."""
    switches = {"GPUEXPECT_DISABLE": str(int(not audited)), "GPUEXPECT_REQUIRE_GPU": "0"}
    is_pytest = os.path.basename(command[0]) == "pytest"
    if is_pytest and audited:
        command = [*command, "--gpuexpect-audit"]
        switches["GPUEXPECT_REQUIRE_GPU"] = "1"  # Or tests that it cannot audit would pass.
    start = time.perf_counter()
    result = subprocess.run(command, env=os.environ | switches, stdout=subprocess.PIPE, check=True)
    seconds = time.perf_counter() - start
    if is_pytest:
        return seconds, int(re.findall(rb"(\d+) passed", result.stdout)[-1])
    return seconds, result.stdout.count(b"[ RUN      ]")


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
