"""Runs a test in a new process, when this one cannot give it CUPTI or a cold start."""

import json
import tempfile

import pytest

from gpuexpect import _core

from . import cov, selection, summary


def report_of(item: pytest.Item, here: pytest.TestReport) -> pytest.TestReport:
    """Takes the place of `here`, the report of the test's call in this process."""
    config = item.config
    with tempfile.NamedTemporaryFile("r", encoding="utf-8") as file:
        command = selection.command_for(
            item, f"--gpuexpect-reports={file.name}", *cov.options_for_child()
        )
        status, output = _core.run_child(command, config.invocation_params.dir)
        reports: list[pytest.TestReport] = [
            config.hook.pytest_report_from_serializable(config=config, data=json.loads(line))
            for line in file
        ]
    if not reports or reports[-1].when != "teardown":
        here.outcome = "failed"
        here.longrepr = f"Its own process ended with {status}:\n{output}"
        vars(here).pop("wasxfail", None)
        return here
    report = max(reports, key=lambda one: (one.failed, one.skipped, one.when == "call"))
    if isinstance(report.longrepr, list):
        report.longrepr = tuple(report.longrepr)  # A skip's, which JSON has made a list.
    notes = [note for one in reports for note in summary.notes_of(one)]
    report.nodeid, report.when = here.nodeid, "call"
    summary.notes_of(report)[:] = [*notes, (summary.OWN_PROCESS, here.nodeid)]
    item.user_properties[:] = [(name, value) for name, value in reports[-1].user_properties]
    return report
