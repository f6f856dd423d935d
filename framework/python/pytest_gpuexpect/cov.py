"""pytest-cov in the processes that gpuexpect starts, which have the whole run's arguments."""

import argparse
import os
import sys
import uuid


def options_for_child() -> list[str]:
    """Has it write a file that pytest-cov combines with this run's own at the end."""
    coverage = sys.modules.get("coverage")
    running = coverage.Coverage.current() if coverage else None
    if running is None:
        return []
    return [f"--gpuexpect-coverage={running.get_option('run:data_file')}.{uuid.uuid4().hex}"]


def confine(given: argparse.Namespace) -> None:
    """Call it before pytest-cov starts, which erases the data of the run that is going on."""
    if given.gpuexpect_coverage:
        os.environ["COVERAGE_FILE"] = given.gpuexpect_coverage
        given.cov_report, given.cov_fail_under = {"": None}, 0
    else:
        given.cov_source = []
