"""Times `gpuexpect code` on two builds, beside `cuobjdump -sass` of both followed by `diff`.

Usage: python3 code_cost.py ROUNDS GPUEXPECT OLD NEW
cuobjdump and nvdisasm must be on the PATH.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time

# Both listings are made at once, since gpuexpect uses every core too.
LIST_AND_DIFF = """
cuobjdump -sass "$1" >"$3/old" & old=$!
cuobjdump -sass "$2" >"$3/new" && wait $old || exit 2
diff "$3/old" "$3/new"
"""


def run(command: list[str]) -> tuple[float, float]:
    """Returns the seconds that it took, and the peak memory of its largest process in MiB."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in (0, 1):  # For both, 1 means that they found something.
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def main() -> None:
    count, gpuexpect, old, new = sys.argv[1:]
    with tempfile.TemporaryDirectory() as folder:
        commands = {
            "gpuexpect code": [gpuexpect, "code", new, "--against", old],
            "cuobjdump and diff": ["bash", "-c", LIST_AND_DIFF, "bash", old, new, folder],
        }
        rounds = [[run(command) for command in commands.values()] for _ in range(int(count))]
    seconds = []
    for name, runs in zip(commands, zip(*rounds, strict=True), strict=True):
        seconds.append(statistics.median(taken for taken, _ in runs))
        print(f"{name}: {seconds[-1]:.2f} s and {max(peak for _, peak in runs):.0f} MiB")
    print(f"gpuexpect code is {seconds[1] / seconds[0]:.1f} times as fast")


if __name__ == "__main__":
    main()
