"""Counts the verdicts, and the share of the kernel time in which 5% more would fail."""

import gc
from collections import Counter, defaultdict

import pytest

KERNEL = "gpuexpect kernel_time_us "
DOUBT = "gpuexpect measured again for"
PROCESSES = 5
CHECKS = defaultdict(list)  # The properties of each, by model.


def free_gpu_memory():
    import torch

    gc.collect()
    torch.cuda.empty_cache()


def pytest_collection_modifyitems(config, items):
    """A worker builds each model twice, and so in two places."""
    if hasattr(config, "workerinput"):
        items *= 2


@pytest.hookimpl(tryfirst=True)
def pytest_collection_finish(session):
    """Workers load their libraries side by side. An autotuner needs the GPU to itself."""
    for item in dict.fromkeys(session.items if hasattr(session.config, "workerinput") else []):
        if "autotuned" not in item.name:
            item.module.step_of(item.callspec.params["model"])()
            free_gpu_memory()
    gc.freeze()


def pytest_runtest_teardown():
    free_gpu_memory()


def pytest_runtest_logreport(report):
    properties = dict(report.user_properties)
    if report.when == "teardown" and "gpuexpect verdict" in properties:
        CHECKS[report.nodeid.rpartition("[")[2].rstrip("]")].append(properties)


def kernel_of(name):
    return name.removeprefix(KERNEL).partition(" <<<")[0]


def figures_that_would_be_over(check):
    return {
        name
        for name, value in check.items()
        if name.startswith(KERNEL)
        and name + " limit" in check
        and 1.05 * float(value) > float(check[name + " limit"])
    }


def share_that_would_fail(checks):
    """A figure fails if it is over its limit in all of them. Kernels with no figure are missed."""
    caught = set(map(kernel_of, set.intersection(*map(figures_that_would_be_over, checks))))
    times = {kernel: float(checks[0][KERNEL + kernel]) for kernel in caught}
    planted = sum(time for kernel, time in times.items() if kernel.startswith("planted_"))
    return (sum(times.values()) - planted) / (float(checks[0]["gpuexpect gpu_time_us"]) - planted)


def pytest_terminal_summary(terminalreporter):
    caught_us = all_us = 0
    for model, checks in CHECKS.items():
        verdicts = Counter(check["gpuexpect verdict"] for check in checks)
        again = sum(int(check["gpuexpect measurements"]) > 1 for check in checks)
        line = f"{model}: {dict(verdicts)}, {again} with further processes"
        starts = range(0, len(checks) - PROCESSES + 1, PROCESSES)
        if shares := [share_that_would_fail(checks[at : at + PROCESSES]) for at in starts]:
            line += f", 5% would fail in {sum(shares) / len(shares):.0%} of the kernel time"
            time_us = float(checks[0]["gpuexpect gpu_time_us"])
            caught_us += time_us * sum(shares) / len(shares)
            all_us += time_us
        terminalreporter.write_line(line)
        doubts = Counter(check[DOUBT] for check in checks if DOUBT in check)
        for doubt, count in doubts.most_common():
            terminalreporter.write_line(f"    {count} for {doubt}")
    if all_us:
        terminalreporter.write_line(f"all models: 5% would fail in {caught_us / all_us:.1%}")
