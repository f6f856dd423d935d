"""The options, settings and markers, and the places that they name."""

import argparse
import os
from pathlib import Path

import pytest

STANDARD_ERROR = pytest.StashKey[int]()

_ALLOWABLE = ("wait", "default-stream", "pageable-copy", "leak", "race")


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("gpuexpect")
    for name, text in {
        "update": "store baselines, known findings and known races",
        "audit": "fail each test that meets a new call which can wait for the GPU",
        "races": "fail each test that has a new race between streams, or with the host",
    }.items():
        group.addoption(f"--gpuexpect-{name}", action="store_true", help=text)
    # These are for the processes that gpuexpect starts.
    group.addoption("--gpuexpect-only", action="append", help=argparse.SUPPRESS)
    group.addoption("--gpuexpect-reports", help=argparse.SUPPRESS)
    group.addoption("--gpuexpect-coverage", help=argparse.SUPPRESS)
    group.addoption("--gpuexpect-list", action="store_true", help=argparse.SUPPRESS)
    group.addoption("--gpuexpect-filter", default="*", help=argparse.SUPPRESS)

    parser.addini("gpuexpect_baselines", "one folder for all, not baselines/ beside each test file")
    parser.addini("gpuexpect_known_findings", "the audit's file", default="known_findings.json")
    parser.addini("gpuexpect_known_races", "that of intended races", default="known_races.json")
    parser.addini(
        "gpuexpect_audit_rules", "the rules of the audit", "args", ["wait", "pageable-copy"]
    )
    parser.addini("gpuexpect_packages", "installed packages that are under test", "args")


def add_markers(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "gpuexpect_allow(*rules, inside='*'): such findings, or 'race', do not fail this test if "
        "they are below a function that matches the glob",
    )
    config.addinivalue_line(
        "markers", "gpuexpect_leave_out: neither audit this test nor look for races in it"
    )


def allowances(item: pytest.Item) -> list[tuple[str, str]]:
    """Each rule that the test's markers allow, with the glob for functions."""
    allowed = []
    for mark in item.iter_markers("gpuexpect_allow"):
        if not mark.args or set(mark.args) - set(_ALLOWABLE) or set(mark.kwargs) - {"inside"}:
            raise pytest.UsageError(
                f"{item.nodeid}: gpuexpect_allow takes one or more of {', '.join(_ALLOWABLE)}, "
                "and inside=GLOB"
            )
        allowed += [(rule, mark.kwargs.get("inside", "*")) for rule in mark.args]
    return allowed


def is_left_out(item: pytest.Item) -> bool:
    return item.get_closest_marker("gpuexpect_leave_out") is not None


def path_setting(config: pytest.Config, name: str) -> Path:
    value: str = config.getini(name)
    return config.rootpath / value


def output_folder(config: pytest.Config, name: str, variable: str) -> Path:
    """It may not exist yet."""
    if os.environ.get(variable):
        return config.invocation_params.dir / os.environ[variable]
    return config.rootpath / ".pytest_cache" / name


def reports_folder(config: pytest.Config) -> Path:
    return output_folder(config, "gpuexpect-recordings", "GPUEXPECT_REPORTS")


def packages_under_test(config: pytest.Config) -> list[str]:
    """Those that are named, and those whose source is at the top of the project or in src/."""
    files = [*config.rootpath.glob("*/__init__.py"), *config.rootpath.glob("src/*/__init__.py")]
    found = [file.parent.name for file in files if file.parent.name.isidentifier()]
    return [*config.getini("gpuexpect_packages"), *found]
