"""What `gpuexpect record` costs an eager PyTorch step, and what checking many such steps costs.

Usage: python3 record_cost.py build/bin/gpuexpect
"""

import contextlib
import os
import pathlib
import statistics
import subprocess
import sys
import tempfile
import time

STEPS_IN_A_TURN = 25
TURNS = 20


def serve_turns(profiled: bool) -> None:
    """Runs a turn for each line of input, and prints its median step in milliseconds."""
    import torch  # Only the three sides need it.

    layer = torch.nn.TransformerEncoderLayer(512, 8, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 4).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)
    tokens = torch.randn(8, 128, 512, device="cuda")

    def step_ms() -> float:
        start = time.perf_counter()
        with torch.cuda.nvtx.range("step"):
            with torch.autocast("cuda", torch.bfloat16):
                loss = model(tokens).float().square().mean()
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            torch.cuda.synchronize()
        return 1e3 * (time.perf_counter() - start)

    for _ in sys.stdin:
        with torch.profiler.profile() if profiled else contextlib.nullcontext():
            median = statistics.median(step_ms() for _ in range(STEPS_IN_A_TURN))
        print(median, flush=True)


def compare_steps(gpuexpect: str, trace: pathlib.Path) -> None:
    server = [sys.executable, "-Wignore", __file__, "--serve"]
    commands = {
        "untraced": server,
        "PyTorch profiler": [*server, "--profiled"],
        "gpuexpect record": [gpuexpect, "record", "-o", str(trace), "--", *server],
    }
    sides = {
        name: subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        for name, command in commands.items()
    }
    times: dict[str, list[float]] = {name: [] for name in sides}
    for _ in range(TURNS):
        for name, side in sides.items():
            assert side.stdin and side.stdout
            print(file=side.stdin, flush=True)
            times[name].append(float(side.stdout.readline()))
    for name, side in sides.items():
        side.communicate()
        print(f"{name}: {statistics.median(times[name]):.1f} ms a step")


def measure_check(gpuexpect: str, trace: pathlib.Path) -> None:
    print(f"{TURNS * STEPS_IN_A_TURN} steps: {trace.stat().st_size / 1e6:.1f} MB on disk")
    for scope in ("--in", "--each"):
        baseline = ["--baseline", str(trace.with_name(f"baseline{scope}.json")), "--update"]
        start = time.perf_counter()
        check = subprocess.Popen([gpuexpect, "check", str(trace), scope, "step", *baseline])
        usage = os.wait4(check.pid, 0)[2]
        seconds = time.perf_counter() - start
        print(f"check {scope}: {seconds:.2f} s, {usage.ru_maxrss * 1024 / 1e6:.0f} MB of memory")


def main() -> None:
    if "--serve" in sys.argv:
        serve_turns("--profiled" in sys.argv)
        return
    with tempfile.TemporaryDirectory() as folder:
        trace = pathlib.Path(folder, "steps.json")
        compare_steps(sys.argv[1], trace)
        measure_check(sys.argv[1], trace)


if __name__ == "__main__":
    main()
