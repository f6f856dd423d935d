import os

import pytest

READY = {}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_finish(session):
    """Workers set up side by side. In a test, each would keep the others waiting."""
    if hasattr(session.config, "workerinput"):
        for item in session.items:
            READY[item] = item.callspec.params["workload"]()
            READY[item]()


@pytest.fixture
def step(request, workload):
    return READY.pop(request.node, None) or workload()


def pytest_runtest_logreport(report):
    """Each verdict as it comes, so that a run which is cut short still says why a test failed."""
    if "PYTEST_XDIST_WORKER" in os.environ:
        return
    if report.when == "call":
        print(f"\n{report.outcome} {report.nodeid}\n{report.longreprtext}", flush=True)
    processes = int(dict(report.user_properties).get("gpuexpect measurements", 1))
    if report.when == "teardown" and processes > 1:
        print(f"\n{report.nodeid} was measured in {processes} processes", flush=True)
