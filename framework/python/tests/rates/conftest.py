import os


def pytest_runtest_logreport(report):
    """Each verdict as it comes, so that a run which is cut short still says why a test failed."""
    if report.when == "call" and "PYTEST_XDIST_WORKER" not in os.environ:
        processes = dict(report.user_properties).get("gpuexpect measurements", 1)
        print(f"\n{report.outcome} {report.nodeid}: {report.duration:.1f} s, {processes} measured")
        print(report.longreprtext, end="", flush=True)
