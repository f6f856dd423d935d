"""This process's part as one side of `gpuexpect compare`."""

import os
from collections.abc import Generator
from pathlib import Path

import pytest

from gpuexpect import _core, _packages

from . import options, selection


class Comparison:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._reports: list[pytest.TestReport] = []
        self._refuse_code_from_elsewhere()

    def _refuse_code_from_elsewhere(self) -> None:
        """Both sides would run the same installed package, and no change could show."""
        checkout = self._config.invocation_params.dir.resolve()
        for package in options.packages_under_test(self._config):
            for folder in _packages.folders_of(package):
                if not Path(folder).resolve().is_relative_to(checkout):
                    raise pytest.UsageError(
                        f"{package} is imported from {folder}, and not from this checkout. Build "
                        "it in place, and name its parent folder in pytest's pythonpath setting"
                    )

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        _core.is_being_compared()  # It greets the command, now that the slow imports are done.
        os.environ.pop("GPUEXPECT_TURNS", None)
        if not self._config.option.gpuexpect_list:
            return
        for name in map(selection.name_of, filter(selection.uses_gpu, session.items)):
            if _core.matches_glob(self._config.option.gpuexpect_filter, name):
                print(f"\ngpuexpect test: {name}")

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        self._reports.clear()
        _core.say_test(selection.name_of(item))
        result = yield
        report = max(self._reports, key=lambda one: (one.failed, one.skipped))
        _core.say_ended(report.outcome, _message_of(report))
        return result

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._reports.append(report)

    def pytest_sessionfinish(self) -> None:
        if self._config.option.gpuexpect_only:
            _core.say_done()


def _message_of(report: pytest.TestReport) -> str:
    if isinstance(report.longrepr, tuple):  # A skip's place and reason.
        return report.longrepr[2]
    crash = getattr(report.longrepr, "reprcrash", None)
    return str(crash.message) if crash else report.longreprtext
